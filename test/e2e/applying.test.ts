import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import {
  blob,
  caseFile,
  configMap,
  deployment,
  namespace,
  selfRemovingJob,
  targetsOf,
  useStage,
} from "../support/stage.ts";

const stage = useStage({ spokes: 1, stack: { namespaces: { hashgate: {}, team: {} } } });
const { hub, until, deliver, put, rest } = stage;
const spoke = stage.spoke(1);

const annotated = (object: object, annotations: object) => ({
  ...object,
  metadata: { ...object.metadata, annotations },
});

async function writesOfSecondPass(name: string, text: Buffer) {
  await rest();
  const since = stage.fleet.mark();
  await deliver(name, `${text}\n---\n${JSON.stringify(configMap(`${name}-extra`))}`);
  return targetsOf(await since.writes("spoke-1"));
}

beforeAll(() => spoke.kubectl(["apply", "-f", "-"], String(caseFile("blob-crd.yaml"))));

describe("what arrives", () => {
  it("is read as kubectl reads it", async () => {
    const files = ["octal", "yes-no", "duplicate-keys", "list-kind", "js-dropped-fields"].map((name) =>
      caseFile(`${name}/1.yaml`),
    );
    const big =
      '{"apiVersion":"lab.example.test/v1","kind":"Blob","metadata":{"name":"big"},"spec":{"n":9223372036854775807,"s":"\\u0085\\u007f😀"}}';
    const { warnings } = await deliver("reading", [...files, big].join("\n---\n"));
    const { volumes } = (await spoke.get("deployments/mole")).spec.template.spec;
    expect(volumes.map(({ secret }) => secret.defaultMode)).toEqual([420, 256]);
    expect((await spoke.get("blobs/crow")).spec).toEqual({ quoted: "yes", bare: true, op: "=", day: "2031-05-06" });
    expect((await spoke.get("blobs/big")).spec).toEqual({ n: 9223372036854775807n, s: "\u0085\u007f😀" });
    expect((await spoke.get("configmaps/lark")).metadata.labels.tier).toBe("second");
    expect(warnings.join()).toMatch(/inline:28: this key repeats/);
    expect([await spoke.get("configmaps/pike"), await spoke.get("configmaps/carp")]).not.toContain(undefined);
    expect((await spoke.get("networkpolicies/gate")).spec.ingress[0].from).toHaveLength(1);
    expect((await spoke.get("limitranges/fence")).spec.limits[0].default).toEqual({ cpu: "300m" });
    const { schema } = (await spoke.get("customresourcedefinitions/pens.farm.example.test")).spec.versions[0];
    expect(schema.openAPIV3Schema["x-kubernetes-preserve-unknown-fields"]).toBe(true);
  });

  it("is both objects of a UTF-16 file", async () => {
    const binaryData = { "1.yaml": caseFile("utf16/1.yaml").toString("base64") };
    await hub.create("configmaps", { metadata: { name: "utf16" }, binaryData });
    const since = stage.fleet.mark();
    await deliver("utf16", [], { sources: [{ configMap: { name: "utf16" } }] });
    expect(await since.writeCounts()).toEqual([2]);
  });

  it.each(["quantities", "empty-values", "exported-job"])("is accepted, and not sent again: %s", async (name) => {
    await deliver(name, caseFile(`${name}/1.yaml`));
    expect(await writesOfSecondPass(name, caseFile(`${name}/1.yaml`))).toEqual([`patch configmaps/${name}-extra`]);
  });

  it("loses a key that left stringData, and a Secret carries no hash", async () => {
    await deliver("stringdata", caseFile("stringdata/1.yaml"));
    await deliver("stringdata", caseFile("stringdata/2.yaml"));
    const { data, metadata } = await spoke.get("secrets/heron");
    expect(data).toEqual({ keep: btoa("one") });
    expect(metadata.annotations).toEqual({ "hashgate.dev/bundle": "hashgate/stringdata", "hashgate.dev/version": "2" });
    expect(await writesOfSecondPass("stringdata", caseFile("stringdata/2.yaml"))).toEqual([
      "patch configmaps/stringdata-extra",
    ]);
  });

  it("leaves aggregated rules and an injected CA to their controllers", async () => {
    await deliver("filled", `${caseFile("aggregated-role/1.yaml")}\n---\n${caseFile("cabundle/1.yaml")}`);
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    await spoke.patch("clusterroles/finch", { rules }, "clusterrole-aggregation-controller");
    await spoke.patch("validatingwebhookconfigurations/lynx", [
      { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: btoa("ca") },
    ]);
    const since = stage.fleet.mark();
    await stage.fleet.invoke("backfill", { force: true });
    await rest();
    expect(await since.writeCounts()).toEqual([2]);
    expect((await spoke.get("clusterroles/finch")).rules).toEqual(rules);
    expect((await spoke.get("validatingwebhookconfigurations/lynx")).webhooks[0].clientConfig.caBundle).toBe(
      btoa("ca"),
    );
  });

  it("is a CRD and its resource in one run", async () => {
    const since = stage.fleet.mark();
    await deliver("farm", caseFile("crd-and-cr/1.yaml"));
    expect(await spoke.get("silos/north")).toBeDefined();
    expect(since.invocations("deliver")).toHaveLength(1);
  });
});

