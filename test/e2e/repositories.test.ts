import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { localArn } from "../../infra/local/aws/account.ts";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { eventually } from "../support/eventually.ts";
import { witness } from "../support/fetched.ts";
import { chartFiles, folderOf, objectsIn, packaged, run, serveCharts, serveGit, under } from "../support/hosts.ts";
import { newAgeKey, sops } from "../support/sops.ts";
import { serveSsh } from "../support/ssh-host.ts";
import { configMap, secret, targetsOf, useStage } from "../support/stage.ts";
import { allRows } from "../support/table.ts";

// Repositories as fleets lay them out: a public chart, layered values from Git, and encrypted files.

const [OUR_KEY, OTHER_KEY] = ["ours", "theirs"].map((id) => localArn("kms", `key/${id}`));
const stage = useStage({
  spokes: [...["dev", "prod"].map((name) => ({ name, labels: { env: name } })), { name: "prod-new" }],
  stack: { namespaces: { hashgate: { urls: [...LOOPBACK_URLS], kmsKeyArns: [OUR_KEY] } } },
});
const { hub, until, rest } = stage;
/** prod-new has no `env` until it joins. */
const spokeSelector = { matchExpressions: [{ key: "env", operator: "Exists" }] };
const put = (name: string, spec: object) => stage.put(name, [], { spokeSelector, ...spec });
const deliver = (name: string, spec: object) => stage.deliver(name, [], { spokeSelector, ...spec });
const [dev, prod] = [stage.spoke("dev"), stage.spoke("prod")];

let git: Awaited<ReturnType<typeof serveGit>>;
let charts: Awaited<ReturnType<typeof serveCharts>>;
beforeAll(async () => {
  [git, charts] = [await serveGit(), await serveCharts()];
  await charts.publish(await packaged(appChart("1.0.0")), await packaged(appChart("2.0.0")));
});
afterAll(() => Promise.all([git.close(), charts.close()]));

const appChart = (version: string) =>
  chartFiles(
    "app",
    version,
    {
      "a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {v: "{{ .Chart.Version }} {{ .Values.size }}"}}`,
      "b.yaml": `{{ with .Values.password }}{apiVersion: v1, kind: Secret, metadata: {name: "{{ $.Release.Name }}"}, data: {password: {{ b64enc . }} }}{{ end }}`,
    },
    { "values.yaml": "size: default" },
  );

const only = (env: string) => ({ spokeSelector: { matchLabels: { env } } });
const PROD_IS_APPROVED = {
  health: { enabled: false },
  rollout: {
    waves: [
      { name: "dev", ...only("dev") },
      { name: "prod", ...only("prod"), approval: true },
    ],
  },
};
const notes = (object: string) => Promise.all([dev, prod].map(async (spoke) => (await spoke.get(object))?.data.v));
const app = (version = "1.0.0") => ({ chart: { url: charts.url, name: "app", version } });

async function sweep() {
  await stage.fleet.tick("sweep");
  await rest();
}

async function approve(name: string) {
  await until(name, "AwaitingApproval");
  expect(await stage.fleet.cli(["approve", name])).toMatchObject({ code: 0 });
  await until(name, "UpToDate");
}

function repositoryOf(name: string, files: object) {
  const repository = git.repository(`${name}.git`);
  repository.commit(files);
  return { ...repository, asValues: { name: "ops", git: { url: repository.url }, valuesOnly: true } };
}

