import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { customResourceDefinitions } from "../../infra/hub/crds.ts";
import { type Clusters, startClusters } from "../../infra/local/clusters.ts";
import { kindsServed } from "../../infra/local/hub.ts";
import { renderAsWritten } from "../../shared/render/as-written.ts";
import { configMap, fileOf, yamlOf } from "../support/bundle-content.ts";
import { runCli } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { sendJson } from "../support/loopback.ts";

const SECRET = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { password: "hunter2" } };
const dir = mkdtempSync(join(tmpdir(), "hashgate-push-"));
let clusters: Clusters;

const kubectl = (args: string[], stdin?: string) => clusters.get("hub").kubectl(["-n", "default", ...args], stdin);
const get = async (...args: string[]) => JSON.parse(await kubectl(["get", ...args, "-o", "json"]));
const chunksOf = async (name: string) => (await get("configmaps,secrets", "-l", `hashgate.dev/chunk-of=${name}`)).items;
const push = (name: string, stdin: string, ...flags: string[]) =>
  runCli(["-n", "default", "push", name, "-f", "-", ...flags], {
    stdin,
    env: { KUBECONFIG: clusters.get("hub").kubeconfigPath },
  });

/** The files that the Bundle's sources hold; fails if one is missing. */
async function storedFiles(name: string) {
  const [{ spec }, chunks] = [await get("bundle", name), await chunksOf(name)];
  return spec.sources.flatMap(({ configMap, secret }) => {
    const chunk = chunks.find(({ metadata }) => metadata.name === (configMap ?? secret).name);
    const entries = Object.entries<string>(chunk.binaryData ?? chunk.data);
    return entries.map(([key, data]) => ({
      name: key,
      bytes: gunzipSync(Buffer.from(data, "base64")),
      isSecret: !!secret,
    }));
  });
}

beforeAll(async () => {
  clusters = await startClusters([{ name: "hub", isLive: true }]);
  await kubectl(["create", "-f", "-"], yamlOf(...customResourceDefinitions()));
  await kindsServed(clusters.get("hub"));
});

afterAll(async () => {
  await clusters?.stop();
  rmSync(dir, { recursive: true });
});

it("keeps Secrets apart, and every object on its line", async () => {
  const list = { apiVersion: "v1", kind: "List", items: [configMap({}, "c"), { ...SECRET, metadata: { name: "d" } }] };
  const text = `# hunter2\n---\n${yamlOf(configMap({}), SECRET, configMap({}, "b"), list)}`;
  expect(await push("mixed", text, "--all")).toMatchObject({ code: 0, stdout: "bundle/mixed created (5 objects)\n" });
  const files = await storedFiles("mixed");
  expect(files.filter(({ isSecret, bytes }) => !isSecret && bytes.includes("hunter2"))).toEqual([]);
  const [stored, local] = [renderAsWritten(files, "default"), renderAsWritten([fileOf(text, "stdin")], "default")];
  expect(stored.hash).toBe(local.hash);
  expect(stored.objects).toEqual(expect.arrayContaining(local.objects.slice(0, 3)));
});

it("writes nothing for the same push, and removes old chunks after another", async () => {
  const versions = async () =>
    [await get("bundle", "shop"), ...(await chunksOf("shop"))].map(({ metadata }) => metadata.resourceVersion);
  await push("shop", yamlOf(configMap({ v: "1" }), SECRET), "-l", "env=prod,ring notin (a, b)", "--source-ref", "abc");
  const before = await versions();
  expect((await push("shop", yamlOf(configMap({ v: "1" }), SECRET), "--source-ref", "abc")).stdout).toContain(
    "unchanged",
  );
  expect(await versions()).toEqual(before);

  expect((await push("shop", yamlOf(configMap({ v: "2" })))).stdout).toContain("configured");
  const { metadata, spec } = await get("bundle", "shop");
  expect(metadata.annotations).toBeUndefined();
  expect(spec.spokeSelector).toEqual({
    matchLabels: { env: "prod" },
    matchExpressions: [{ key: "ring", operator: "NotIn", values: ["a", "b"] }],
  });
  expect(await chunksOf("shop")).toMatchObject([{ immutable: true, metadata: spec.sources[0].configMap }]);
});

