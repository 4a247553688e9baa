import { createHmac } from "node:crypto";
import { join } from "node:path";
import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { ACCOUNT, REGION } from "../../infra/local/aws/account.ts";
import { WEBHOOK_SECRET_ARN } from "../../infra/local/webhook.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { eventually } from "../support/eventually.ts";
import {
  chartFiles,
  folderOf,
  hasRegistry,
  objectsIn,
  packaged,
  run,
  serveCharts,
  serveGit,
  serveRegistry,
  under,
} from "../support/hosts.ts";
import { configMap, deployment, secret, useStage, WITHOUT_HEALTH } from "../support/stage.ts";

const SPOKES = ["dev", "staging", "prod"];
// No Bundle here names it. It only has the stack listen to ECR.
const ECR = `oci://${ACCOUNT}.dkr.ecr.${REGION}.amazonaws.com`;
const stage = useStage({
  spokes: SPOKES.map((name) => ({ name, labels: { env: name } })),
  stack: { webhookSecretArn: WEBHOOK_SECRET_ARN, namespaces: { hashgate: { urls: [...LOOPBACK_URLS, ECR] } } },
});
const { hub, until, put, rest } = stage;

let git: Awaited<ReturnType<typeof serveGit>>;
beforeAll(async () => {
  git = await serveGit();
});
afterAll(() => git.close());

const notes = (name: string) =>
  Promise.all(SPOKES.map(async (spoke) => (await stage.spoke(spoke).get(`configmaps/${name}`))?.data.v));
const everywhere = (value: string) => SPOKES.map(() => value);
const noteChart = (name: string, v: string, version = "1.0.0", comment = "") =>
  chartFiles(name, version, { "note.yaml": `${comment}\n${JSON.stringify(configMap(name, { v }))}` });

async function sweep() {
  await stage.fleet.tick("sweep");
  await rest();
}

const overlays = (names: string[]) => ({
  "base/kustomization.yaml": { resources: ["web.yaml"], configMapGenerator: [{ name: "web", literals: ["a=b"] }] },
  "base/web.yaml": deployment("web"),
  ...Object.fromEntries(
    names.map((env, index) => [
      `overlays/${env}/kustomization.yaml`,
      { resources: ["../../base"], nameSuffix: `-${env}`, replicas: [{ name: "web", count: index + 1 }] },
    ]),
  ),
});

it("gives each environment its overlay, as kubectl kustomize makes it", async () => {
  const repository = git.repository("overlays.git");
  const commit = repository.commit(overlays(SPOKES));
  await stage.deliver("web", [], {
    sources: [{ git: { url: repository.url, path: "overlays/${hashgate:spoke.labels.env}" } }],
  });
  for (const name of SPOKES) {
    const wanted = objectsIn(await run("kubectl", ["kustomize", join(repository.folder, "overlays", name)]));
    const { objects } = (await stage.json(["render", "web", "--spoke", name])).data;
    const inDefault = wanted.map((object) => ({ ...object, metadata: { ...object.metadata, namespace: "default" } }));
    expect(objects.map(({ manifest }) => manifest)).toEqual(inDefault);
    for (const object of wanted)
      expect(await stage.spoke(name).get(`${object.kind.toLowerCase()}s/${object.metadata.name}`)).toMatchObject(
        object,
      );
  }
  expect((await stage.fleet.cli(["history", "web"])).stdout).toContain(commit);
});

it("takes a pushed overlay with its bases, and fills its placeholders", async () => {
  const folder = folderOf({
    ...overlays(["pushed"]),
    "base/web.yaml": deployment("web", "app:${hashgate:spoke.name}"),
  });
  const args = ["push", "pushed", "-f", "overlays/pushed", ...WITHOUT_HEALTH, "--wait"];
  expect(await stage.fleet.cli(args, { cwd: folder })).toMatchObject({
    code: 0,
    stdout: "bundle/pushed created (1 overlay)\n",
  });
  expect((await stage.spoke("prod").get("deployments/web-pushed")).spec.template.spec.containers[0].image).toBe(
    "app:prod",
  );
  expect((await hub.get("bundles/pushed")).spec.sources).toEqual([{ secret: { name: expect.any(String) } }]);
  expect((await stage.fleet.cli(args, { cwd: folder })).stdout).toContain("unchanged");
});

