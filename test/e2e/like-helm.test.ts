import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { eventually } from "../support/eventually.ts";
import { folderOf, packaged, run, serveCharts } from "../support/hosts.ts";
import { held, job, useLiveSpoke } from "../support/live.ts";
import { chartWith, jobTemplate, templateOf } from "../support/small-charts.ts";
import { configMap, deployment, namespace, secret } from "../support/stage.ts";
import { allRows } from "../support/table.ts";

// What charts rely on beyond their templates' text. helm-twin.test.ts compares whole releases with real Helm.

const { stage, spoke, inNamespace, writesDuring } = useLiveSpoke();
const { hub, rest } = stage;

let repository: Awaited<ReturnType<typeof serveCharts>>;
beforeAll(async () => {
  repository = await serveCharts();
});
afterAll(() => repository.close());

/** A Bundle of these chart files, in a namespace of its name. */
async function released(name: string, files: object, spec: object = {}) {
  await repository.publish(await packaged({ ...files, "Chart.yaml": { apiVersion: "v2", name, version: "1.0.0" } }));
  return inNamespace(name, { sources: [{ chart: { url: repository.url, name } }], ...spec });
}

const crdOf = (kind: string, description = "a") =>
  JSON.stringify({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.toLowerCase()}s.${kind.toLowerCase()}.example.test` },
    spec: {
      ...{
        group: `${kind.toLowerCase()}.example.test`,
        scope: "Namespaced",
        names: { plural: `${kind.toLowerCase()}s`, kind },
      },
      versions: [
        { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object", description } } },
      ],
    },
  });
const serves = (api: string) => `.Capabilities.APIVersions.Has "${api}"`;
const withTag = (tag: string) => ({ helm: { values: { tag } } });

describe("a chart that is rendered for each spoke", () => {
  it("is quiet until an input changes, shows no value that it looked up or generated, and says what an upgrade replaces", async () => {
    const { fleet } = stage;
    await spoke.create("namespaces", namespace("quiet"));
    await spoke.create("quiet:secrets", secret("given", { v: "pl4nted" }));
    const shop = await released("quiet", chartWith(["kept", "renewed", "checksum", "existing", "release"]), {
      createNamespace: false,
    });
    await shop.deliver([]);
    const values = () =>
      Promise.all(
        ["secrets/kept", "secrets/renewed", "configmaps/checksum"].map(async (id) => (await shop.get(id)).data.v),
      );
    const installed = await values();
    expect((await shop.get("configmaps/existing")).data.v).toBe("pl4nted");
    await rest();

    const since = fleet.mark();
    await fleet.tick("sweep");
    await hub.patch("spokes/spoke-1", { metadata: { labels: { any: "label" } } });
    await rest();
    expect(await since.requestCounts()).toEqual([0]);
    await fleet.tick("audit");
    expect(await fleet.cli(["backfill", "quiet", "--wait"])).toMatchObject({ code: 0 });
    await rest();
    expect([await since.writeCounts(), since.invocations("render")]).toEqual([[0], []]);
    expect(await fleet.cli(["audit", "quiet"])).toMatchObject({ code: 0 });

    const { spec } = await hub.get("bundles/quiet");
    const stdin = JSON.stringify({ spec: { ...spec, ...withTag("2") } });
    const diff = await stage.fleet.cli(["diff", "quiet", "--bundle", "-"], { stdin });
    expect(diff.stdout.match(/^! \S+/gm)).toEqual([
      "! ConfigMap/quiet/app",
      "! ConfigMap/quiet/checksum",
      "! Secret/quiet/renewed",
    ]);
    expect(diff.stderr).toContain("is rendered for each spoke");
    const rendered = await Promise.all(
      [{}, { env: environmentUnder(fleet.runner, "viewer") }].map((who) =>
        fleet.cli(["render", "quiet", "--spoke", "spoke-1"], who),
      ),
    );
    for (const { stdout } of rendered) expect(stdout).toContain("v: true false 1");
    const shown = JSON.stringify([diff, rendered, await allRows(fleet), fleet.logs(), await hub.get("bundles")]);
    expect(["pl4nted", ...installed].filter((value) => shown.includes(value))).toEqual([]);

    await spoke.patch("quiet:secrets/given", { stringData: { v: "edited" } });
    expect(await fleet.cli(["backfill", "quiet", "--force", "--wait"])).toMatchObject({ code: 0 });
    expect((await shop.get("configmaps/existing")).data.v).toBe("edited");
    expect((await values())[0]).toBe(installed[0]);
  });

  it("fails with the chart's own words until what it looks for is there", async () => {
    const check =
      '{{ if not (lookup "v1" "Secret" .Release.Namespace "mine") }}{{ fail "make the Secret mine first" }}{{ end }}';
    await spoke.create("namespaces", namespace("needy"));
    const shop = await released("needy", chartWith([], { "check.yaml": check }), { createNamespace: false });
    await shop.put([]);
    expect((await shop.until("SpokesFailed")).message).toContain("make the Secret mine first");
    await spoke.create("needy:secrets", secret("mine", {}));
    await stage.fleet.cli(["backfill", "needy"]);
    await shop.until("UpToDate");
  });

  it.each([
    [
      "endless",
      '{{ range until 1000 }}{{ $_ := lookup "v1" "Secret" "default" (print "s" .) }}{{ end }}',
      "RenderFailed",
      "limit of 200 lookups",
    ],
    [
      "aimless",
      '{{ $_ := lookup "v1" "Secret" "default" (randAlpha 12 | lower) }}',
      "SpokesFailed",
      "limit of 8 renders",
    ],
  ])("is refused if its lookups are %s", async (name, template, reason, words) => {
    const shop = await released(name, chartWith([], { "loop.yaml": template }));
    await shop.put([]);
    expect((await shop.until(reason)).message).toContain(words);
  });

  it("is adopted from Helm with nothing but the marks, and its next change is an upgrade", async () => {
    const files = chartWith(["kept", "renewed", "checksum", "release", "migration", "seed"]);
    const { kubeconfigPath } = stage.fleet.cluster("spoke-1");
    const chart = folderOf({ ...files, "Chart.yaml": { apiVersion: "v2", name: "adopted", version: "1.0.0" } });
    await run("helm", [
      "install",
      "adopted",
      chart,
      "-n",
      "adopted",
      "--create-namespace",
      "--kubeconfig",
      kubeconfigPath,
    ]);
    const shop = await released("adopted", files, { createNamespace: false });
    const data = () =>
      shop.kubectl("get", "configmaps,secrets", "-l", "owner!=helm", "-o", "jsonpath={.items[*].data.v}");
    const installed = await data();
    const writes = await writesDuring(() => shop.deliver([]));
    expect([await data(), writes.filter((write) => write.includes("jobs"))]).toEqual([installed, []]);

    expect(await writesDuring(() => shop.deliver([], withTag("2")))).toContain("patch jobs/migrate");
    expect((await shop.get("configmaps/release")).data.v).toBe("false true 2");
  });

  it("warns of an ignored field that the chart makes from its values", async () => {
    const ignoreFields = ["salted", "renewed"].map((name) => ({ target: { name }, paths: ["/data/v"] }));
    const shop = await released("hiding", chartWith(["salted", "renewed"]), { ignoreFields });
    expect((await shop.deliver([])).warnings).toEqual([expect.stringContaining("spec.ignoreFields[0] keeps /data/v")]);
  });
});

describe("capabilities", () => {
  it("are what the spoke serves, with what a dependency has just brought and the chart's own crds/", async () => {
    const apis = ["policy/v1beta1", "monitor.example.test/v1", "route.example.test/v1/Route"];
    const seen = templateOf("ConfigMap", "seen", `print ${apis.map((api) => `(${serves(api)})`).join(" ")}`);
    const app = await released(
      "dependent",
      chartWith([], { "seen.yaml": seen }, { "crds/route.yaml": crdOf("Route") }),
      { dependsOn: ["operator"] },
    );
    await app.put([]);
    await app.until("DependencyNotReady");
    await inNamespace("operator").deliver(crdOf("Monitor"));
    await eventually(async () => expect((await app.get("configmaps/seen"))?.data.v).toBe("false true true"));
    expect(await stage.fleet.bucket.list("bundles/hashgate/dependent/own/")).toEqual([]);
  });

  it("leave out a kind that the chart brought itself", async () => {
    const unless = (template: string) => `{{ if not (${serves("oven.example.test/v1")}) }}\n${template}\n{{ end }}`;
    const shop = await released(
      "bringing",
      chartWith([], {
        "crd.yaml": unless(crdOf("Oven")),
        "controller.yaml": unless(JSON.stringify(configMap("controller"))),
      }),
    );
    await shop.deliver([]);
    await stage.fleet.tick("audit");
    await rest();
    expect(await shop.get("configmaps/controller")).toBeDefined();
  });
});

it("shares a CRD between two releases whose copies agree", async () => {
  const filesWith = (description: string) => chartWith([], {}, { "crds/gate.yaml": crdOf("Gate", description) });
  for (const name of ["east", "west"]) await (await released(name, filesWith("a"))).deliver([]);
  const other = await released("north", filesWith("b"));
  await other.put([]);
  expect((await other.until("SpokesFailed")).message).toContain("belongs to the Bundle east");
});

describe("hooks", () => {
  it("may have the name of an ordinary object, which is then there for them and stays", async () => {
    const account = (annotations: object) =>
      JSON.stringify({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "app", annotations } }, null, 1);
    const templates = {
      "early.yaml": account({
        "helm.sh/hook": "pre-install",
        "helm.sh/hook-weight": "-1",
        "helm.sh/hook-delete-policy": "hook-succeeded",
      }),
      "account.yaml": account({}),
      "check.yaml": jobTemplate("check", "helm.sh/hook: pre-install", "serviceAccountName: app"),
    };
    const shop = await released("twins", chartWith([], templates));
    expect(await writesDuring(() => shop.deliver([]))).toEqual([
      "patch namespaces/twins",
      "patch serviceaccounts/app",
      "patch jobs/check",
      "patch configmaps/app",
    ]);
  });

  it("of Helm's post-install may be what the pods wait for", async () => {
    const claim = {
      ...{
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata: { name: "gate", annotations: { "helm.sh/hook": "post-install" } },
      },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    const shop = inNamespace("needed");
    await shop.deliver([held(deployment("web")), claim]);
    expect((await shop.get("deployments/web")).status.readyReplicas).toBe(1);
  });

  it("with generateName run once for each change", async () => {
    const { metadata, ...smoke } = job("", "smoke:1", { "argocd.argoproj.io/hook": "PostSync" });
    const release = (v: string) => [
      configMap("app", { v }),
      { ...smoke, metadata: { annotations: metadata.annotations, generateName: "smoke-" } },
    ];
    const shop = inNamespace("generated");
    const runs = async (v: string) =>
      (await writesDuring(() => shop.deliver(release(v)))).filter((write) => write.startsWith("patch jobs/smoke-"));
    expect([await runs("1"), await runs("2")].map(({ length }) => length)).toEqual([1, 1]);
  });

  it("of a deletion hold it back if they fail, and do not run if another Bundle takes the objects", async () => {
    const release = (image: string) => [
      configMap("app"),
      job("drain", image, { "argocd.argoproj.io/hook": "PreDelete" }),
    ];
    const shop = inNamespace("leaving", { deletionPolicy: "Delete" });
    expect((await shop.deliver(release("app:broken"))).warnings).toBeUndefined();
    await hub.remove("bundles/leaving");
    await eventually(async () =>
      expect(JSON.stringify((await hub.get("bundles/leaving")).status)).toContain("deletionPolicy: Orphan"),
    );
    expect(await shop.get("configmaps/app")).toBeDefined();
    expect(await writesDuring(() => stage.fleet.cli(["backfill", "leaving"]).then(rest))).toEqual([
      "delete jobs/drain",
      "patch jobs/drain",
    ]);
    await hub.patch("bundles/leaving", { spec: { deletionPolicy: "Orphan" } });
    await eventually(async () => expect(await hub.get("bundles/leaving")).toBeUndefined());

    const spec = { defaultNamespace: "leaving", deletionPolicy: "Delete" };
    await stage.deliver("old-name", release("app:1"), spec);
    await stage.put("new-name", release("app:1"), spec);
    await stage.until("new-name", "SpokesFailed");
    const writes = await writesDuring(async () => {
      await hub.remove("bundles/old-name");
      await stage.until("new-name", "UpToDate");
    });
    expect(writes.filter((write) => /jobs|delete/.test(write))).toEqual([]);
  });
});

it("makes a failed Job anew that has Argo CD's Force and Replace", async () => {
  const early = (image: string) =>
    job("early", image, {
      "argocd.argoproj.io/sync-wave": "-1",
      "argocd.argoproj.io/sync-options": "Force=true,Replace=true",
    });
  const shop = inNamespace("replaced");
  await shop.put([early("app:broken"), configMap("late")]);
  await shop.until("SpokesFailed");
  await shop.deliver([early("app:2"), configMap("late")]);
  expect(await shop.get("configmaps/late")).toBeDefined();
});