it("layers values from Git over a public chart, and gives prod a followed file while an upgrade waits", async () => {
  const { commit, asValues } = repositoryOf("layers", { "envs/dev.yaml": "size: small", "README.md": "words" });
  const valuesFiles = [
    { from: "ops", path: "envs/${hashgate:spoke.labels.env}.yaml", optional: true },
    { from: "ops", path: "clusters/${hashgate:spoke.name}.yaml", optional: true, follow: true },
  ];
  const withVersion = (version: string) => ({
    ...PROD_IS_APPROVED,
    sources: [asValues, { ...app(version), helm: { valuesFiles } }],
  });
  await put("layers", withVersion("1.0.0"));
  await approve("layers");
  expect(await notes("configmaps/layers")).toEqual(["1.0.0 small", "1.0.0 default"]);

  await put("layers", withVersion("2.0.0"));
  await until("layers", "AwaitingApproval", { revision: 2 });
  commit({ "clusters/prod.yaml": "size: large" });
  await sweep();
  expect(await notes("configmaps/layers")).toEqual(["2.0.0 small", "1.0.0 large"]);
  await until("layers", "AwaitingApproval", { revision: 2 });
  expect((await stage.json(["history", "layers"])).data.operations).toMatchObject([
    { kind: "Rotation", outcome: "Succeeded" },
  ]);
  expect((await stage.fleet.cli(["history", "layers"])).stdout).toMatch(/[0-9a-f]{7}.*app 2\.0\.0/);
  expect((await stage.fleet.cli(["status", "layers"])).stdout).toMatch(/[0-9a-f]{7}.*app 2\.0\.0/);

  expect(await stage.fleet.cli(["rollback", "layers"])).toMatchObject({ code: 0 });
  await rest();
  expect(await notes("configmaps/layers")).toEqual(["1.0.0 small", "1.0.0 large"]);

  commit({ "clusters/prod.yaml": "size: [" });
  await sweep();
  expect(await notes("configmaps/layers")).toEqual(["1.0.0 small", "1.0.0 large"]);
  expect((await stage.fleet.cli(["why", "layers", "--spoke", "prod"])).stdout).toContain("clusters/prod.yaml");
  commit({ "clusters/prod.yaml": null });
  await sweep();
  expect(await notes("configmaps/layers")).toEqual(["1.0.0 small", "1.0.0 default"]);
});

it("gives each chart its own release, namespace and phase, and each environment its version", async () => {
  const sources = [
    { name: "operator", ...app(), namespace: "${hashgate:spoke.values.namespace:-kube-public}" },
    { name: "base", ...app(), phase: -1, helm: { values: { size: "own" } } },
  ];
  const overrides = [{ ...only("dev"), sources: [{ name: "operator", chart: { version: "2.0.0" } }] }];
  const since = stage.fleet.mark();
  await deliver("several", { sources, overrides, helm: { values: { size: "shared" } } });
  expect(await notes("kube-public:configmaps/operator")).toEqual(["2.0.0 shared", "1.0.0 shared"]);
  expect(await notes("configmaps/base")).toEqual(["1.0.0 own", "1.0.0 own"]);
  expect((await since.writes("prod")).map(({ objectRef }) => objectRef.name)).toEqual(["base", "operator"]);

  const upgrade = stage.fleet.mark();
  await deliver("several", {
    sources: [{ ...sources[0], ...app("2.0.0") }, sources[1]],
    helm: { values: { size: "shared" } },
  });
  expect([await upgrade.requests("dev"), targetsOf(await upgrade.writes("prod"))]).toEqual([
    [],
    ["patch configmaps/operator"],
  ]);
});

it("fills a cluster that joins from its own file, which is newer than its wave's revision", async () => {
  const sizes = { "clusters/dev.yaml": "size: dev", "clusters/prod.yaml": "size: prod" };
  const { url, commit } = repositoryOf("joining", { ...under("chart", appChart("1.0.0")), ...sizes });
  await put("joining", {
    ...PROD_IS_APPROVED,
    sources: [{ git: { url, path: "chart" } }],
    helm: { valuesFiles: ["../clusters/${hashgate:spoke.name}.yaml"] },
  });
  await approve("joining");
  commit({
    ...under("chart", appChart("2.0.0")),
    "clusters/prod.yaml": "size: unapproved",
    "clusters/prod-new.yaml": "size: new",
  });
  await sweep();
  await until("joining", "AwaitingApproval", { revision: 2 });

  const setEnv = (env: string | null) => hub.patch("spokes/prod-new", { metadata: { labels: { env } } });
  onTestFinished(() => setEnv(null));
  await setEnv("prod");
  const noteOn = async (spoke: string) => (await stage.spoke(spoke).get("configmaps/joining"))?.data.v;
  await eventually(async () => expect(await noteOn("prod-new")).toBe("1.0.0 new"));
  commit({ "clusters/prod-new.yaml": "size: unapproved" });
  await sweep();
  expect([await noteOn("prod"), await noteOn("prod-new")]).toEqual(["1.0.0 prod", "1.0.0 new"]);
});

it("says how to exclude a file that is no manifest", async () => {
  const { url } = repositoryOf("mixed", {
    "app.yaml": configMap("mixed", { v: "1" }),
    "mkdocs.yml": "site_name: Shop",
    "docs/a.json": "[1]",
  });
  await put("mixed", { sources: [{ git: { url, exclude: ["docs/**"] } }] });
  expect((await until("mixed", "InvalidManifest")).message).toMatch(/mkdocs\.yml.*exclude/);
  await deliver("mixed", { sources: [{ git: { url, exclude: ["docs/**", "mkdocs.yml"] } }] });
  expect(await notes("configmaps/mixed")).toEqual(["1", "1"]);
});