it("does nothing for a commit to another folder, a comment, or a version that renders the same", async () => {
  const [repository, charts] = [git.repository("quiet.git"), await serveCharts()];
  onTestFinished(() => charts.close());
  repository.commit({ ...under("chart", noteChart("quiet", "1")), "plain/note.yaml": configMap("plain", { v: "1" }) });
  await charts.publish(await packaged(noteChart("listed", "1")));
  await stage.deliver("quiet", [], { sources: [{ git: { url: repository.url, branch: "main", path: "chart" } }] });
  await stage.deliver("plain", [], { sources: [{ git: { url: repository.url, branch: "main", path: "plain" } }] });
  await stage.deliver("listed", [], { sources: [{ chart: { url: charts.url, name: "listed", version: "1.x" } }] });
  await rest();
  const all = stage.fleet.mark();
  const renders = async (change: () => unknown) => {
    const since = stage.fleet.mark();
    await change();
    await sweep();
    return since.invocations("render").length;
  };

  [git.requests.length, git.downloads.length, charts.requests.length] = [0, 0, 0];
  expect(await renders(() => {})).toBe(0);
  expect(all.invocations("fetch")).toHaveLength(1);
  expect([git.requests.filter((line) => line.startsWith("GET")).length, git.downloads, charts.requests]).toEqual([
    1,
    [],
    ["GET /index.yaml"],
  ]);

  expect(await renders(() => repository.commit({ "docs/README.md": "words" }))).toBe(0);
  expect(await renders(() => repository.commit(under("chart", noteChart("quiet", "1", "1.0.0", "# why"))))).toBe(1);
  expect(await renders(async () => charts.publish(await packaged(noteChart("listed", "1", "1.1.0"))))).toBe(1);
  expect(await renders(() => {})).toBe(0);
  for (const name of ["quiet", "plain", "listed"]) await until(name, "UpToDate", { revision: 1 });
  expect(await all.requestCounts()).toEqual([0, 0, 0]);
  expect(all.executions()).toEqual([]);

  await charts.publish(
    await packaged(noteChart("listed", "2", "1.2.0")),
    await packaged(noteChart("listed", "3", "2.0.0")),
  );
  expect((await stage.fleet.cli(["backfill", "listed", "--dry-run"])).stdout).toContain("Changed");
  expect(await stage.fleet.cli(["backfill", "listed", "--wait"])).toMatchObject({ code: 0 });
  expect(await notes("listed")).toEqual(everywhere("2"));
  expect(
    await renders(() =>
      hub.patch("bundles/listed", { spec: { patches: [{ target: {}, mergePatch: { data: { v: "patched" } } }] } }),
    ),
  ).toBe(0);
  expect(await notes("listed")).toEqual(everywhere("patched"));
});

it("changes nothing while the host is down, the branch is gone or the chart is broken, and rolls back meanwhile", async () => {
  const repository = git.repository("fragile.git");
  onTestFinished(() => void Object.assign(git, { isDown: false }));
  repository.commit(noteChart("fragile", "1"));
  await stage.deliver("fragile", [], { sources: [{ git: { url: repository.url, branch: "main" } }] });
  repository.commit(noteChart("fragile", "2"));
  await sweep();
  await until("fragile", "UpToDate", { revision: 2 });

  const since = stage.fleet.mark();
  const stalls = async (reason: string, words: string) => {
    await sweep();
    expect((await until("fragile", reason, { revision: 2 })).message).toContain(words);
  };
  repository.git("branch", "--move", "other");
  await stalls("SourceUnavailable", "main");
  repository.git("branch", "--move", "main");
  repository.commit({ "templates/note.yaml": "a: b\n{{ if }}" });
  await stalls("RenderFailed", "fragile/templates/note.yaml:2");
  expect((await stage.fleet.cli(["why", "fragile"])).stdout).toContain("fragile/templates/note.yaml:2");
  repository.commit({ "templates/note.yaml": "" });
  await stalls("RenderFailed", "allowEmpty");
  git.isDown = true;
  await sweep();
  expect((await until("fragile", "RenderFailed", { revision: 2 })).warnings).toEqual([expect.stringContaining("503")]);
  expect(await since.requestCounts()).toEqual([0, 0, 0]);

  git.requests.length = 0;
  expect(await stage.fleet.cli(["rollback", "fragile"])).toMatchObject({ code: 0 });
  await eventually(async () => expect(await notes("fragile")).toEqual(everywhere("1")));
  await hub.patch("spokes/dev", { spec: { values: { any: "edit" } } });
  await rest();
  expect(git.requests).toEqual([]);

  git.isDown = false;
  repository.commit(noteChart("fragile", "2", "1.0.0", "# the release that was rolled back, with a comment"));
  await sweep();
  await until("fragile", "RolledBack", { revision: 3 });
  repository.commit(noteChart("fragile", "3"));
  await sweep();
  expect(await notes("fragile")).toEqual(everywhere("3"));
});

it("signs in with a Secret, and looks again when that changes", async () => {
  const host = await serveGit("s3cret-token");
  onTestFinished(() => Promise.all([host.close(), hub.discard("secrets/git")]));
  const repository = host.repository("private.git");
  repository.commit({ "note.yaml": configMap("private", { v: "1" }) });
  await put("private", [], { sources: [{ git: { url: repository.url, secretName: "git" } }] });
  await until("private", "SourceMissing");
  await hub.apply("secrets/git", secret("git", { token: "wrong" }));
  expect((await until("private", "SourceUnavailable")).message).toContain("refused access");
  await hub.apply("secrets/git", secret("git", { token: "s3cret-token\n" }));
  await until("private", "UpToDate");
  expect(stage.fleet.logs() + JSON.stringify(await stage.fleet.store.bundles("hashgate"))).not.toContain(
    "s3cret-token",
  );
});

