import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { readFiles } from "../../cli/input/files.ts";
import { isChartOrOverlay, readTree } from "../../cli/input/trees.ts";
import { localPrograms } from "../../infra/local/programs.ts";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { valuesFilesOf } from "../../shared/api/sources.ts";
import { backendOf } from "../../shared/content/backend.ts";
import { ManifestError } from "../../shared/manifest/error.ts";
import { unpackTree } from "../../shared/manifest/tree/tree.ts";
import { buildRevision } from "../../shared/render/build-recipe.ts";
import { download, resolveAll } from "../../shared/sources/fetch/fetch.ts";
import { openTree } from "../../shared/sources/opening.ts";
import { Keyring } from "../../shared/sources/sops/keyring.ts";
import { runTool } from "../../shared/sources/tools/render.ts";
import { Store } from "../../shared/store/store.ts";
import { CHARTS, chartFiles, folderOf, hasCharts, packaged, serveGit, under } from "../support/hosts.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";
import { configMap } from "../support/stage.ts";

// From a commit or a pushed folder to what a spoke would get, with the real Git, Helm and Kustomize.

let git: Awaited<ReturnType<typeof serveGit>>;
beforeAll(async () => {
  git = await serveGit();
});
afterAll(() => git.close());

/** Stands for a submodule among the files of a repository. */
const SUBMODULE = Symbol("submodule");
const SOPS = "ENC[AES256_GCM,data:aHVudGVyMg==,iv:AAAA,tag:AAAA,type:str]";
const LFS = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 12\n`;
const GIT_CRYPT = Buffer.concat([Buffer.from("\0GITCRYPT\0"), Buffer.alloc(20, 0xe9)]);
const ENV = "${hashgate:spoke.values.env}";

let count = 0;
/** A working copy as `git clone` leaves it, with an empty folder for each submodule. */
function repositoryOf(files: object, prepare = (_folder: string) => {}) {
  const repository = git.repository(`${count++}.git`);
  const submodules = Object.keys(files).filter((path) => files[path] === SUBMODULE);
  for (const path of submodules) {
    mkdirSync(join(repository.folder, path), { recursive: true });
    repository.git("update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},${path}`);
    repository.git("config", "--file", ".gitmodules", `submodule.${path}.path`, path);
  }
  folderOf(Object.fromEntries(Object.entries(files).filter(([path]) => !submodules.includes(path))), repository.folder);
  prepare(repository.folder);
  repository.commit({});
  return repository;
}

/** The names of the spoke's objects, or else the fault. */
async function outcome(readSource: () => Promise<object>, more: object, values: object): Promise<string> {
  try {
    const spec = bundleSpec.parse({ sources: [], spokeSelector: {}, ...more });
    const raw = await readSource();
    const withoutKeys = (bytes, name) => new Keyring(undefined, undefined).decrypt(bytes, name);
    const source = raw.tree
      ? (await openTree(raw.tree, raw.path, valuesFilesOf(spec.helm ?? {}), withoutKeys)).source
      : raw;
    const { content } = buildRevision("app", spec, [source], []);
    const tools = { render: (request) => runTool(localPrograms(), { ...request, isOnce: true }) };
    const { renders } = backendOf(new Store(new MemoryTable(), new MemoryBucket()), tools);
    const renderable = {
      bundle: { namespace: "hashgate", name: "app" },
      number: 1,
      content,
      assumesCapabilities: true,
    };
    const spoke = { name: "spoke", labels: { "example.test/env": "dev" }, values };
    const { objects } = (await renders.renderer(renderable, spoke)).render(spoke);
    return `delivers ${objects.map(({ manifest }) => manifest.metadata.name).sort()}`;
  } catch (error) {
    if (error instanceof ManifestError) return error.message;
    throw error;
  }
}

function fromGit({ url }, path: string, spec: { helm?: { valuesFiles?: string[] } } = {}, values = {}) {
  const [reach, remote] = [{ namespace: "hashgate", urls: [git.url] }, { source: { git: { url, path } } }];
  const readSource = async () => {
    const [resolved] = await resolveAll(reach, [remote]);
    const result = await download(reach, {
      remote,
      resolved,
      selection: { path, exclude: [], valuesFiles: spec.helm?.valuesFiles ?? [] },
    });
    if ("error" in result) throw new ManifestError(result.error);
    return { tree: unpackTree(Buffer.from(result.archive, "base64"), ""), path };
  };
  return outcome(readSource, spec, values);
}

