import { afterAll, beforeAll, expect, it } from "vitest";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { eventually } from "../support/eventually.ts";
import { chartFiles, packaged, serveCharts, serveGit, under } from "../support/hosts.ts";
import { bundleFile } from "../support/memory/manifests.ts";
import { configMap, targetsOf, useStage } from "../support/stage.ts";

// One repository runs the fleet. The tests follow one another, as its commits do.

const stage = useStage({
  spokes: ["dev", "prod"].map((name) => ({ name, labels: { env: name } })),
  stack: { namespaces: { hashgate: { urls: LOOPBACK_URLS }, team: { urls: LOOPBACK_URLS } } },
  keepsBundles: true,
});
const { hub } = stage;
const cli = (...args: string[]) => stage.fleet.cli(args);
const values = (name: string) =>
  Promise.all(["dev", "prod"].map(async (spoke) => (await stage.spoke(spoke).get(`configmaps/${name}`))?.data.v));

const chart = (name: string, version: string) =>
  chartFiles(
    name,
    version,
    {
      "a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, data: {v: "{{ .Chart.Version }} {{ .Values.size }}"}}`,
    },
    { "values.yaml": "size: default" },
  );

const addon = (version: string) => ({
  "bundles/addon.yaml": bundleFile("addon", {
    sources: [
      { name: "ops", git: {}, valuesOnly: true },
      {
        chart: { url: charts.url, name: "addon", version },
        helm: { valuesFiles: [{ from: "ops", path: "envs/${hashgate:spoke.labels.env}/addon.yaml" }] },
      },
    ],
  }),
  "envs/dev/addon.yaml": `size: small-${version}`,
  "envs/prod/addon.yaml": `size: large-${version}`,
});
const wave = (name: string, approval: boolean) => ({ name, spokeSelector: { matchLabels: { env: name } }, approval });
const setOf = (spec: object, namespace = "hashgate") =>
  JSON.stringify({ ...bundleFile("platform", spec, { namespace }), kind: "BundleSet" });

let git: Awaited<ReturnType<typeof serveGit>>;
let charts: Awaited<ReturnType<typeof serveCharts>>;
let repository: ReturnType<typeof git.repository>;
beforeAll(async () => {
  [git, charts] = [await serveGit(), await serveCharts()];
  await charts.publish(await packaged(chart("addon", "1.0.0")), await packaged(chart("addon", "2.0.0")));
  repository = git.repository("ops.git");
});
afterAll(() => Promise.all([git.close(), charts.close()]));

async function poll() {
  await stage.fleet.tick("sweep");
  await stage.rest();
}

const head = () => repository.git("rev-parse", "HEAD");

it("runs charts, overlays and folders from one kubectl apply", async () => {
  repository.commit({
    ...addon("1.0.0"),
    ...under("apps/own-chart", chart("own-chart", "0.1.0")),
    "apps/overlay/kustomization.yaml": { resources: ["../../base"], namePrefix: "over-" },
    "base/kustomization.yaml": { resources: ["a.yaml"] },
    "base/a.yaml": configMap("base", { v: "1" }),
    "apps/plain/a.yaml": configMap("plain", { v: "${hashgate:spoke.name}" }),
    "apps/old/a.yaml": configMap("old", { v: "1" }),
  });
  const defaults = {
    spokeSelector: {},
    deletionPolicy: "Delete",
    rollout: { waves: [wave("dev", false), wave("prod", true)] },
  };
  await hub.kubectl(
    ["apply", "-f", "-"],
    setOf({ git: { url: repository.url, branch: "main", path: "bundles" }, folders: "apps/*", defaults }),
  );
  expect(await cli("status", "bundleset/platform", "--wait")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("bundleset/platform: Held (BundleNotReady)"),
  });

  const approved = await cli("approve", "--commit", head().slice(0, 7), "--wave", "prod");
  expect(approved.stdout.match(/^approved wave prod/gm)).toHaveLength(5);
  expect(await cli("status", "bundleset/platform", "--wait")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("5 of 5 Bundles are ready"),
  });
  expect(await Promise.all(["addon", "own-chart", "over-base", "plain"].map(values))).toEqual([
    ["1.0.0 small-1.0.0", "1.0.0 large-1.0.0"],
    ["0.1.0 default", "0.1.0 default"],
    ["1", "1"],
    ["dev", "prod"],
  ]);
  await hub.kubectl(["-n", "hashgate", "wait", "--for=condition=Ready", "bundleset/platform"]);
});