it("builds an overlay that reads a file above it and a chart beside it, as Kustomize does", async () => {
  const { url, folder } = repositoryOf("overlay", {
    "shared/app.yaml": configMap("above", { v: "above" }),
    ...under("prod/charts/app", appChart("1.0.0")),
    "prod/kustomization.yaml": {
      resources: ["../shared/app.yaml"],
      helmCharts: [{ name: "app", releaseName: "beside", valuesInline: { size: "inline" } }],
    },
  });
  await deliver("overlay", { sources: [{ git: { url, path: "prod" } }] });
  const flags = ["--enable-helm", "--load-restrictor=LoadRestrictionsNone"];
  const wanted = objectsIn(await run("kustomize", ["build", ...flags, join(folder, "prod")]));
  expect(wanted.map(({ data }) => data.v).sort()).toEqual(["1.0.0 inline", "above"]);
  for (const object of wanted) expect(await prod.get(`configmaps/${object.metadata.name}`)).toMatchObject(object);
});

it("reads over SSH", async () => {
  const host = await serveSsh(git.root);
  onTestFinished(() => host.close());
  repositoryOf("ssh", { "a.yaml": configMap("ssh", { v: "1" }) });
  await hub.apply("secrets/deploy-key", secret("deploy-key", host.credentials));
  await deliver("ssh", { sources: [{ git: { url: `${host.url}/ssh.git`, secretName: "deploy-key" } }] });
  expect(await notes("configmaps/ssh")).toEqual(["1", "1"]);
});

it("plans a push while another host, which answers for its refs, hangs on every download", async () => {
  const { url } = repositoryOf("hanging", { "a.yaml": configMap("hanging") });
  const host = await witness(async (request, response) => {
    const body = request.method === "POST" ? await buffer(request) : undefined;
    if (body?.includes("want ")) return;
    const { method, headers } = request;
    const answer = await fetch(git.url + request.url, {
      method,
      body,
      headers: { "content-type": headers["content-type"] ?? "" },
    });
    response.end(Buffer.from(await answer.arrayBuffer()));
  });
  const since = stage.fleet.mark();
  const names = [1, 2, 3, 4, 5, 6].map((index) => `hanging-${index}`);
  for (const name of names)
    await put(name, { sources: [{ git: { url: url.replace(git.url, host.url), path: name } }] });
  await stage.deliver("unhindered", [configMap("unhindered")]);
  for (const name of names)
    expect((await until(name, "SourceUnavailable")).message).toContain("sent nothing for 10 seconds");
  // A planner publishes the status before it returns.
  await stage.rest();
  expect(since.invocations("sweep")).toEqual([]);
  expect(since.invocations("plan").filter(({ outcome }) => outcome?.error)).toEqual([]);
});

