import { readFile } from "node:fs/promises";
import { describeIssues } from "../../shared/api/common.ts";
import { API_VERSION } from "../../shared/api/names.ts";
import { spokeSpec } from "../../shared/api/spoke.ts";
import {
  getField,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
} from "../../shared/json/json.ts";
import { parseKubeconfig } from "../../shared/kubernetes/kubeconfig.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { decodeText } from "../../shared/manifest/parse.ts";
import { newEnrolment } from "../../shared/tunnel/keys.ts";
import { readAgentKeys, SPOKE_ADD_MANAGER, writeAgentKeys } from "../hub/agent-keys.ts";
import { ask, type HubOptions, type HubSession, withHub } from "../hub/requests.ts";
import { readFiles } from "../input/files.ts";
import { printManifests } from "../output/manifests.ts";
import { print, tell } from "../output/terminal.ts";
import { checkFromLambda, printChecks } from "./doctor.ts";

interface AddOptions extends HubOptions {
  deployment: string;
  check: boolean;
  eks?: string;
  region?: string;
  roleArn?: string;
  externalId?: string;
  kubeconfig?: string;
  spokeContext?: string;
  secret?: string;
  agent?: boolean;
  newKey?: boolean;
  image?: string;
  label?: string[];
  value?: string[];
  valueJson?: string[];
}

function parsePairs(flag: string, texts: string[] = []): Record<string, string> {
  const pairs = texts.map((text) => /^([^=]+)=(.*)$/s.exec(text)?.slice(1));
  if (pairs.includes(undefined)) throw new Error(`${flag} takes KEY=VALUE.`);
  return Object.fromEntries(pairs as string[][]);
}

function parseValues({ value, valueJson }: AddOptions): JsonObject | undefined {
  if (!value && !valueJson) return undefined;
  const strings = parsePairs("--value", value);
  const typed = Object.entries(parsePairs("--value-json", valueJson)).map(([key, text]) => {
    if (Object.hasOwn(strings, key)) throw new Error(`${key} is given to both --value and --value-json.`);
    try {
      return [key, parseJson(text)];
    } catch {
      throw new Error(`--value-json ${key} is not JSON, such as 3, true or '["a"]'. For a string, use --value.`);
    }
  });
  return { ...strings, ...Object.fromEntries(typed) };
}

/** Only the one context, so that the credentials of other clusters in the file stay off the hub. */
async function readKubeconfig(path: string, contextName: string | undefined): Promise<string> {
  const [file, ...others] = await readFiles([path]);
  if (!file || others.length > 0) throw new Error(`--kubeconfig takes one file, and ${path} is a folder.`);
  const [document] = readDocuments(decodeText(file.bytes, file.name), file.name);
  const entry = (list: string, name: Json | undefined): Json => {
    const entries = getField(document?.value, list);
    const found = Array.isArray(entries) ? entries.find((each) => getField(each, "name") === name) : undefined;
    if (found) return found;
    throw new Error(
      `${path} has no ${JSON.stringify(name ?? "")} among its ${list}. Choose a context with --spoke-context.`,
    );
  };
  const current = contextName ?? getField(document?.value, "current-context");
  const context = entry("contexts", current);
  const part = (field: string): Json[] => [entry(`${field}s`, getField(getField(context, "context"), field))];
  const config = { apiVersion: "v1", kind: "Config", "current-context": current, contexts: [context] };
  const text = stringifyJson({ ...config, clusters: part("cluster"), users: part("user") });
  tell(`Using the context ${current}, at ${parseKubeconfig(text).server}.`);
  return text;
}

function buildSpec(name: string, options: AddOptions): JsonObject {
  const { eks, roleArn, externalId, region = process.env.AWS_REGION, kubeconfig, secret, agent } = options;
  if (!eks && !kubeconfig && !secret && !agent)
    throw new Error("Say how to reach the cluster: --eks, --kubeconfig, --secret or --agent.");
  if (eks && !region) throw new Error("--eks needs --region, or AWS_REGION.");
  if (!agent && (options.newKey || options.image)) throw new Error("--new-key and --image need --agent.");
  const bySecret = agent
    ? { agent: { secretName: `${name}-agent` } }
    : { kubeconfig: { secretName: secret ?? `${name}-kubeconfig` } };
  const access = eks ? { eks: { name: eks, region, roleArn, externalId } } : bySecret;
  const values = parseValues(options);
  const spec = { ...access, ...(values && { values }) };
  const { error } = spokeSpec.safeParse(spec);
  if (error) throw new Error(`Spoke ${name} is not valid: ${describeIssues(error, "spec")}`);
  return spec as unknown as JsonObject;
}

const APPLY = { method: "PATCH", contentType: "application/apply-patch+yaml" } as const;