it("writes nothing anywhere for a commit to the README", async () => {
  await stage.rest();
  const mark = stage.fleet.mark();
  repository.commit({ "README.md": "new", "envs/dev/other.yaml": "new" });
  await poll();
  expect(await Promise.all(["hub", "dev", "prod"].map(mark.writes))).toEqual([[], [], []]);
  expect([mark.executions(), mark.invocations("render")]).toEqual([[], []]);
  expect((await stage.json(["status", "bundleset/platform"])).data.commit).toBe(head());
});

it("names the commit, its author and what changed, in the record and for a Bundle that is rolled back or stalled", async () => {
  const commit = (files: object, subject: string): string => {
    repository.commit(files);
    repository.git(
      "commit",
      "--quiet",
      "--amend",
      "--author",
      "Release Bot <bot@example.test>",
      "-m",
      `${subject}\n\nMore.`,
    );
    return `commit ${head().slice(0, 7)} by Release Bot: ${subject}`;
  };
  const sources = [{ inline: JSON.stringify(configMap("inline")) }];
  const made = commit(
    { "apps/plain/a.yaml": configMap("plain", { v: "2" }), "bundles/inline.yaml": bundleFile("inline", { sources }) },
    "Raise it",
  );
  await poll();
  for (const bundle of ["plain", "inline"]) expect((await cli("history", "--bundle", bundle)).stdout).toContain(made);

  await cli("rollback", "plain", "--wave", "dev", "--reason", "too high");
  await stage.rest();
  const { stdout } = await cli("status", "plain");
  expect(stdout).toMatch(
    /Rolled back from revision 2, made at \d{4}-.*Z.*Raise it\s+changed ConfigMap\S+plain\s+At \d{4}-.*\(too\s+high\)/s,
  );
  expect(stdout).toMatch(/\nNext: .*`hashgate diff plain --from 1 --to 2`\n$/s);

  const broke = commit({ "apps/plain/a.yaml": "kind: [" }, "Tidy up");
  await poll();
  expect((await cli("status", "plain")).stdout).toContain(broke);
  commit(
    { "apps/plain/a.yaml": configMap("plain", { v: "${hashgate:spoke.name}" }), "bundles/inline.yaml": null },
    "Undo",
  );
  await poll();
  await eventually(async () => expect(await hub.get("bundles/inline")).toBeUndefined());
});