function pushed(path: string, spec = {}) {
  const readSource = async () => ((await isChartOrOverlay(path)) ? readTree(path) : { files: await readFiles([path]) });
  return outcome(readSource, spec, {});
}

const plain = (more: object) => ({ "a.yaml": configMap("a"), ...more });
const overlay = (kustomization: object, more: object) => ({ "kustomization.yaml": kustomization, ...more });
const generating = (file: unknown) => overlay({ secretGenerator: [{ name: "a", files: ["key"] }] }, { key: file });
const chart = (more: object, action = '"text"') =>
  chartFiles(
    "app",
    "1.0.0",
    { "a.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {v: {{ ${action} | b64enc | quote }} }}` },
    more,
  );
const metadata = (name: string, ...dependencies: object[]) => ({
  apiVersion: "v2",
  name,
  version: "1.0.0",
  dependencies,
});
const needing = (version: string, more = {}) => ({
  name: "sub",
  version,
  repository: "https://charts.example.test",
  ...more,
});
const sub = (version: string, more = {}, folder = "charts/sub") =>
  under(folder, chartFiles("sub", version, { "a.yaml": JSON.stringify(configMap("{{ .Chart.Name }}")) }, more));
const listing = (...valuesFiles: string[]) => ({ helm: { valuesFiles } });

describe("in Git and in a pushed folder alike", () => {
  async function both(files: object, spec = {}) {
    const repository = repositoryOf(under("app", files));
    return [await fromGit(repository, "app", spec), await pushed(join(repository.folder, "app"), spec)];
  }

  it.each<[string, object, RegExp, object?]>([
    ["a submodule among manifests", plain({ team: SUBMODULE }), /app\/team: .*submodule/],
    ["a submodule as a base", overlay({ resources: ["base"] }, { base: SUBMODULE }), /app\/base: .*submodule/],
    ["a submodule among templates", chart({ "templates/more": SUBMODULE }), /templates\/more: .*submodule/],
    ["a submodule as a subchart", chart({ "charts/sub": SUBMODULE }), /charts\/sub: .*submodule/],
    ["Jsonnet beside YAML", plain({ "b.jsonnet": "{}" }), /b\.jsonnet: .*language/],
    ["CUE beside YAML", plain({ "deep/b.cue": "" }), /b\.cue: .*language/],
    ["a template beside YAML", plain({ "b.yaml.j2": "" }), /b\.yaml\.j2: .*not a plain manifest/],
    ["an encrypted manifest with an ending of its own", plain({ "b.yaml.age": "" }), /b\.yaml\.age: .*Decrypt/],
    ["a packaged chart beside YAML", plain({ "b.tgz": "" }), /b\.tgz: an archive/],
    ["a Kustomization below the path", plain({ "b/Kustomization": "{}" }), /b\/Kustomization: .*Give its folder/],
    ["two kustomizations", overlay({ resources: ["a.yaml"] }, plain({ "kustomization.yml": "{}" })), /takes one/],
    ["a manifest in LFS", plain({ "b.yaml": LFS }), /b\.yaml: .*Git LFS/],
    ["a manifest in git-crypt", plain({ "b.yaml": GIT_CRYPT }), /b\.yaml: .*git-crypt/],
    ["SOPS in a ConfigMap", plain({ "b.yaml": configMap("b", { v: SOPS }) }), /b\.yaml: .*SOPS/],
    [
      "SOPS in a generator's variables",
      overlay({ secretGenerator: [{ name: "a", envs: ["a.env"] }] }, { "a.env": `password=${SOPS}\n` }),
      /a\.env: .*SOPS/,
    ],
    ["SOPS in UTF-16", generating(Buffer.from(`\ufeffa: ${SOPS}\r\n`, "utf16le")), /key: .*SOPS/],
    ["a generator's file in LFS", generating(LFS), /key: .*Git LFS/],
    ["a generator's file in git-crypt", generating(GIT_CRYPT), /key: .*git-crypt/],
    ["a generator's file in age", generating("-----BEGIN AGE ENCRYPTED FILE-----\n"), /key: .*with age/],
    ["SOPS in values.yaml", chart({ "values.yaml": `a: ${SOPS}` }, "sha1sum .Values.a"), /values\.yaml: .*SOPS/],
    ["SOPS in a subchart's values", chart(sub("1.0.0", { "values.yaml": `a: ${SOPS}` })), /sub\/values\.yaml: .*SOPS/],
    [
      "SOPS in a listed file of values",
      chart({ "prod.yaml": `a: ${SOPS}` }),
      /^prod\.yaml: .*SOPS/,
      listing("prod.yaml"),
    ],
    ["SOPS in the Bundle's own values", chart({}), /^spec: .*SOPS/, { helm: { values: { a: SOPS } } }],
    [
      "a file that a template names",
      chart({ "files/a": LFS }, '.Files.Get "files/a" | sha1sum'),
      /files\/a: .*Git LFS/,
    ],
    [
      "one that it names by a pattern",
      chart({ "f/g/a.pem": GIT_CRYPT }, '(.Files.Glob "**.pem").AsSecrets'),
      /a\.pem: .*git-crypt/,
    ],
    [
      "one that a value names",
      chart({ key: GIT_CRYPT, "values.yaml": "a: key" }, ".Files.Get .Values.a"),
      /a\.yaml: .*git-crypt/,
    ],
    ["a packaged subchart in LFS", chart({ "charts/sub-1.0.0.tgz": LFS }), /sub-1\.0\.0\.tgz: .*Git LFS/],
    [
      "a subchart that Chart.yaml has left behind",
      chart({ "Chart.yaml": metadata("app", needing("2.0.0")), ...sub("1.0.0") }),
      /"sub" has version "1.0.0", and the chart asks for "2.0.0"/,
    ],
    [
      "a subchart that the lock file has left behind",
      chart({
        "Chart.yaml": metadata("app", needing("1.x")),
        "Chart.lock": { dependencies: [needing("1.1.0")] },
        ...sub("1.0.0"),
      }),
      /asks for "1.1.0"/,
    ],
    [
      "an old subchart beside the new one",
      chart({ "Chart.yaml": metadata("app", needing("2.0.0")), ...sub("2.0.0"), ...sub("1.0.0", {}, "charts/old") }),
      /"sub" has version "1.0.0"/,
    ],
    [
      "a subchart that lacks its own",
      chart(sub("1.0.0", { "Chart.yaml": metadata("sub", needing("1.0.0", { name: "db" })) })),
      /sub\/Chart\.yaml: the dependency "db" is not in/,
    ],
  ])("refuses %s", async (_, files, message, spec) => {
    expect(await both(files, spec)).toEqual([expect.stringMatching(message), expect.stringMatching(message)]);
  });

  it.each<[string, object, string]>([
    [
      "other files beside manifests",
      plain({ "logo.png": LFS, "notes.txt": GIT_CRYPT, ".ci/a.jsonnet": "", ".tools": SUBMODULE }),
      "a",
    ],
    ["ciphertext beside its plain text", plain({ "a.yaml.age": "" }), "a"],
    ["an example in a comment", plain({ "b.yaml": `# password: ${SOPS}\n` }), "a"],
    [
      "a field that an operator decrypts",
      plain({ "b.yaml": configMap("b", { v: "-----BEGIN PGP MESSAGE-----" }) }),
      "a,b",
    ],
    [
      "files that an overlay does not list",
      overlay({ resources: ["a.yaml"] }, plain({ "b.env": `a=${SOPS}`, "b.jsonnet": "", c: SUBMODULE })),
      "a",
    ],
    [
      "files that a chart does not read",
      chart({ "secrets.yaml": `a: ${SOPS}`, "logo.png": LFS, key: "k" }, '.Files.Get "key"'),
      "a",
    ],
    ["a submodule that a chart ignores", chart({ docs: SUBMODULE, ".helmignore": "docs/" }), "a"],
    [
      "a subchart in its range, under an alias",
      chart({ "Chart.yaml": metadata("app", needing(">=01.0.0", { alias: "b" })), ...sub("1.2.0") }),
      "a,b",
    ],
    [
      "a subchart that uses its parent's library",
      chart({
        ...sub("1.0.0", { "Chart.yaml": metadata("sub", needing("1.0.0", { name: "common" })) }),
        "charts/common/Chart.yaml": { ...metadata("common"), type: "library" },
      }),
      "a,sub",
    ],
  ])("is not stopped by %s", async (_, files, names) => {
    expect(await both(files)).toEqual([`delivers ${names}`, `delivers ${names}`]);
  });
});

it("refuses a stale subchart in a packaged chart", async () => {
  const subchart = readFileSync(await packaged(chartFiles("sub", "1.0.0", {})));
  const archive = await packaged(
    chart({ "Chart.yaml": metadata("app", needing("2.0.0")), "charts/sub.tgz": subchart }),
  );
  expect(await pushed(archive)).toContain('"sub" has version "1.0.0"');
});

it.skipIf(!hasCharts)("finds nothing wrong with published charts", async () => {
  for (const name of readdirSync(CHARTS).filter((each) => each.endsWith(".tgz")))
    expect((await readTree(join(CHARTS, name))).kind).toBe("chart");
});

it("refuses a path that names a Jsonnet file, even one that is valid YAML", async () => {
  const repository = repositoryOf({ "a.jsonnet": configMap("a") });
  expect(await fromGit(repository, "a.jsonnet")).toMatch(/^a\.jsonnet: .*language/);
});

describe("with a placeholder", () => {
  let repository: ReturnType<typeof repositoryOf>;
  beforeAll(() => {
    const files = {
      "envs/dev/app/a.yaml": configMap("dev"),
      "envs/prod/app/a.yaml": configMap("prod"),
      "envs/team": SUBMODULE,
      "envs/lab/app/a.jsonnet": "",
      ...under("chart", chart({})),
      "values/dev/values.yaml": "a: 1",
      "values/prod/values.yaml": `a: ${SOPS}`,
      "values/values.yaml": "a: 2",
      "values/team": SUBMODULE,
    };
    repository = repositoryOf(files, (folder) => {
      mkdirSync(join(folder, "values/lab"));
      symlinkSync("gone.yaml", join(folder, "values/lab/values.yaml"));
    });
  });
  const valuesFile = listing(`../values/${ENV}/values.yaml`);

  it.each([`envs/${ENV}`, `envs/${ENV}/app`])(
    "what cannot be read under %s fails only its own spokes",
    async (path) => {
      const forSpoke = (env: string) => fromGit(repository, path, {}, { env });
      expect(await forSpoke("dev")).toBe("delivers dev");
      expect(await forSpoke("team")).toMatch(/^envs\/team: .*submodule/);
      expect(await forSpoke("lab")).toMatch(/^envs\/lab\/app\/a\.jsonnet: /);
    },
  );

  it("a file of values that cannot be read fails only its own spokes", async () => {
    const forSpoke = (env: string) => fromGit(repository, "chart", valuesFile, { env });
    expect(await forSpoke("dev")).toBe("delivers a");
    expect(await forSpoke("prod")).toMatch(/prod\/values\.yaml: .*SOPS/);
    expect(await forSpoke("team")).toMatch(/^values\/team: .*submodule/);
    expect(await forSpoke("lab")).toMatch(/^values\/lab\/values\.yaml: this link leads to nothing/);
  });

  it.each(["", ".", "..", "/", "dev/../prod", "dev/app", "dev/", "dev\\app"])(
    "the value %j changes no path's shape",
    async (env) => {
      const refusal = `${ENV} gives ${JSON.stringify(env)}, which is not the name of one file or folder`;
      expect(await fromGit(repository, `envs/${ENV}`, {}, { env })).toContain(`a source's path: ${refusal}`);
      expect(await fromGit(repository, "chart", valuesFile, { env })).toContain(`helm.valuesFiles: ${refusal}`);
    },
  );

  it.each([
    ["a label whose key has a slash", "./envs/${hashgate:spoke.labels.example.test/env}/"],
    ["an empty part of a name", "envs/dev${hashgate:spoke.values.suffix:-}/app"],
  ])("a path may have %s", async (_, path) => {
    expect(await fromGit(repository, path)).toBe("delivers dev");
  });
});