describe("a bad object", () => {
  it("is named, and blocks only pruning and what needs it", async () => {
    await deliver("mixed", [configMap("old")]);
    const user = deployment("user", undefined, {}, { envFrom: [{ configMapRef: { name: "bad" } }] });
    await put("mixed", [configMap("bad", { k: true }), user, deployment("bystander")]);
    const { failures } = await until("mixed", "SpokesFailed");
    expect(failures).toMatchObject([
      { reason: "Rejected", message: expect.stringMatching(/^ConfigMap\/default\/bad .*\.data\.k: expected string/) },
    ]);
    expect(await spoke.get("deployments/bystander")).toBeDefined();
    expect(await spoke.get("deployments/user")).toBeUndefined();
    expect(await spoke.get("configmaps/old")).toBeDefined();
    await stage.fleet.idle();

    await deliver("mixed", [configMap("bad"), user]);
    expect([await spoke.get("configmaps/old"), await spoke.get("deployments/bystander")]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it("is recreated only with the annotation, and only when immutability is the sole cause", async () => {
    const step = (number: number, isAnnotated: boolean) =>
      String(caseFile(`invalid-vs-immutable/${number}.yaml`)).replace(
        "{name: seal}",
        isAnnotated ? "{name: seal, annotations: {hashgate.dev/on-immutable-change: recreate}}" : "{name: seal}",
      );
    const uid = async () => (await spoke.get("jobs/seal")).metadata.uid;
    await deliver("seal", step(1, false));
    const first = await uid();
    await put("seal", step(2, false));
    expect((await until("seal", "SpokesFailed")).failures).toMatchObject([
      { reason: "Immutable", message: expect.stringContaining("on-immutable-change") },
    ]);
    await put("seal", step(3, true));
    expect((await until("seal", "SpokesFailed")).failures).toMatchObject([{ reason: "Rejected" }]);
    expect(await uid()).toBe(first);
    await deliver("seal", step(2, true));
    expect(await uid()).not.toBe(first);
  });
});

it("does not run a Job that removed itself again until its manifest changes", async () => {
  const job = (image: string) => selfRemovingJob("once", image);
  await deliver("once", [job("a"), configMap("once", { v: "1" })]);
  await spoke.remove("jobs/once");
  await deliver("once", [job("a"), configMap("once", { v: "2" })]);
  await stage.fleet.invoke("backfill", { force: true });
  await rest();
  expect(await spoke.get("jobs/once")).toBeUndefined();
  await deliver("once", [job("b"), configMap("once", { v: "2" })]);
  expect(await spoke.get("jobs/once")).toBeDefined();

  await hub.patch("spokes/spoke-1", { spec: { values: { step: "1" } } });
  await rest();
  await deliver("once", [{ ...job("b"), metadata: { name: "step-${hashgate:spoke.values.step}" } }]);
  await hub.patch("spokes/spoke-1", { spec: { values: { step: "2" } } });
  await eventually(async () => expect(await spoke.get("jobs/step-2")).toBeDefined());
});

describe("replicas that leave the manifest", () => {
  it("drop to one, with a warning", async () => {
    await deliver("stoat", caseFile("replicas/1.yaml"));
    expect((await deliver("stoat", caseFile("replicas/2.yaml"))).warnings.join()).toContain("drops to 1");
    expect((await spoke.get("deployments/stoat")).spec.replicas).toBe(1);
  });

  it("stay if they are now ignored", async () => {
    const step = (number: number) => String(caseFile(`replicas/${number}.yaml`)).replaceAll("stoat", "ermine");
    await deliver("ermine", step(1));
    const ignoreFields = [{ target: { kind: "Deployment" }, paths: ["/spec/replicas"] }];
    expect((await deliver("ermine", step(2), { ignoreFields })).warnings).toBeUndefined();
    expect((await spoke.get("deployments/ermine")).spec.replicas).toBe(4);
  });
});

describe("an object that exists already", () => {
  it("is adopted if identical, refused if not, and overwritten on request", async () => {
    await spoke.create("configmaps", configMap("same"));
    await spoke.kubectl(["apply", "-f", "-"], JSON.stringify(configMap("other", { k: "theirs", extra: "1" })));
    const objects = [configMap("same"), configMap("other")];
    await put("adopter", objects, { adopt: "Never" });
    await until("adopter", "SpokesFailed");
    expect((await spoke.get("configmaps/same")).metadata.labels).toBeUndefined();

    await put("adopter", objects);
    expect((await until("adopter", "SpokesFailed")).message).toMatch(/other .*differs in \/data\/k\./);
    expect((await spoke.get("configmaps/same")).metadata.labels).toHaveProperty(["hashgate.dev/owner"]);
    expect((await spoke.get("configmaps/other")).data.k).toBe("theirs");

    await deliver("adopter", objects, { adopt: "Always" });
    expect((await spoke.get("configmaps/other")).data).toEqual({ k: "v" });
  });

  it("is never pruned if it was never adopted", async () => {
    await spoke.create("configmaps", configMap("theirs", { k: "theirs" }));
    await put("shy", [configMap("theirs")]);
    await until("shy", "SpokesFailed");
    await deliver("shy", [configMap("shy")]);
    expect(await spoke.get("configmaps/theirs")).toBeDefined();
  });
});

describe("two Bundles", () => {
  it("report a conflict, which ends by itself when one lets go", async () => {
    await deliver("first", [configMap("prize", { by: "first" }), configMap("first")]);
    const { uid } = (await spoke.get("configmaps/prize")).metadata;
    await put("second", [configMap("prize", { by: "second" })]);
    expect((await until("second", "SpokesFailed")).failures).toMatchObject([
      { reason: "Conflict", message: expect.stringContaining("Bundle first") },
    ]);
    expect((await spoke.get("configmaps/prize")).data.by).toBe("first");
    await deliver("first", [configMap("first")]);
    await until("second", "UpToDate");
    expect(await spoke.get("configmaps/prize")).toMatchObject({ metadata: { uid }, data: { by: "second" } });
  });

  it.each(["a", "b"])("pass an object on with its uid when %s is reconciled first", async (first) => {
    const text = (file: string) => String(caseFile(`moved/${file}.yaml`)).replace(/toad|frog/g, `$&-${first}`);
    await deliver("a", text("1-bundle-a"));
    const { uid } = (await spoke.get(`configmaps/toad-${first}`)).metadata;
    await stage.fleet.forwarder.stop();
    await put("a", text("2-bundle-a"));
    await put("b", text("2-bundle-b"));
    await stage.fleet.invoke("backfill", { bundle: first });
    await rest();
    await stage.fleet.forwarder.start();
    await Promise.all([until("a", "UpToDate"), until("b", "UpToDate")]);
    const { metadata } = await spoke.get(`configmaps/toad-${first}`);
    expect(metadata).toMatchObject({ uid, annotations: { "hashgate.dev/bundle": "hashgate/b" } });
  });

  it("share a Namespace, each with its labels", async () => {
    await deliver("left", [namespace("common", { labels: { left: "1" } })]);
    await deliver("right", [namespace("common", { labels: { right: "1" } })]);
    await deliver("left", [namespace("common", { labels: { left: "2" } })]);
    expect((await spoke.get("namespaces/common")).metadata.labels).toMatchObject({ left: "2", right: "1" });
    await deliver("right", [configMap("right")]);
    expect((await spoke.get("namespaces/common")).metadata.labels).not.toHaveProperty("right");
  });

  it("leave a Namespace that the other uses, even with the opt-in", async () => {
    const text = String(caseFile("shared-namespace/1-bundle-a.yaml"));
    await deliver("a", text.replace("meadow", 'meadow, annotations: {hashgate.dev/prune: "true"}'), {
      deletionPolicy: "Delete",
    });
    await deliver("b", caseFile("shared-namespace/2-bundle-b.yaml"));
    await hub.remove("bundles/a");
    await eventually(async () => expect(await hub.get("bundles/a")).toBeUndefined());
    expect((await spoke.get("namespaces/meadow")).status.phase).toBe("Active");
    expect(await spoke.get("meadow:configmaps/hare")).toBeDefined();
  });
});

describe("pruning", () => {
  it("keeps and reports a CRD until it is opted in", async () => {
    const crd = "customresourcedefinitions/barns.farm.example.test";
    await deliver("barn", caseFile("crd-pruned/1.yaml"));
    expect((await deliver("barn", caseFile("crd-pruned/2.yaml"))).warnings.join()).toMatch(/barns.* is kept/);
    await spoke.patch(crd, { metadata: { annotations: { "hashgate.dev/prune": "true" } } });
    expect((await deliver("barn", [configMap("owl", { k: "2" })])).warnings).toBeUndefined();
    await eventually(async () => expect(await spoke.get(crd)).toBeUndefined());
  });

  it("spares what is annotated or no longer ours, and catches up when it is turned back on", async () => {
    const spared = annotated(configMap("spared"), { "hashgate.dev/prune": "false" });
    await deliver("sparing", [spared, configMap("taken"), configMap("later"), configMap("stays")]);
    await spoke.patch("configmaps/taken", { metadata: { labels: { "hashgate.dev/owner": null } } });
    await deliver("sparing", [configMap("stays")], { prune: false });
    expect(await spoke.get("configmaps/later")).toBeDefined();
    const since = stage.fleet.mark();
    await deliver("sparing", [configMap("stays")]);
    expect(targetsOf(await since.writes("spoke-1"))).toEqual(["delete configmaps/later"]);
  });

  it("finds an object whose version is no longer served", async () => {
    await deliver("aging", [{ ...blob("aging", {}), apiVersion: "lab.example.test/v1beta1" }, configMap("aging")]);
    await spoke.patch("customresourcedefinitions/blobs.lab.example.test", [
      { op: "replace", path: "/spec/versions/1/served", value: false },
    ]);
    await eventually(async () =>
      expect(await spoke.kubectl(["api-versions"])).not.toContain("lab.example.test/v1beta1"),
    );
    await deliver("aging", [configMap("aging")]);
    expect(await spoke.get("blobs/aging")).toBeUndefined();
  });

  it("takes an empty render for a mistake unless it is allowed", async () => {
    await deliver("newt", caseFile("empty-render/1.yaml"));
    await put("newt", caseFile("empty-render/2.yaml"));
    await until("newt", "EmptySources");
    expect(await spoke.get("configmaps/newt")).toBeDefined();
    await deliver("newt", caseFile("empty-render/2.yaml"), { allowEmpty: true });
    expect(await spoke.get("configmaps/newt")).toBeUndefined();
  });
});

describe("a cluster that two hub namespaces register", () => {
  const OPT_IN = { annotations: { "hashgate.dev/prune": "true" } };
  const crd = (annotations: object) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "peas.pea.example.test", annotations },
    spec: {
      group: "pea.example.test",
      scope: "Namespaced",
      names: { kind: "Pea", plural: "peas" },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });
  const putTheirs = (objects: object[]) =>
    hub.apply("team:bundles/theirs", {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Bundle",
      metadata: { name: "theirs" },
      spec: { sources: [{ inline: objects.map((each) => JSON.stringify(each)).join("\n---\n") }], spokeSelector: {} },
    });
  const untilTheirs = (reason: string) =>
    eventually(async () => expect((await hub.get("team:bundles/theirs")).status.conditions[0].reason).toBe(reason));

  beforeAll(async () => {
    const { spec } = await hub.get("spokes/spoke-1");
    const { data } = await hub.get(`secrets/${spec.kubeconfig.secretName}`);
    await hub.create("team:secrets", { metadata: { name: spec.kubeconfig.secretName }, data });
    await hub.create("team:spokes", {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Spoke",
      metadata: { name: "ours" },
      spec,
    });
    await rest();
  });

  it("keeps a Namespace and a CRD that the other's Bundle uses", async () => {
    await deliver("base", [namespace("shared", OPT_IN), crd(OPT_IN.annotations), configMap("base")]);
    await putTheirs([
      configMap("lodger", {}, { namespace: "shared" }),
      { apiVersion: "pea.example.test/v1", kind: "Pea", metadata: { name: "lodger" } },
    ]);
    await untilTheirs("UpToDate");

    const since = stage.fleet.mark();
    const { warnings } = await deliver("base", [configMap("base")]);
    expect(targetsOf(await since.writes("spoke-1"))).toEqual([]);
    expect(warnings.join()).toMatch(/peas\.pea\.example\.test left the sources and is kept.*Namespace\/shared left/);
  });

  it("passes an object from one to the other with its uid", async () => {
    await deliver("giver", [configMap("given"), configMap("giver")]);
    const { uid } = (await spoke.get("configmaps/given")).metadata;
    await putTheirs([configMap("given")]);
    await untilTheirs("SpokesFailed");
    await deliver("giver", [configMap("giver")]);
    await stage.fleet.tick("sweep");
    await untilTheirs("UpToDate");
    expect((await spoke.get("configmaps/given")).metadata).toMatchObject({
      uid,
      annotations: { "hashgate.dev/bundle": "team/theirs" },
    });
    await hub.discard("team:bundles/theirs");
  });
});

it("keeps no copy of a kubeconfig after two plans at once and a deletion, nor after a planner's death", async () => {
  const { fleet } = stage;
  const credentialKeys = () => fleet.bucket.list("credentials/hashgate/brief/");
  const { spec } = await hub.get("spokes/spoke-1");
  await fleet.forwarder.stop();
  const selector = { apiVersion: "hashgate.dev/v1alpha1", kind: "Spoke", metadata: { name: "brief" }, spec };
  await hub.create("spokes", selector);
  await Promise.all([1, 2, 3].map(() => fleet.invoke("backfill", { namespace: "hashgate", spoke: "brief" })));
  expect(await credentialKeys()).toHaveLength(1);
  await hub.remove("spokes/brief");
  await fleet.forwarder.start();
  await fleet.tick("sweep");
  expect(await credentialKeys()).toEqual([]);

  const [abandoned, fresh] = [0, Date.now()].map((ms) => `credentials/hashgate/brief/${ms}-abc`);
  for (const key of [abandoned, fresh]) await fleet.bucket.put(key, Buffer.from("x"));
  await fleet.tick("audit");
  await rest();
  expect(await credentialKeys()).toEqual([fresh]);
  await deliver("still-reachable", [configMap("still-reachable")]);
});

describe("leaving", () => {
  it("says in the status and in diff that Delete deletes nothing while prune is off", async () => {
    const { warnings } = await deliver("unpruned", [configMap("unpruned")], { deletionPolicy: "Delete", prune: false });
    expect(warnings).toEqual(["deletionPolicy: Delete deletes nothing while spec.prune is false"]);
    const { apiVersion, kind, spec } = await hub.get("bundles/unpruned");
    const narrowed = { ...spec, spokeSelector: { matchLabels: { ring: "prod" } } };
    const file = join(stage.fleet.dir, "narrowed.json");
    writeFileSync(file, JSON.stringify({ apiVersion, kind, metadata: { name: "unpruned" }, spec: narrowed }));
    const { stdout, stderr } = await stage.fleet.cli(["diff", "unpruned", "-f", "-", "--bundle", file], {
      stdin: JSON.stringify(configMap("unpruned")),
    });
    expect(stdout, stderr).toContain("Their objects stay, since spec.prune is false.");
  });

  it("deletes a Bundle's objects under deletionPolicy: Delete, and keeps nothing in the bucket", async () => {
    await deliver("clean", [deployment("clean")], { deletionPolicy: "Delete" });
    await hub.remove("bundles/clean");
    await eventually(async () => expect(await hub.get("bundles/clean")).toBeUndefined());
    expect(await spoke.get("deployments/clean")).toBeUndefined();
    await eventually(async () => expect(await stage.fleet.bucket.list("bundles/hashgate/clean/")).toEqual([]));
  });

  it("deletes nothing when a Bundle goes under the defaults, or the hub's namespace goes, or the Spoke", async () => {
    await deliver("orphan", [deployment("orphan")]);
    await deliver("doomed", [deployment("doomed")], { deletionPolicy: "Delete" });
    await deliver("bereft", [deployment("bereft")], { deletionPolicy: "Delete" });
    await rest();
    const since = stage.fleet.mark();
    await hub.remove("bundles/orphan");
    // The hub has no namespace controller, so the test deletes the contents as that would.
    await hub.remove("namespaces/hashgate");
    await hub.kubectl(["delete", "-n", "hashgate", "bundle/doomed"]);
    await hub.remove("spokes/spoke-1");
    await until("bereft", "NoSpokes");
    await rest();
    expect(await since.requestCounts()).toEqual([0]);
  });
});