describe("SOPS", () => {
  const PLANTED = "pl4nted-by-sops";
  const passwordOf = async (name: string) => atob((await prod.get(`secrets/${name}`)).data.password);

  it("delivers a manifest, values and a generator's file, shows none of them, and is quiet when they are encrypted again", async () => {
    const { fleet } = stage;
    const { identity, recipient } = await newAgeKey();
    const encrypt = (name: string, text: string) => sops(["encrypt", "--age", recipient], name, text);
    const encrypted = async (password: string) => ({
      "plain/db.yaml": await encrypt("db.yaml", JSON.stringify(secret("plain", { password }))),
      "values/prod.yaml": await encrypt("prod.yaml", `password: ${password}\n`),
      "overlay/db.env": await encrypt("db.env", `password=${password}\n`),
    });
    const { url, commit, asValues } = repositoryOf("sealed", {
      ...(await encrypted(PLANTED)),
      "overlay/kustomization.yaml": {
        secretGenerator: [{ name: "generated", envs: ["db.env"], options: { disableNameSuffixHash: true } }],
      },
    });
    const sources = [
      asValues,
      { git: { url, path: "plain" } },
      { git: { url, path: "overlay" } },
      { ...app(), helm: { valuesFiles: [{ from: "ops", path: "values/prod.yaml" }] } },
    ];
    await hub.apply("secrets/age", secret("age", { "a.agekey": (await newAgeKey()).identity }));
    await put("sealed", { sources, decryption: { secretName: "age" } });
    expect((await until("sealed", "InvalidManifest")).message).toContain(
      "values/prod.yaml: this is encrypted with SOPS",
    );
    await hub.apply("secrets/age", secret("age", { "a.agekey": identity }));
    await until("sealed", "UpToDate");
    const passwords = () => Promise.all(["plain", "generated", "sealed"].map(passwordOf));
    expect(await passwords()).toEqual([PLANTED, PLANTED, PLANTED]);
    await rest();

    const since = fleet.mark();
    commit(await encrypted(PLANTED));
    await sweep();
    await until("sealed", "UpToDate", { revision: 1 });
    commit({ "plain/db.yaml": String((await encrypted(PLANTED))["plain/db.yaml"]).replace("stringData", "data") });
    await sweep();
    expect((await until("sealed", "InvalidManifest")).message).toContain("plain/db.yaml: its SOPS MAC does not match");
    expect([await since.requestCounts(), since.executions()]).toEqual([[0, 0, 0], []]);

    commit(await encrypted(`${PLANTED}-2`));
    await sweep();
    expect(await passwords()).toEqual(Array(3).fill(`${PLANTED}-2`));

    const viewer = { env: environmentUnder(fleet.runner, "viewer") };
    const commands = [
      ["status", "sealed"],
      ["history", "sealed"],
      ["render", "sealed", "--spoke", "prod"],
    ];
    const places = {
      outputs: await Promise.all([{}, viewer].flatMap((who) => commands.map((args) => fleet.cli(args, who)))),
      events: fleet.events,
      executions: fleet.executions.map(({ input, payloads }) => [input, payloads]),
      rows: await allRows(fleet),
      logs: fleet.logs(),
      hub: await hub.kubectl(["get", "bundles,events,configmaps", "-n", "hashgate", "-o", "json"]),
    };
    expect(places.outputs.map(({ code }) => code)).toEqual(Array(6).fill(0));
    const spellings = [PLANTED, identity, ...["", "x", "xx"].map((before) => btoa(before + PLANTED).slice(4, -4))];
    for (const [place, content] of Object.entries(places))
      expect(
        spellings.filter((spelling) => JSON.stringify(content).includes(spelling)),
        place,
      ).toEqual([]);
  });

  it("decrypts with the namespace's KMS keys, and asks KMS about no other", async () => {
    const sealedWith = (arn: string) =>
      sops(
        ["encrypt", "--kms", arn, "--encryption-context", "team:shop"],
        "db.yaml",
        JSON.stringify(secret("kms", { password: PLANTED })),
      );
    const { url, commit } = repositoryOf("kms", { "db.yaml": await sealedWith(OTHER_KEY) });
    const since = stage.fleet.mark();
    await put("kms", { sources: [{ git: { url } }] });
    expect((await until("kms", "InvalidManifest")).message).toMatch(/^db\.yaml: .*kmsKeyArns/);
    expect(since.callCounts()["kms:Decrypt"]).toBeUndefined();
    commit({ "db.yaml": await sealedWith(OUR_KEY) });
    await sweep();
    expect(await passwordOf("kms")).toBe(PLANTED);
  });

  it("takes an encrypted file in a push, which a preview does not take for a deletion", async () => {
    const { identity, recipient } = await newAgeKey();
    await hub.apply("secrets/age", secret("age", { "a.agekey": identity }));
    const cwd = folderOf({
      "app/db.yaml": await sops(
        ["encrypt", "--age", recipient],
        "db.yaml",
        JSON.stringify(secret("pushed", { password: PLANTED })),
      ),
      "app/a.yaml": configMap("pushed"),
    });
    await put("pushed", { decryption: { secretName: "age" }, sources: [], allowEmpty: true });
    expect(await stage.fleet.cli(["push", "pushed", "-f", "app", "--wait"], { cwd })).toMatchObject({ code: 0 });
    expect(await passwordOf("pushed")).toBe(PLANTED);
    expect(await stage.fleet.cli(["diff", "pushed", "-f", "app"], { cwd })).toMatchObject({ code: 0 });
    const asViewer = await stage.fleet.cli(["diff", "pushed", "-f", "app"], {
      cwd,
      env: environmentUnder(stage.fleet.runner, "viewer"),
    });
    expect(asViewer.stdout + asViewer.stderr).toContain("A viewer cannot decrypt files");
  });
});
