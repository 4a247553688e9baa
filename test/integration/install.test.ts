import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { run } from "../../cli/commands/install.ts";
import { customResourceDefinitions } from "../../infra/hub/crds.ts";
import type { LocalCluster } from "../../infra/local/cluster.ts";
import { type Clusters, startClusters } from "../../infra/local/clusters.ts";
import { kindsServed } from "../../infra/local/hub.ts";
import { eventDetail } from "../../shared/api/events.ts";
import { sendJson, serveHttp } from "../support/loopback.ts";

const OPTIONS = { namespace: ["fleet", "lab"], deployment: "hashgate", region: "eu-west-1" };
const FORWARDER = "--as=system:serviceaccount:fleet:hashgate-forwarder";
const FUNCTIONS = "--as=lambda --as-group=hashgate:functions";

let clusters: Clusters;
let hub: LocalCluster;

async function installOutput(): Promise<string> {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  await run(OPTIONS);
  const output = write.mock.calls.map(([chunk]) => chunk).join("");
  write.mockRestore();
  return output;
}

const kubectl = (line: string, stdin?: string) => hub.kubectl(["-n", "fleet", ...line.split(" ")], stdin);

function create(kind: string, spec: object, flags = "--dry-run=server -o json") {
  const object = { apiVersion: "hashgate.dev/v1alpha1", kind, metadata: { name: "shop" }, spec };
  return kubectl(`create -f - ${flags}`, JSON.stringify(object));
}

beforeAll(async () => {
  clusters = await startClusters(["hub"]);
  hub = clusters.get("hub");
  await hub.kubectl(["apply", "-f", "-"], await installOutput());
  await kindsServed(hub);
});

afterAll(() => clusters?.stop());

test("the forwarder's image comes from AWS's mirror, not from Docker Hub", async () => {
  const image = await kubectl("get deploy/hashgate-forwarder -o jsonpath={..image}");
  expect(image).toBe("public.ecr.aws/docker/library/node:24-slim");
});

