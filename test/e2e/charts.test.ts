import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { eventually } from "../support/eventually.ts";
import { CHARTS, chartFiles, folderOf, hasCharts, objectsIn, packaged, run, serveCharts } from "../support/hosts.ts";
import { configMap, secret, useStage } from "../support/stage.ts";

const SPOKES = [
  { name: "dev", values: { replicas: 1, extra: false } },
  { name: "staging", values: { replicas: 2, extra: true } },
  { name: "prod", values: { replicas: 3, extra: false } },
];
const stage = useStage({ isLive: true, spokes: SPOKES.map(({ name }) => ({ name, labels: { env: name } })) });
const { hub, until, put, rest } = stage;

let repository: Awaited<ReturnType<typeof serveCharts>>;
beforeAll(async () => {
  repository = await serveCharts();
  for (const { name, values } of SPOKES) await hub.patch(`spokes/${name}`, { spec: { values } });
});
afterAll(() => repository.close());

const fromRepository = (name: string, version = "*") => ({
  sources: [{ chart: { url: repository.url, name, version } }],
});
const onEach = (object: string, read) =>
  Promise.all(SPOKES.map(async ({ name }) => read(await stage.spoke(name).get(object))));

/** Asks the spoke whether applying what `helm template` gives would change anything, and whether it holds more. */
async function expectHelmsObjects(
  bundle: string,
  archive: string,
  valuesFor,
  generatedKeys: string[] = [],
  spokes = SPOKES,
) {
  for (const spoke of spokes) {
    const { kubectl } = stage.spoke(spoke.name);
    const values = join(folderOf({ "values.json": valuesFor(spoke) }), "values.json");
    const flags = [
      "--namespace",
      bundle,
      "--include-crds",
      "--no-hooks",
      "--kube-version",
      "v1.34.3",
      "--values",
      values,
    ];
    const wanted = objectsIn(await run("helm", ["template", bundle, archive, ...flags]));
    const { objects } = (await stage.json(["render", bundle, "--spoke", spoke.name])).data;
    const names = (list) => list.map(({ kind, metadata }) => `${kind}/${metadata.name}`).sort();
    const given = objects.map(({ manifest }) => manifest).filter(({ kind }) => kind !== "Namespace");
    const hooks = objectsIn(
      await run("helm", [
        "template",
        bundle,
        archive,
        "--skip-tests",
        ...flags.filter((flag) => flag !== "--no-hooks"),
      ]),
    );
    expect(names(given)).toEqual(names(hooks));

    const list = (items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
    const placed = wanted.map((object) => ({ ...object, metadata: { namespace: bundle, ...object.metadata } }));
    const live = JSON.parse(await kubectl(["get", "-f", "-", "-o", "json"], list(placed)));
    for (const [index, object] of wanted.entries()) {
      const isSkipped = (key, value) => value === null || generatedKeys.includes(key);
      expect(
        differences(object, (live.items ?? [live])[index], isSkipped),
        `${spoke.name} ${object.kind}/${object.metadata.name}`,
      ).toEqual([]);
    }
  }
}

/** Where the live object lacks what was written. A server drops empty values, and adds defaults. */
function differences(written, live, isSkipped, path = ""): string[] {
  if (written === "1000m" && live === "1") return [];
  if (typeof written !== "object") return written === live || (!written && live === undefined) ? [] : [path];
  return Object.entries(written).flatMap(([key, value]) =>
    isSkipped(key, value) ? [] : differences(value, live?.[key], isSkipped, `${path}/${key}`),
  );
}

describe.skipIf(!hasCharts)("real charts", () => {
  const inOwnNamespace = (name: string) => ({ defaultNamespace: name, createNamespace: true });
  const [PODINFO, BALANCER, PROMETHEUS] = [
    "podinfo-6.14.1",
    "aws-load-balancer-controller-3.5.0",
    "kube-prometheus-stack-88.5.3",
  ].map((name) => join(CHARTS, `${name}.tgz`));
  beforeAll(() => repository.publish(PODINFO, BALANCER, PROMETHEUS));
  const replicas = "${hashgate:spoke.values.replicas}";
  const extra = "${hashgate:spoke.values.extra}";

  it("give each spoke podinfo with its own values, and leave the test Pods out", async () => {
    const values = (count, hasRedis, name) => ({
      replicaCount: count,
      redis: { enabled: hasRedis },
      ui: { message: `from ${name}` },
    });
    const helm = { values: values(replicas, extra, "${hashgate:spoke.name}") };
    await put("podinfo", [], { ...fromRepository("podinfo", ">=6.0, <7"), ...inOwnNamespace("podinfo"), helm });
    expect((await until("podinfo", "UpToDate")).warnings).toEqual([expect.stringContaining("hooks are left out")]);
    await expectHelmsObjects("podinfo", PODINFO, (spoke) =>
      values(spoke.values.replicas, spoke.values.extra, spoke.name),
    );
    expect(await onEach("podinfo:deployments/podinfo-redis", Boolean)).toEqual([false, true, false]);
    expect((await stage.json(["history", "podinfo"])).data.revisions[0].sourceRef).toBe("podinfo 6.14.1");
  });

  it("fill a pushed chart's values before Helm runs", async () => {
    const source = join(CHARTS, "../cases/helm-structure");
    const [{ value: values }] = readDocuments(readFileSync(join(source, "values.yaml"), "utf8"), "values");
    const bundle = {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Bundle",
      spec: { ...inOwnNamespace("demo"), spokeSelector: {}, helm: { values } },
    };
    const pushed = await stage.fleet.cli(["push", "demo", "-f", join(source, "chart"), "--bundle", "-", "--wait"], {
      stdin: JSON.stringify(bundle),
    });
    expect(pushed, pushed.stderr).toMatchObject({ code: 0, stdout: "bundle/demo created (1 chart)\n" });
    await expectHelmsObjects("demo", join(source, "chart"), ({ name, values }) => ({ cluster: name, ...values }));
    expect(await onEach("demo:configmaps/demo-pdb", Boolean)).toEqual([false, true, true]);
  });

  // One spoke, since its CRDs keep an API server busy for a long time.
  it("give a spoke the Prometheus stack, with its subcharts, CRDs and hooks", { timeout: 400_000 }, async () => {
    const values = (count, hasAlerts, name) => ({
      alertmanager: { enabled: hasAlerts },
      prometheus: { prometheusSpec: { replicas: count, externalLabels: { cluster: name } } },
      // No pod is behind it here.
      prometheusOperator: { admissionWebhooks: { failurePolicy: "Ignore", timeoutSeconds: 1 } },
    });
    const helm = { values: values(replicas, extra, "${hashgate:spoke.name}") };
    // No operator runs here.
    const health = { checks: [{ target: { group: "monitoring.coreos.com" }, ready: "true" }] };
    const where = { ...inOwnNamespace("metrics"), spokeSelector: { matchLabels: { env: "staging" } } };
    const spec = { ...fromRepository("kube-prometheus-stack"), ...where, helm, health };
    await put("metrics", [], spec);
    await eventually(() => until("metrics", "UpToDate"), 150_000);
    await expectHelmsObjects(
      "metrics",
      PROMETHEUS,
      (spoke) => values(spoke.values.replicas, spoke.values.extra, spoke.name),
      ["admin-password", "checksum/secret"],
      SPOKES.filter(({ name }) => name === "staging"),
    );
    expect((await stage.spoke("staging").get("metrics:secrets/metrics-grafana")).data).toHaveProperty("admin-password");
  });

  it("give each spoke the load balancer controller, with a CA of its own", async () => {
    const values = (count, name) => ({
      clusterName: name,
      replicaCount: count,
      podDisruptionBudget: { maxUnavailable: 1 },
    });
    const helm = { values: values(replicas, "${hashgate:spoke.name}") };
    const spec = { ...fromRepository("aws-load-balancer-controller"), ...inOwnNamespace("balancer"), helm };
    // Its webhooks fail closed, and no pod is behind them here.
    const webhooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
    onTestFinished(() =>
      Promise.all(SPOKES.map(({ name }) => stage.spoke(name).kubectl(["delete", webhooks, "--all"]))),
    );
    await put("balancer", [], spec);
    await until("balancer", "UpToDate");
    const generated = ["ca.crt", "tls.crt", "tls.key", "caBundle"];
    await expectHelmsObjects("balancer", BALANCER, (spoke) => values(spoke.values.replicas, spoke.name), generated);
    const own = await onEach("balancer:secrets/aws-load-balancer-tls", ({ data }) => data["ca.crt"]);
    const trusted = await onEach("validatingwebhookconfigurations/aws-load-balancer-webhook", ({ webhooks }) => [
      ...new Set(webhooks.map(({ clientConfig }) => clientConfig.caBundle)),
    ]);
    expect(trusted).toEqual(own.map((ca) => [ca]));
    expect(new Set(own).size).toBe(3);
  });
});

describe("generated fields that ignoreFields names", () => {
  const template = (version: number) => `
{{- $ca := genCA "vault" 365 }}{{ $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data:
  password: {{ $password | b64enc }}
  ca.crt: {{ $ca.Cert | b64enc }}
  version: {{ "${version}" | b64enc }}
{{- if gt ${version} 1 }}
  url: {{ printf "postgres://app:%s@db" $password | b64enc }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}}
webhooks:
  - name: vault.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: vault}, caBundle: {{ $ca.Cert | b64enc }}}
{{- end }}
`;
  beforeAll(async () => {
    for (const n of [1, 2])
      await repository.publish(await packaged(chartFiles("vault", `${n}.0.0`, { "all.yaml": template(n) })));
  });
  const held = (name: string, key: string) => onEach(`secrets/${name}`, (live) => atob(live.data[key]));

  it("are each spoke's own for good", async () => {
    const first = [{ target: { kind: "Secret", name: "vault" }, paths: ["/data/password", "/data/ca.crt"] }];
    await put("vault", [], { ...fromRepository("vault", "1.x"), ignoreFields: first });
    await until("vault", "UpToDate");
    const [passwords, authorities] = [await held("vault", "password"), await held("vault", "ca.crt")];
    expect(new Set(passwords).size).toBe(3);

    const second = [
      { target: { kind: "Secret" }, paths: ["/data/url"] },
      { target: { kind: "ValidatingWebhookConfiguration" }, paths: ["/webhooks/*/clientConfig/caBundle"] },
    ];
    await put("vault", [], { ...fromRepository("vault", "2.x"), ignoreFields: [...first, ...second] });
    await until("vault", "UpToDate", { revision: 2 });
    expect(await held("vault", "version")).toEqual(["2", "2", "2"]);
    expect(await held("vault", "password")).toEqual(passwords);
    expect(
      await onEach("validatingwebhookconfigurations/vault", ({ webhooks }) => atob(webhooks[0].clientConfig.caBundle)),
    ).toEqual(authorities);
    expect(await held("vault", "url")).toEqual(passwords.map((password) => `postgres://app:${password}@db`));

    await stage.spoke("dev").remove("secrets/vault");
    await stage.fleet.cli(["backfill", "vault", "--force"]);
    await eventually(async () => expect(await held("vault", "password")).toEqual(passwords));
    const { stdout } = await stage.fleet.cli(["render", "vault", "--spoke", "dev"]);
    expect(stdout).toContain("caBundle: '***'");
    expect(await stage.fleet.cli(["audit", "vault"])).toMatchObject({ code: 0 });
  });

  it("keep the values of objects that are adopted", async () => {
    const data = { password: "from-helm-install", "ca.crt": "the old authority" };
    await stage.spoke("prod").create("secrets", secret("legacy", data));
    const ignoreFields = [
      { target: { kind: "Secret" }, paths: ["/data/password", "/data/ca.crt", "/data/url"] },
      { target: { kind: "ValidatingWebhookConfiguration" }, paths: ["/webhooks/*/clientConfig/caBundle"] },
    ];
    await put("legacy", [], { ...fromRepository("vault", "2.x"), ignoreFields, adopt: "Always" });
    await until("legacy", "UpToDate");
    expect((await held("legacy", "url"))[2]).toBe("postgres://app:from-helm-install@db");
    const { webhooks } = await stage.spoke("prod").get("validatingwebhookconfigurations/legacy");
    expect(atob(webhooks[0].clientConfig.caBundle)).toBe("the old authority");
  });
});

it("keeps a secret value secret through b64enc, in what is shown and in errors, and rotates it", async () => {
  const PLANTED = "pl4nted-in-values";
  const templates = {
    "made.yaml":
      "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {token: {{ .Values.token | b64enc }} }}",
    "open.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: open}, data: {note: visible}}",
    "fail.yaml": "# a check\n{{ if .Values.fails }}{{ fail .Values.token }}{{ end }}",
  };
  await repository.publish(await packaged(chartFiles("token", "1.0.0", templates)));
  onTestFinished(() => hub.discard("secrets/token"));
  await hub.apply("secrets/token", secret("token", { token: PLANTED }));
  const spec = (fails: boolean) => ({
    ...fromRepository("token"),
    valuesFrom: [{ secret: { name: "token" }, follow: true }],
    helm: { values: { token: "${hashgate:values.token}", fails } },
  });
  await put("token", [], spec(false));
  await until("token", "UpToDate");
  expect(await onEach("configmaps/made", ({ data }) => atob(data.token))).toEqual([PLANTED, PLANTED, PLANTED]);
  const { stdout } = await stage.fleet.cli(["render", "token", "--spoke", "dev"]);
  expect(stdout).toContain("note: visible");

  await put("token", [], spec(true));
  const { message } = await until("token", "RenderFailed");
  expect(message).toContain("token/templates/fail.yaml:2");
  for (const text of [stdout, message, stage.fleet.logs()])
    expect(text).not.toMatch(new RegExp(`${PLANTED}|${btoa(PLANTED)}`));

  const since = stage.fleet.mark();
  await hub.apply("secrets/token", secret("token", { token: "rotated-value" }));
  await eventually(async () =>
    expect(await onEach("configmaps/made", ({ data }) => atob(data.token))).toEqual(SPOKES.map(() => "rotated-value")),
  );
  expect(since.invocations("fetch")).toEqual([]);
});

it("passes each spoke's version and APIs, and follows them at the next audit", async () => {
  const text = `{apiVersion: v1, kind: ConfigMap, metadata: {name: able}, data: {version: "{{ .Capabilities.KubeVersion.Version }}",
    blobs: "{{ .Capabilities.APIVersions.Has "lab.example.test/v1/Blob" }}", given: "{{ .Values.given }}"}}`;
  await repository.publish(await packaged(chartFiles("able", "1.0.0", { "able.yaml": text })));
  await put("able", [], {
    ...fromRepository("able"),
    helm: { values: { given: "${hashgate:spoke.kubernetesVersion} ${hashgate:values.size:-2}" } },
  });
  await until("able", "UpToDate");
  expect((await stage.spoke("dev").get("configmaps/able")).data).toEqual({
    version: "v1.34.3",
    blobs: "false",
    given: "1.34 2",
  });
  const { kubectl } = stage.spoke("prod");
  await kubectl(["apply", "-f", join(import.meta.dirname, "../cases/blob-crd.yaml")]);
  await eventually(async () => expect(await kubectl(["api-resources"])).toContain("Blob"));
  await stage.fleet.tick("audit");
  await rest();
  expect(await onEach("configmaps/able", ({ data }) => data.blobs)).toEqual(["false", "false", "true"]);
  await until("able", "UpToDate", { revision: 1 });
});

it("keeps an object that was left for a chart while that chart fails to render", async () => {
  const templates = {
    "estate.yaml": JSON.stringify(configMap("estate")),
    "fail.yaml": '{{ if .Values.fails }}{{ fail "refused" }}{{ end }}',
  };
  await repository.publish(await packaged(chartFiles("heir", "1.0.0", templates)));
  const dev = { spokeSelector: { matchLabels: { env: "dev" } } };
  const target = { kind: "bundle", name: "heir" };
  const estate = async () => (await stage.spoke("dev").get("configmaps/estate")).metadata;
  const setFails = async (fails: true | null) => {
    await hub.patch("spokes/dev", { spec: { values: { fails } } });
    await rest();
  };
  await stage.deliver("leaver", [configMap("leaver"), configMap("estate")], dev);
  const { uid } = await estate();
  const helm = { values: { fails: "${hashgate:spoke.values.fails:-}" } };
  await put("heir", [], { ...fromRepository("heir"), ...dev, helm });
  await until("heir", "SpokesFailed");
  await stage.control("pause", { target });
  await stage.deliver("leaver", [configMap("leaver")], dev);

  await setFails(true);
  expect((await estate()).uid).toBe(uid);
  await setFails(null);
  await stage.control("resume", { target });
  await until("heir", "UpToDate");
  expect(await estate()).toMatchObject({ uid, annotations: { "hashgate.dev/bundle": "hashgate/heir" } });
});

it("fails alone the spoke whose values the chart refuses, and previews charts that are not pushed", async () => {
  const text = (note: string) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: strict}, data: {note: ${note}}}`;
  const schema = { "values.schema.json": { properties: { replicas: { maximum: 2 } } } };
  const chart = (version: string, note: string) => chartFiles("strict", version, { "note.yaml": text(note) }, schema);
  await repository.publish(await packaged(chart("1.0.0", "one")), await packaged(chart("2.0.0", "two")));
  const spec = (version: string) => ({
    ...fromRepository("strict", version),
    helm: { values: { replicas: "${hashgate:spoke.values.replicas}" } },
  });
  await put("strict", [], spec("1.0.0"));
  const { failures } = await until("strict", "SpokesFailed", { spokes: { ready: 2, failed: 1 } });
  expect(failures).toEqual([{ spoke: "prod", reason: "RenderFailed", message: expect.stringContaining("/replicas") }]);

  const diff = (spec: object, ...args: string[]) =>
    stage.fleet.cli(["diff", "strict", "--bundle", "-", ...args], {
      as: "readOnly",
      stdin: JSON.stringify({ apiVersion: "hashgate.dev/v1alpha1", kind: "Bundle", spec }),
    });
  expect(await diff(spec("2.0.0"))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/-\s+note: one\n\+\s+note: two/),
  });
  const local = { helm: spec("").helm };
  expect((await diff(local, "-f", folderOf(chart("3.0.0", "three")))).stdout).toMatch(/\+\s+note: three/);
  expect((await diff(local, "-f", folderOf(chart("3.0.0", "{{ nope }}")))).stdout).toContain(
    "strict/templates/note.yaml:1",
  );
});
