import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shellWord } from "../../shared/api/shell.ts";
import { REGION } from "./aws/account.ts";
import { ADMINISTRATOR, principalOfPolicy } from "./aws/iam.ts";
import type { Runner } from "./aws/runner.ts";
import type { Template } from "./aws/template.ts";
import type { LocalFleet } from "./fleet.ts";
import { programPath } from "./programs.ts";

const ENDPOINT_LINE = /^export AWS_ENDPOINT_URL=(http:\/\/127\.0\.0\.1:\d+)$/m;
const OWN_LINE = "export HASHGATE_DEPLOYMENT=hashgate";

function variablesOf({ kubeconfigPath, runner, gitUrl }: LocalFleet): Record<string, string> {
  return {
    KUBECONFIG: kubeconfigPath,
    ...runner.credentials.environmentFor(ADMINISTRATOR),
    ...(gitUrl && { GIT_URL: gitUrl }),
  };
}

/** Whatever the user's own settings are, every call of this process and of its children then goes to the local fleet. */
export function useEnvironmentOf(fleet: LocalFleet): void {
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
  const noFiles = { AWS_CONFIG_FILE: "/dev/null", AWS_SHARED_CREDENTIALS_FILE: "/dev/null" };
  Object.assign(process.env, noFiles, { HASHGATE_DEPLOYMENT: "hashgate" }, variablesOf(fleet));
}

export function writeEnvFile(fleet: LocalFleet): string {
  const { dir, runner } = fleet;
  const variables = variablesOf(fleet);
  const folders = new Set([dirname(process.execPath), dirname(programPath("kubectl"))]);
  const lines = [
    OWN_LINE,
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`),
    `export PATH=${shellWord([...folders].join(":"))}:"$PATH"`,
    // The SDK prefers a profile to the keys above.
    "unset AWS_PROFILE",
  ];
  const path = join(dir, "env");
  writeFileSync(path, `${lines.join("\n")}\n`, { mode: 0o600 });
  writePolicyFiles(join(dir, "policies"), runner);
  return path;
}

const WHOLE_POLICIES = new Map([
  ["operator", "OperatorPolicy"],
  ["read-only", "ReadOnlyPolicy"],
  ["viewer", "ViewerPolicy"],
]);

/** The variables of someone who has only this policy: such as "viewer", or a namespace's "team-a-operator". */
export function environmentUnder({ template, credentials }: Runner, policy: string): Record<string, string> {
  const id = WHOLE_POLICIES.get(policy) ?? `${policyPrefix(template)}${policy}`;
  return credentials.environmentFor({ ...principalOfPolicy(template, policy, id), isRestricted: true });
}

const policyPrefix = (template: Template): string => `${template.find("AWS::Events::EventBus").name}-${REGION}-`;

/** Writes a file of variables for each policy, to be sourced after `env`. */
function writePolicyFiles(dir: string, runner: Runner): void {
  const { template } = runner;
  const named = template.all("AWS::IAM::ManagedPolicy").flatMap(({ properties }) => properties.ManagedPolicyName ?? []);
  mkdirSync(dir, { recursive: true });
  for (const policy of [...WHOLE_POLICIES.keys(), ...named.map((name) => name.slice(policyPrefix(template).length))]) {
    const line = `export AWS_ACCESS_KEY_ID=${environmentUnder(runner, policy).AWS_ACCESS_KEY_ID}\n`;
    writeFileSync(join(dir, policy), line, { mode: 0o600 });
  }
}

/** Refuses a folder whose files are someone else's, or those of a fleet that is still up. */
export async function checkFolderIsFree(dir: string): Promise<void> {
  const envPath = join(dir, "env");
  const previous = existsSync(envPath) ? readFileSync(envPath, "utf8") : "";
  if (!previous.startsWith(OWN_LINE)) {
    const isOfAbortedStart = !existsSync(envPath) && existsSync(join(dir, "logs/etcd.log"));
    const taken = [envPath, join(dir, "kubeconfig")].find((path) => existsSync(path));
    if (taken && !isOfAbortedStart)
      throw new Error(`${taken} is not a local fleet's, and would be overwritten. Give another --dir.`);
    return;
  }
  const endpoint = ENDPOINT_LINE.exec(previous)?.[1];
  if (!endpoint) return;
  const answer = await fetch(endpoint, { signal: AbortSignal.timeout(2000) }).catch(() => undefined);
  if (answer?.headers.has("x-amzn-errortype")) {
    throw new Error(`A local fleet is already running in ${dir}. Stop it, or give another --dir.`);
  }
}