it("names a Secret chunk so that whoever pushes a right guess at its content gets another name", async () => {
  const pushedName = async () => {
    await push("guessed", yamlOf(SECRET), "--all");
    return (await get("bundle", "guessed")).spec.sources[0].secret.name;
  };
  const first = await pushedName();
  await kubectl(["delete", "bundle", "guessed"]);
  expect(await pushedName()).not.toBe(first);
});

it.each([
  ["the name of a generated Secret", "db-7g8h9k2m4t", { secretName: "db-7g8h9k2m4t" }],
  ["a checksum beside a Secret", "db", { "checksum-secret": "0123456789abcdef" }],
])("keeps %s out of ConfigMaps, which viewers read", async (_title, name, data) => {
  await push("digests", yamlOf({ ...SECRET, metadata: { name } }, configMap(data)), "--all");
  expect((await chunksOf("digests")).map(({ kind }) => kind)).toEqual(["Secret", "Secret"]);
});

it("has the hub delete a Bundle's chunks with it, those that were stored without an owner too", async () => {
  const version = (password: string) => yamlOf(configMap({}), { ...SECRET, stringData: { password } });
  for (const name of ["first", "second", "adopted"]) await push(name, version("a"), "--all");
  await push("second", version("b"));
  for (const { kind, metadata } of await chunksOf("adopted"))
    await kubectl(["patch", kind, metadata.name, "--type=merge", "-p", '{"metadata": {"ownerReferences": null}}']);
  await push("adopted", version("a"));
  for (const name of ["first", "second", "adopted"]) {
    expect(await chunksOf(name)).toHaveLength(2);
    await kubectl(["delete", "bundle", name]);
    await eventually(async () => expect(await chunksOf(name), name).toEqual([]));
  }
});

it("does not take a refusal to list Secrets for there being none", async () => {
  await push("unlisted", yamlOf(configMap({}), SECRET), "--all");
  const proxy = await faultyProxy(clusters.get("hub"), "admin");
  onTestFinished(() => proxy.close());
  proxy.fault = (request, response, pass) =>
    request.url.includes("/secrets?") ? sendJson(response, { kind: "Status", code: 403 }, 403) : pass();
  const KUBECONFIG = join(dir, "unlisted");
  writeFileSync(KUBECONFIG, proxy.kubeconfig);
  const limited = (stdin: string) =>
    runCli(["-n", "default", "push", "unlisted", "-f", "-"], { stdin, env: { KUBECONFIG } });
  expect(await limited(yamlOf(configMap({})))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("may not list secrets"),
  });
  expect(await limited(yamlOf(SECRET))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("right to list secrets"),
  });
});

it("takes the rest of the Bundle from --bundle, and keeps it afterwards", async () => {
  const inline = yamlOf(configMap({}, "own"));
  writeFileSync(
    join(dir, "b.yaml"),
    yamlOf({ kind: "Bundle", spec: { spokeSelector: {}, drift: "Correct", sources: [{ inline }] } }),
  );
  await push("settings", yamlOf(configMap({})), "--bundle", join(dir, "b.yaml"));
  await push("settings", yamlOf(configMap({ v: "2" })));
  expect((await get("bundle", "settings")).spec).toMatchObject({
    drift: "Correct",
    sources: [{ inline }, { configMap: {} }],
  });
});

it("splits a large file between documents", async () => {
  const text = yamlOf(
    ...[..."abcd"].map((name) => configMap({ noise: randomBytes(400_000).toString("base64") }, name)),
  );
  expect((await push("large", text, "--all")).code).toBe(0);
  const files = await storedFiles("large");
  expect(files).toHaveLength(2);
  expect(renderAsWritten(files, "default")).toEqual(renderAsWritten([fileOf(text, "stdin")], "default"));
});

it("leaves a whole Bundle after pushes at the same time", async () => {
  for (const round of ["aba", "bab"]) {
    const results = await Promise.all([...round].map((v) => push("race", yamlOf(configMap({ v }), SECRET), "--all")));
    expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
    expect(await storedFiles("race")).toHaveLength(2);
  }
});