/** Lists the labels and values that this run removed, because a lost label can take Bundles off the spoke. */
function removals(before: Json | undefined, after: Json | undefined): string[] {
  const lost = (outer: string, inner: string): [string, Json][] => {
    const [old, kept] = [before, after].map((spoke) => getField(getField(spoke, outer), inner));
    return Object.entries(isJsonObject(old) ? old : {}).filter(([key]) => getField(kept, key) === undefined);
  };
  return [
    ...lost("metadata", "labels").map(([key, value]) => `  removed the label ${key}=${value}`),
    ...lost("spec", "values").map(([key]) => `  removed the value ${key}`),
  ];
}

/** Applies without force, so that it never overwrites a Secret that someone else manages, such as Cluster API. */
async function storeKubeconfig(hub: HubSession, name: string, kubeconfig: string): Promise<void> {
  const data = { value: Buffer.from(kubeconfig).toString("base64") };
  const body = { apiVersion: "v1", kind: "Secret", metadata: { name }, data };
  const { status } = await ask(
    hub,
    { ...APPLY, resource: "secrets", name, query: { fieldManager: SPOKE_ADD_MANAGER }, body },
    [409],
  );
  if (status === 409)
    throw new Error(
      `The Secret ${name} contains a kubeconfig that this command did not put there. Use --secret ${name}, or delete it.`,
    );
}

/** Returns what it has done, line by line. */
async function register(
  hub: HubSession,
  name: string,
  body: JsonObject,
  storeSecret?: () => Promise<void>,
): Promise<string[]> {
  const apply = (more = {}) =>
    ask(hub, {
      ...APPLY,
      resource: "spokes",
      name,
      query: { fieldManager: SPOKE_ADD_MANAGER, force: "true", ...more },
      body,
    });
  if (storeSecret) {
    // Dry-run the Spoke first, so that its credentials are not replaced if the hub would reject it.
    await apply({ dryRun: "All" });
    await storeSecret();
  }
  const before = await ask(hub, { method: "GET", resource: "spokes", name }, [403, 404]);
  const after = await apply();
  return [`spoke/${name} ${after.status === 201 ? "created" : "configured"}`, ...removals(before.body, after.body)];
}

/** Prints the agent's manifests. An agent that has enrolled keeps its key, so running this again only upgrades it. */
async function addWithAgent(hub: HubSession, name: string, spoke: JsonObject, options: AddOptions): Promise<number> {
  const [{ readAgentUrl }, { agentManifests }, { bundlePath }] = await Promise.all([
    import("../fleet/deployment.ts"),
    import("../../infra/agent-manifests.ts"),
    import("../../infra/bundles.ts"),
  ]);
  const [gatewayUrl, stored] = await Promise.all([
    readAgentUrl(options.deployment),
    readAgentKeys(hub, `${name}-agent`),
  ]);
  const keys = stored && !options.newKey ? stored.keys : newEnrolment();
  const storeKeys = (): Promise<void> => writeAgentKeys(hub, `${name}-agent`, keys, stored?.secret);
  for (const line of await register(hub, name, spoke, keys === stored?.keys ? undefined : storeKeys)) tell(line);
  const enrolmentKey = keys.printed ? keys.key : undefined;
  const code = await readFile(bundlePath("agent"), "utf8");
  printManifests(
    agentManifests({ spoke: { namespace: hub.namespace, name }, gatewayUrl, code, enrolmentKey, image: options.image }),
  );
  tell(
    enrolmentKey
      ? `Apply this to the cluster. Its key is good for one enrolment. Then \`hashgate doctor --spoke ${name}\` checks the link.`
      : "The agent has enrolled, so this has no key. For a cluster that has lost its key, add --new-key.",
  );
  return 0;
}

export async function run(name: string, options: AddOptions): Promise<number> {
  const metadata = {
    name,
    labels: parsePairs(
      "--label",
      options.label?.flatMap((text) => text.split(",")),
    ),
  };
  const spoke = { apiVersion: API_VERSION, kind: "Spoke", metadata, spec: buildSpec(name, options) };
  if (options.agent) return withHub(options, (hub) => addWithAgent(hub, name, spoke, options));
  const kubeconfig = options.kubeconfig && (await readKubeconfig(options.kubeconfig, options.spokeContext));
  const done = await withHub(options, (hub) =>
    register(hub, name, spoke, kubeconfig ? () => storeKubeconfig(hub, `${name}-kubeconfig`, kubeconfig) : undefined),
  );
  for (const line of done) print(line);
  if (!options.check) return 0;
  const checks = await checkFromLambda(options, name);
  printChecks(checks);
  if (checks.every(({ isWorking }) => isWorking)) return 0;
  tell(`The Spoke stays registered. \`hashgate doctor --spoke ${name}\` checks again.`);
  return 1;
}