it("is woken by a signed webhook, and by no other", async () => {
  const { fleet } = stage;
  fleet.runner.secrets.set(WEBHOOK_SECRET_ARN, "shared-secret");
  const repository = git.repository("hooked.git");
  repository.commit({ "note.yaml": configMap("hooked", { v: "1" }) });
  await stage.deliver("hooked", [], { sources: [{ git: { url: repository.url } }] });
  const github = (key: string) => {
    const body = JSON.stringify({ repository: { clone_url: repository.url } });
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", key).update(body).digest("hex")}` };
    return { headers, body: btoa(body), isBase64Encoded: true };
  };
  const gitlab = (token: string) => ({
    headers: { "x-gitlab-token": token },
    body: JSON.stringify({ project: { git_http_url: repository.url } }),
  });
  for (const [index, request] of [github, gitlab].entries()) {
    repository.commit({ "note.yaml": configMap("hooked", { v: `${index + 2}` }) });
    for (const key of ["guess", ""])
      expect(await fleet.invoke("webhook", request(key))).toMatchObject({ statusCode: 401 });
    await rest();
    expect(await notes("hooked")).toEqual(everywhere(`${index + 1}`));
    expect(await fleet.invoke("webhook", request("shared-secret"))).toMatchObject({ statusCode: 202 });
    await eventually(async () => expect(await notes("hooked")).toEqual(everywhere(`${index + 2}`)));
  }
});

it("hears ECR's pushes on the default bus, and nothing else of it", async () => {
  const tell = async (action: string) => {
    const since = stage.fleet.mark();
    const Detail = JSON.stringify({ "action-type": action, result: "SUCCESS", "repository-name": "addons" });
    await new EventBridgeClient().send(
      new PutEventsCommand({ Entries: [{ Source: "aws.ecr", DetailType: "ECR Image Action", Detail }] }),
    );
    await rest();
    return since
      .invocations("plan")
      .filter(({ payload }) => payload.includes("addons"))
      .map(({ outcome }) => outcome);
  };
  expect(await tell("DELETE")).toEqual([]);
  expect(await tell("PUSH")).toEqual([{ payload: '{"batchItemFailures":[]}' }]);
});

it.skipIf(!hasRegistry)("delivers an artifact and a chart from a registry, and follows their tags", async () => {
  const registry = await serveRegistry();
  onTestFinished(() => registry.close());
  await registry.pushFolder({ "apps/note.yaml": configMap("addon", { v: "1" }) }, "addons:stable");
  await registry.pushChart(await packaged(noteChart("stored", "1", "1.0.0+build.1")), "charts");
  const sources = [
    { oci: { url: `${registry.url}/addons`, tag: "stable", path: "apps" } },
    { chart: { url: `${registry.url}/charts`, name: "stored", version: "^1" } },
  ];
  await stage.deliver("registry", [], { sources });
  const digest = await registry.pushFolder({ "apps/note.yaml": configMap("addon", { v: "2" }) }, "addons:stable");
  await registry.pushChart(await packaged(noteChart("stored", "2", "1.1.0")), "charts");
  await sweep();
  expect([await notes("addon"), await notes("stored")]).toEqual([everywhere("2"), everywhere("2")]);
  expect((await stage.json(["history", "registry"])).data.revisions[0].sourceRef).toMatch(
    new RegExp(`^stable@${digest}, 1.1.0@sha256:`),
  );
});

it("gives a source to some spokes, deletes an object by a patch, and fills in defaults", async () => {
  const only = (env: string) => ({ spokeSelector: { matchLabels: { env } } });
  const inline = (...objects: object[]) => ({
    inline: objects.map((object) => JSON.stringify(object)).join("\n---\n"),
  });
  const spec = {
    sources: [
      inline(
        configMap("common", { v: "${hashgate:spoke.labels.tier:-basic} ${hashgate:spoke.kubernetesVersion}" }),
        configMap("debug", { v: "on" }),
      ),
      { ...inline(configMap("gold", { v: "gold" })), ...only("prod") },
    ],
    overrides: [{ ...only("prod"), patches: [{ target: { name: "debug" }, delete: true }] }],
    deletionPolicy: "Delete",
    revisionHistoryLimit: 1,
  };
  await stage.deliver("varied", [], spec);
  expect(await notes("common")).toEqual(everywhere("basic 1.34"));
  expect([await notes("gold"), await notes("debug")]).toEqual([
    [undefined, undefined, "gold"],
    ["on", "on", undefined],
  ]);

  await hub.remove("bundles/varied");
  await eventually(async () => expect(await stage.fleet.bucket.list("bundles/hashgate/varied/")).toEqual([]));
});