it("makes a chunk again that other pushes used and removed while its own switch was on the way", async () => {
  const version = (v: string) => yamlOf(configMap({ v }));
  await push("overtaken", version("a"), "--all");
  const proxy = await faultyProxy(clusters.get("hub"), "admin");
  onTestFinished(() => proxy.close());
  proxy.fault = async (request, _response, pass) => {
    if (request.method === "PUT") {
      proxy.fault = undefined;
      for (const v of ["b", "c"]) await push("overtaken", version(v));
    }
    pass();
  };
  const KUBECONFIG = join(dir, "slow");
  writeFileSync(KUBECONFIG, proxy.kubeconfig);
  const slow = await runCli(["-n", "default", "push", "overtaken", "-f", "-"], {
    stdin: version("b"),
    env: { KUBECONFIG },
  });
  expect(slow).toMatchObject({ code: 0, stdout: expect.stringContaining("configured") });
  expect((await storedFiles("overtaken")).map(({ bytes }) => String(bytes))).toEqual([version("b")]);
});

it.each([
  ["broken input", "a: [", ["--all"], /stdin:1: not valid YAML/],
  ["an empty render", "# nothing\n", ["--all"], /no objects/],
  ["a new Bundle without a selector", yamlOf(configMap({})), [], /say where it goes/],
  ["an empty selector", yamlOf(configMap({})), ["--selector", ""], /use --all/],
])("refuses %s and stores nothing", async (_name, text, flags, message) => {
  expect(await push("refused", text, ...flags)).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
  expect(await chunksOf("refused")).toEqual([]);
});

it.each([
  ["a key that is indented too little", "spec: {spokeSelector: {}}\nrollout: {}", /Unrecognized key: "rollout"/],
  ["a typo in the metadata", "metadata: {nmespace: a}\nspec: {spokeSelector: {}}", /Bundle.metadata: .*nmespace/],
  ["another version", "apiVersion: hashgate.dev/v2\nspec: {spokeSelector: {}}", /Bundle.apiVersion/],
  ["a repeated key", "spec:\n  spokeSelector: {matchLabels: {a: b}}\n  spokeSelector: {}", /:3: this key repeats/],
])("refuses a --bundle with %s", async (_name, text, message) => {
  writeFileSync(join(dir, "faulty.yaml"), text);
  const result = await push("faulty", yamlOf(configMap({})), "--bundle", join(dir, "faulty.yaml"));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

it("narrows the spokes with each --selector, and takes an exported Bundle as --bundle", async () => {
  await push("narrow", yamlOf(configMap({})), "-l", "env=prod", "-l", "ring=a");
  const bundle = await get("bundle", "narrow", "--show-managed-fields");
  expect(bundle.spec.spokeSelector).toEqual({ matchLabels: { env: "prod", ring: "a" } });
  writeFileSync(join(dir, "exported.json"), JSON.stringify(bundle));
  const { stdout } = await push("narrow", yamlOf(configMap({})), "--bundle", join(dir, "exported.json"));
  expect(stdout).toContain("unchanged");
});

it("leaves a Spoke's credentials alone when the Spoke is refused, and a Secret that is not its own", async () => {
  const { kubeconfigPath } = clusters.get("hub");
  const add = (name: string, ...flags: string[]) =>
    runCli(["spoke", "add", name, "-n", "default", "--no-check", "--kubeconfig", kubeconfigPath, ...flags], {
      env: { KUBECONFIG: kubeconfigPath },
    });
  await kubectl(["create", "secret", "generic", "capi-kubeconfig", "--from-literal=value=theirs"]);
  expect(await Promise.all([add("odd", "-l", "a=b c"), add("capi"), add("fine", "-l", "a=b,c=d")])).toMatchObject([
    { code: 2 },
    { code: 2, stderr: expect.stringContaining("--secret capi-kubeconfig") },
    { code: 0 },
  ]);
  expect(await kubectl(["get", "secret", "odd-kubeconfig", "--ignore-not-found"])).toBe("");
  expect((await get("secret", "capi-kubeconfig")).data.value).toBe(btoa("theirs"));
  expect((await get("spokes")).items).toMatchObject([{ metadata: { name: "fine", labels: { a: "b", c: "d" } } }]);
});
