import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { canonicalJson } from "../../shared/json/hash.ts";
import { parseJson, stringifyJson } from "../../shared/json/json.ts";
import { valueAt } from "../../shared/json/pointer.ts";
import { MAX_SOURCE_BYTES } from "../../shared/manifest/limits.ts";
import { renderAsWritten } from "../../shared/render/as-written.ts";
import { configMap, fileOf, yamlOf } from "../support/bundle-content.ts";

const caseFile = (path: string) => readFileSync(new URL(`../cases/${path}`, import.meta.url));
const read = (text: string | Uint8Array) => renderAsWritten([fileOf(text)], "default");
const manifestsOf = (text: string | Uint8Array) => read(text).objects.map(({ manifest }) => manifest);
const BLOB = "apiVersion: lab.example.test/v1\nkind: Blob\nmetadata: {name: b}\n";

describe("recorded answers of kubectl", () => {
  const cases: { file: string; about: string; kubectl: string[] | null }[] = JSON.parse(
    caseFile("yaml/expected.json").toString(),
  );

  it.each(cases.filter(({ kubectl }) => kubectl))("reads $about", ({ file, about, kubectl }) => {
    const path = about.startsWith("key") ? ["spec"] : ["spec", "v"];
    const values = manifestsOf(caseFile(`yaml/${file}`)).map((manifest) => canonicalJson(valueAt(manifest, path)));
    expect(values).toEqual(kubectl);
  });

  it.each(cases.filter(({ kubectl }) => !kubectl))("gives no object for $about", ({ file, about }) => {
    const attempt = () => manifestsOf(caseFile(`yaml/${file}`));
    if (/empty List|comment-only/.test(about)) expect(attempt()).toEqual([]);
    else expect(attempt).toThrow(/^app\.yaml:\d+/);
  });
});

describe("reading", () => {
  it("keeps the last of two equal keys, and warns with its line", () => {
    const { objects, warnings } = read(`${BLOB}spec:\n  v: first\n  v: second\n`);
    expect(objects[0]?.manifest.spec).toEqual({ v: "second" });
    expect(warnings).toEqual([expect.stringMatching(/^app\.yaml:6: this key repeats/)]);
    expect(read(caseFile("duplicate-keys/1.yaml")).warnings).toHaveLength(1);
  });

  it("does not warn when a key overrides a merged one", () => {
    expect(read(`${BLOB}spec: {<<: {v: 1}, v: 2}\n`).warnings).toEqual([]);
  });

  it("gives the bare items of a typed List its kind", () => {
    const ids = read(caseFile("list-kind/1.yaml")).objects.map(({ id }) => id);
    expect(ids).toEqual(["ConfigMap/default/pike", "ConfigMap/default/carp"]);
  });

  it("reads every object of a UTF-16 file, and file modes as octal", () => {
    expect(manifestsOf(caseFile("utf16/1.yaml"))).toHaveLength(2);
    expect(canonicalJson(manifestsOf(caseFile("octal/1.yaml"))).match(/ode":\d+/g)).toEqual(['ode":420', 'ode":256']);
  });

  it("gives one hash however the file was saved", () => {
    const text = `${yamlOf(configMap({ greeting: "こんにちは\nworld\n" }), configMap({}, "b"))}`;
    const utf16 = Buffer.from(`\ufeff${text}`, "utf16le");
    const forms = [`\ufeff${text}`, text.replaceAll("\n", "\r\n"), utf16, Buffer.from(utf16).swap16(), gzipSync(text)];
    expect(forms.map((form) => read(form).hash)).toEqual(forms.map(() => read(text).hash));
  });

  it("keeps 64-bit integers exact in the hash and on the wire", () => {
    const [even, odd] = ["9007199254740992", "9007199254740993"].map((digits) => read(`${BLOB}spec: {v: ${digits}}`));
    expect(even?.hash).not.toBe(odd?.hash);
    const wire = stringifyJson(odd?.objects[0]?.manifest);
    expect(wire).toContain('"v":9007199254740993');
    expect(read(wire).hash).toBe(odd?.hash);
  });

  it("escapes what the server's YAML parser would refuse, and no surrogate pair", () => {
    const text = "\u007f\u0085\u2028\uffff😀";
    expect(stringifyJson(text)).toBe('"\\u007f\\u0085\\u2028\\uffff😀"');
    expect(parseJson(stringifyJson(text))).toBe(text);
  });

  it("treats __proto__ and constructor as ordinary keys", () => {
    const [manifest] = manifestsOf(`${BLOB}spec: {__proto__: {a: 1}, constructor: 2, <<: {__proto__: {b: 1}}}`);
    expect(canonicalJson(manifest?.spec)).toBe('{"__proto__":{"b":1},"constructor":2}');
    expect(Object.getPrototypeOf(manifest?.spec)).toBe(Object.prototype);
  });
});

describe("normalising", () => {
  it("folds stringData into data", () => {
    const [secret] = manifestsOf(caseFile("stringdata/2.yaml"));
    expect(Object.keys(secret?.data ?? {})).toEqual(["keep"]);
    expect(secret).not.toHaveProperty("stringData");
  });

  it("leaves out what would wipe another controller's work", () => {
    expect(manifestsOf(caseFile("aggregated-role/1.yaml"))[0]).not.toHaveProperty("rules");
    expect(canonicalJson(manifestsOf(caseFile("cabundle/1.yaml")))).not.toContain("caBundle");
  });

  it("strips an exported Job's generated selector", () => {
    expect(canonicalJson(manifestsOf(caseFile("exported-job/1.yaml")))).not.toContain("controller-uid");
  });

  it("keeps empty values that carry meaning", () => {
    expect(manifestsOf(`${BLOB}spec: {podSelector: {}, ingress: [{}], v: null}`)[0]?.spec).toEqual({
      podSelector: {},
      ingress: [{}],
      v: null,
    });
  });

  it("hashes an exported object like the one that was written", () => {
    const metadata = {
      name: "app",
      namespace: "default",
      uid: "1",
      resourceVersion: "2",
      creationTimestamp: null,
      managedFields: [],
      ownerReferences: [{ uid: "3" }],
      labels: { "hashgate.dev/owner": "x" },
      annotations: { "hashgate.dev/hash": "y" },
    };
    expect(read(yamlOf({ ...configMap({}), metadata, status: {} })).hash).toBe(read(yamlOf(configMap({}))).hash);
  });

  it("drops the namespace of cluster-scoped kinds, the Bundle's own included", () => {
    const crd = caseFile("blob-crd.yaml").toString().replace("Namespaced", "Cluster");
    const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r, namespace: x}}";
    const ids = read([BLOB, role, crd].join("\n---\n")).objects.map(({ id }) => id);
    expect(ids.slice(0, 2)).toEqual(["Blob.lab.example.test/b", "ClusterRole.rbac.authorization.k8s.io/r"]);
  });
});