test("every field of both kinds is explained", async () => {
  type Schema = { description?: string; properties?: Record<string, Schema>; items?: Schema };
  const unexplained = ({ properties = {}, items }: Schema, path: string): string[] => [
    ...(items ? unexplained(items, path) : []),
    ...Object.entries(properties).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name}`]),
      ...unexplained(field, `${path}.${name}`),
    ]),
  ];
  const { items } = JSON.parse(await kubectl("get crds -o json"));
  expect(items).toHaveLength(customResourceDefinitions().length);
  for (const { spec } of items)
    expect(unexplained(spec.versions[0].schema.openAPIV3Schema, spec.names.kind)).toEqual([]);
  await vi.waitFor(
    async () => expect(await kubectl("explain bundle.spec.adopt")).toMatch(/Default:\s+IfIdentical/),
    30_000,
  );
});

test("a Bundle is stored as written, with its nulls and without defaults", async () => {
  const spec = {
    sources: [{ inline: "" }],
    spokeSelector: { matchExpressions: [{ key: "env", operator: "Exists" }] },
    values: { list: [1, { a: null }] },
    patches: [
      { target: {}, mergePatch: { gone: null } },
      { target: {}, jsonPatch: [{ op: "add", path: "/a", value: null }] },
    ],
    maxPrune: 3,
    rollout: { waves: [{ name: "canary", maxConcurrency: "25%", soak: "1h30m" }] },
  };
  expect(JSON.parse(await create("Bundle", spec)).spec).toEqual(spec);
});

test.each([
  [{ spokeSelector: undefined }, "spokeSelector: Required"],
  [{ sources: [{}] }, "exactly one of configMap, secret, inline, git, oci and chart"],
  [{ valuesFrom: [{ configMap: { name: "a" }, secret: { name: "a" } }] }, "exactly one of configMap and secret"],
  [
    { overrides: [{ spokeSelector: {}, patches: [{ target: {} }] }] },
    "exactly one of mergePatch, jsonPatch and delete",
  ],
  [{ spokeSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }, "In and NotIn need values"],
  [{ rollout: { waves: [{ name: "a" }, { name: "a" }] } }, "Duplicate value"],
  [{ maxPrune: "150%" }, "maxPrune"],
  [{ maxPrune: -1 }, "maxPrune"],
  [{ health: { timeout: "5 minutes" } }, "timeout"],
])("the hub refuses a Bundle with %j", async (fields, reason) => {
  await expect(create("Bundle", { sources: [], spokeSelector: {}, ...fields })).rejects.toThrow(reason);
});

test("the hub refuses a Spoke with no way in", async () => {
  await expect(create("Spoke", {})).rejects.toThrow("exactly one of eks, kubeconfig and agent");
});

test("the forwarder's pod meets the restricted security standard", async () => {
  await kubectl("label namespace fleet pod-security.kubernetes.io/enforce=restricted");
  const { spec } = JSON.parse(await kubectl("get deployment hashgate-forwarder -o json")).spec.template;
  const pod = JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "forwarder" }, spec });
  expect(await kubectl("create --dry-run=server -f -", pod)).toContain("created");
});

test.each([
  [`${FORWARDER} watch secrets -n lab`, true],
  [`${FORWARDER} list secrets -n default`, false],
  [`${FORWARDER} patch bundles`, false],
  [`${FUNCTIONS} patch spokes --subresource=status`, true],
  [`${FUNCTIONS} get namespaces/fleet`, true],
  [`${FUNCTIONS} get secrets -n kube-system`, false],
  [`${FUNCTIONS} patch secrets`, false],
  [`${FUNCTIONS} delete bundles`, true],
  [`${FUNCTIONS} delete bundlesets`, false],
  [`${FUNCTIONS} update spokesets`, false],
])("can-i %s: %s", async (question, isAllowed) => {
  expect(await kubectl(`auth can-i ${question}`).then(Boolean, () => false)).toBe(isAllowed);
});

test("install names the flag that is wrong", async () => {
  await expect(run({ ...OPTIONS, namespace: ["Fleet,lab"] })).rejects.toThrow("namespace");
  await expect(run({ ...OPTIONS, roleArn: "deploy" })).rejects.toThrow("roleArn");
});

test("the installed forwarder signs in as a pod would, and comes back after a hub restart", async () => {
  const announced: string[] = [];
  const aws = await serveHttp(async (request, response) => {
    const session = { AccessKeyId: "POD", SecretAccessKey: "s", Token: "t", Expiration: "2999-01-01T00:00:00Z" };
    if (request.url === "/pod-identity") return sendJson(response, session);
    if (!request.headers.authorization?.includes("POD/")) return sendJson(response, {}, 403);
    const { Entries } = (await json(request)) as { Entries: { Detail: string }[] };
    const changed = Entries.flatMap(({ Detail }) => eventDetail.parse(JSON.parse(Detail)).changed);
    announced.push(...changed.map(({ kind, namespace, name }) => `${kind}/${namespace}/${name}`));
    sendJson(response, { Entries: Entries.map(() => ({ EventId: "1" })) });
  });
  const dir = mkdtempSync(join(tmpdir(), "hashgate-install-"));
  const { data, binaryData } = JSON.parse(await kubectl("get configmap hashgate-forwarder -o json"));
  for (const name in data) writeFileSync(join(dir, name), data[name]);
  for (const name in binaryData) writeFileSync(join(dir, name), binaryData[name], "base64");
  writeFileSync(join(dir, "token"), await kubectl("create token hashgate-forwarder"));
  writeFileSync(join(dir, "ca"), hub.access().ca);
  const [{ command, env }] = JSON.parse(await kubectl("get deployment hashgate-forwarder -o json")).spec.template.spec
    .containers;
  const child = spawn(
    process.execPath,
    command.slice(1).map((word: string) => word.replace("/opt/hashgate", dir)),
    {
      stdio: ["ignore", "pipe", "inherit"],
      env: {
        ...Object.fromEntries(env.map(({ name, value }: Record<string, string>) => [name, value])),
        HOME: dir,
        HASHGATE_HUB_URL: hub.server,
        HASHGATE_TOKEN_FILE: join(dir, "token"),
        HASHGATE_CA_FILE: join(dir, "ca"),
        HASHGATE_PROBE_PORT: "0",
        AWS_ENDPOINT_URL: aws.url,
        AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}/pod-identity`,
        AWS_EC2_METADATA_DISABLED: "true",
      },
    },
  );
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await aws.close();
    rmSync(dir, { recursive: true });
  });
  const { probePort } = JSON.parse(`${await once(child.stdout, "data")}`.split("\n")[0] as string);
  const probe = async (path: string) => (await fetch(`http://127.0.0.1:${probePort}/${path}`)).status;
  const until = (check: () => unknown) => vi.waitFor(check, 60_000);

  await create("Bundle", { sources: [{ configMap: { name: "web" } }], spokeSelector: {} }, "-o name");
  await until(() => expect(announced).toEqual(["Bundle/fleet/shop"]));
  await until(async () => expect(await probe("readyz")).toBe(200));
  await hub.stop();
  await until(async () => expect([await probe("readyz"), await probe("livez")]).toEqual([503, 200]));
  await hub.start();
  await kubectl("label bundle shop idle=edit");
  await kubectl("create configmap web --from-literal=a=1");
  await until(() => expect(announced).toEqual(["Bundle/fleet/shop", "ConfigMap/fleet/web"]));
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});