it("shows what a merge then does, and makes one revision of a chart's version and its values", async () => {
  repository.git("checkout", "-q", "-b", "upgrade");
  repository.commit({ ...addon("2.0.0"), "apps/old": null, "apps/new/a.yaml": configMap("new", { v: "1" }) });
  // The branch falls behind, and must not be shown to undo this.
  repository.git("checkout", "-q", "main");
  repository.commit({ "base/a.yaml": configMap("base", { v: "2" }) });
  await poll();
  await cli("approve", "overlay");
  await stage.rest();

  const { code, data } = await stage.json(["diff", "--ref", "upgrade", "--server"]);
  expect({ code, ...data }).toMatchObject({ code: 1, changedSpokes: 2, unchangedSpokes: 0, problems: [] });
  expect(data.bundles.map(({ name, action, server }) => `${name} ${action} ${server.acceptedSpokes}`)).toEqual([
    "addon changed 2",
    "new created 2",
    "old deleted 2",
  ]);
  const comment = await stage.fleet.cli(["diff", "--ref", "upgrade", "-o", "markdown"], {
    env: environmentUnder(stage.fleet.runner, "hashgate-read-only"),
  });
  expect(comment.stdout).toMatch(
    /^\*\*2 spokes change, 0 do not\.\*\*.*wave dev.*\+ {2}v: 2.0.0 small-2.0.0.*wave prod/s,
  );

  repository.git("merge", "-q", "--no-edit", "upgrade");
  const checkedOut = repository.git("rev-parse", "HEAD");
  repository.git("checkout", "-q", "--detach");
  repository.git("branch", "-f", "main", `${checkedOut}^1`);
  const fromDisk = await stage.json(["diff", "--checkout", repository.folder]);
  expect(fromDisk.data).toEqual({ ...data, bundles: data.bundles.map(({ server: _server, ...bundle }) => bundle) });

  const mark = stage.fleet.mark();
  repository.git("checkout", "-q", "-B", "main");
  await poll();
  await cli("approve", "--commit", head(), "--wave", "prod");
  await stage.rest();
  const shown = data.bundles.flatMap(({ groups }) =>
    groups.flatMap(({ spokes, objects }) =>
      spokes.flatMap((spoke) =>
        objects.map(
          ({ id, action }) => `${spoke} ${action === "pruned" ? "delete" : "patch"} configmaps/${id.split("/").at(-1)}`,
        ),
      ),
    ),
  );
  const written = await Promise.all(
    ["dev", "prod"].map(async (spoke) => targetsOf(await mark.writes(spoke)).map((target) => `${spoke} ${target}`)),
  );
  expect(written.flat().sort()).toEqual(shown.sort());
  expect(await values("addon")).toEqual(["2.0.0 small-2.0.0", "2.0.0 large-2.0.0"]);
  expect((await hub.get("bundles/addon")).status.revision).toBe(2);
});

it("stalls a Bundle that the hub refuses, and refuses a push", async () => {
  repository.git("checkout", "-q", "-b", "typo");
  repository.commit({ "bundles/plain.yaml": bundleFile("plain", { prun: false }) });
  expect(await cli("diff", "--ref", "typo")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('bundles/plain.yaml: spec: Unrecognized key: "prun"'),
  });
  repository.git("checkout", "-q", "main");

  repository.commit({ "bundles/plain.yaml": bundleFile("plain", { health: { enabled: false, monitor: true } }) });
  await poll();
  await stage.until("plain", "InvalidSpec", {
    message: expect.stringMatching(/^bundles\/plain.yaml: .*the hub refuses it: spec.health: audits do not/),
  });
  const pushed = await stage.fleet.cli(["push", "new", "-f", "-"], { stdin: JSON.stringify(configMap("x")) });
  expect(pushed).toMatchObject({ code: 2, stderr: expect.stringContaining("Change apps/new in http") });
});

it("gives a team no DeliveryWindow", async () => {
  const own = git.repository("team.git");
  const window = {
    ...bundleFile("open", { type: "Allow", spokeSelector: {}, schedule: "* * * * *", duration: "1h" }),
    kind: "DeliveryWindow",
  };
  own.commit({
    "window.yaml": window,
    "app.yaml": bundleFile("app", { spokeSelector: {}, sources: [{ inline: JSON.stringify(configMap("x")) }] }),
  });
  await hub.kubectl(
    ["--as=someone", "--as-group=hashgate:team:editors", "apply", "-f", "-"],
    setOf({ git: { url: own.url } }, "team"),
  );
  await eventually(async () =>
    expect((await hub.get("team:bundlesets/platform")).status?.problems?.[0].message).toContain(
      "only the hub's administrators",
    ),
  );
  expect([(await hub.get("team:deliverywindows")).items.length, (await hub.get("team:bundles")).items.length]).toEqual([
    0, 1,
  ]);
});