describe("refusing", () => {
  const SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
  const laughs = [..."abcdefghij"].map(
    (name, at, all) => `${name}: &${name} [${Array(9).fill(at ? `*${all[at - 1]}` : "x")}]`,
  );
  const chain = Array.from({ length: 300 }, (_, at) => `a${at}: &a${at} [${at ? `*a${at - 1}` : ""}]`);

  it.each<[string, string | Uint8Array, RegExp]>([
    ["one identity twice", `${BLOB}---\n${BLOB.replace("v1", "v2")}`, /:5: Blob.* is also defined at app\.yaml:1/],
    ["a Helm test hook", BLOB.replace("b}", "b, annotations: {helm.sh/hook: test}}"), /--skip-tests/],
    ["one in capitals", BLOB.replace("b}", "b, annotations: {helm.sh/hook: Pre-Rollback}}"), /--skip-tests/],
    ["a SOPS file", `${SECRET}data: {a: "ENC[AES256_GCM,data:hunter2]"}`, /still encrypted with SOPS/],
    ["a misspelt Secret", `${SECRET.replace("Secret", "secret")}stringData: {a: hunter2}`, /spelled Secret/],
    ["a bare kustomization", "resources: [a.yaml]", /Give its folder/],
    ["generateName", BLOB.replace("name", "generateName"), /Set metadata\.name/],
    ["a kustomization", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", /Give its folder/],
    ["a name that is a path", BLOB.replace("name: b", "name: ../hunter2"), /metadata\.name has characters/],
    ["a template", `${BLOB}spec: {{ .Values.hunter2 }}`, /:4: .*template/],
    ["a number in stringData", `${SECRET}stringData: {a: 1}`, /Quote it/],
    ["an unknown alias", `${SECRET}stringData:\n  a: *hunter2`, /:5: an alias names no anchor/],
    ["a bad tag", `${SECRET}stringData:\n  a: !hunter2!x y`, /:5: not valid YAML/],
    ["an open quote", `${SECRET}stringData:\n  a: "hunter2\n  b: c\n`, /:6: .*still open/],
    ["text after the end of a document", `${BLOB}...\n${BLOB}`, /:5: a second document/],
    ["a key that readers disagree on", `${BLOB}spec: {a:, b: 1}`, /:4: YAML readers disagree/],
    ["an alias inside its anchor", `${BLOB}spec: &a [*a]`, /inside its own anchor/],
    ["exploding aliases", BLOB + laughs.join("\n"), /aliases expand past the limit/],
    ["deep YAML", `${BLOB}spec: ${"[".repeat(100_000)}`, /deeper than the limit of 200/],
    ["deep JSON", `${'{"a":'.repeat(100_000)}1${"}".repeat(100_000)}`, /deeper than the limit of 200/],
    ["depth made of aliases", BLOB + chain.join("\n"), /deeper than the limit of 200/],
    ["a gzip bomb", gzipSync(Buffer.alloc(MAX_SOURCE_BYTES + 1, " "), { level: 1 }), /limit of 64 MiB/],
    ["damaged gzip", gzipSync(BLOB).subarray(0, 30), /gzip data is damaged/],
    ["Latin-1", Buffer.from(`${BLOB}spec: é`, "latin1"), /not valid UTF-8/],
    ["UTF-16 without a mark", Buffer.from(BLOB, "utf16le"), /without a byte order mark/],
  ])("names the cause of %s, and quotes nothing", (_name, text, message) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).not.toThrow(/hunter2/);
  });

  it("takes an install hook as a plain object", () => {
    expect(manifestsOf(BLOB.replace("b}", "b, annotations: {helm.sh/hook: 'pre-install,pre-rollback'}}"))).toHaveLength(
      1,
    );
  });
});
