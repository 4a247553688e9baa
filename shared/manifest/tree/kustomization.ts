import { posix } from "node:path";
import { isJsonObject, type Json } from "../../json/json.ts";
import { readDocuments } from "../documents.ts";
import { ManifestError } from "../error.ts";
import { isSecretKind } from "../objects.ts";
import { decodeText } from "../text.ts";
import { refuseUnlessDecryptable, refuseUnreadableFile } from "../unreadable.ts";
import { ChartCollector } from "./chart.ts";
import { type Files, joinInside, pathIn, type Tree, type TreeBuilder } from "./tree.ts";

// Kustomize fetches a URL wherever it accepts a file, and no flag disables that. So every reference is checked here
// first, and Kustomize gets only the files that were found.

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const REMOTE = /:\/\/|^git(@|::)|^[\w.-]+@[\w.-]+:|^(github\.com|gitlab\.com|bitbucket\.org)[/:]|\?(ref|version)=/i;
const MAX_FOLDERS = 1000;

/** The values of these fields, with lists flattened. Go's decoder matches keys case-insensitively. */
function fields(values: Json[], ...names: string[]): Json[] {
  const wanted = names.map((name) => name.toLowerCase());
  return values
    .flatMap((value) => (isJsonObject(value) ? Object.entries(value) : []))
    .filter(([key]) => wanted.includes(key.normalize("NFKC").toLowerCase()))
    .flatMap(([, value]) => value ?? []);
}

/** Kustomize treats an entry that parses as an object as inline content, not as a path. */
function inlineObjects(entry: Json, place: string): Json[] | undefined {
  if (typeof entry !== "string" || !/^\s*\{|:\s/.test(entry) || /^\s*[a-z]+:\/\//i.test(entry)) return undefined;
  const documents = [...readDocuments(entry, place)].map(({ value }) => value);
  return documents.every(isJsonObject) ? documents : undefined;
}

/** The files that generators read, whether they are in a kustomization or in a plugin's settings. */
function generatorFiles(generators: Json[]): Json[] {
  const named = fields(generators, "files").map((entry) => String(entry).replace(/^[^=]*=/, ""));
  return [...named, ...fields(generators, "envs", "env")];
}

function kustomizationFiles(kustomization: Json[], place: string): Json[] {
  return [
    ...fields(kustomization, "crds", "configurations"),
    ...fields(kustomization, "patchesStrategicMerge").filter((entry) => !inlineObjects(entry, place)),
    ...fields(fields(kustomization, "patches", "patchesJson6902", "replacements", "openapi"), "path"),
    ...generatorFiles(fields(kustomization, "configMapGenerator", "secretGenerator")),
  ];
}

function pluginFiles(documents: Json[], place: string): Json[] {
  const plugins = documents.flatMap((document) => [document, ...fields([document], "items")]);
  const isList = (plugin: Json): boolean => fields([plugin], "items").length > 0;
  const isForeign = (plugin: Json): boolean =>
    fields([plugin], "apiVersion").join() !== "builtin" || /helm/i.test(fields([plugin], "kind").join());
  if (plugins.some((plugin) => (isList(plugin) ? !documents.includes(plugin) : isForeign(plugin))))
    throw new ManifestError(`${place}: only Kustomize's built-in plugins run, and not the one for Helm.`);
  return [
    ...fields(plugins, "path", "targetFilePath"),
    ...fields(plugins, "paths").filter((entry) => !inlineObjects(entry, place)),
    ...fields(fields(plugins, "replacements"), "path"),
    ...generatorFiles(plugins),
  ];
}

/** Gathers the files that `kustomize build` reads. */
export class OverlayCollector {
  readonly #files: Files;
  readonly #builder: TreeBuilder;
  readonly #visited = new Set<string>();

  constructor(files: Files, builder: TreeBuilder) {
    this.#files = files;
    this.#builder = builder;
  }

  async add(folder: string, referrer = folder): Promise<void> {
    if (this.#visited.has(folder)) return;
    if (this.#visited.add(folder).size > MAX_FOLDERS)
      throw new ManifestError(`${referrer}: the overlay passes the limit of ${MAX_FOLDERS} bases.`);
    const { place, documents } = await this.#kustomization(folder, referrer);
    if (fields(documents, "helmChartInflationGenerator").length > 0)
      throw new ManifestError(`${place}: helmChartInflationGenerator is not read. Write it as helmCharts.`);
    for (const chart of fields(documents, "helmCharts"))
      await this.#addChart(folder, chart, fields(documents, "helmGlobals"), place);
    const resources = fields(documents, "resources", "bases", "components");
    await this.#files.willRead?.(resources.map((entry) => this.#locate(folder, entry, place)));
    for (const entry of resources) {
      const path = this.#locate(folder, entry, place);
      if (await this.#files.read(path)) await this.#addFile(folder, entry, place);
      else await this.add(path, place);
    }
    const references = kustomizationFiles(documents, place);
    for (const entry of fields(documents, "generators", "transformers", "validators")) {
      references.push(
        ...pluginFiles(inlineObjects(entry, place) ?? (await this.#plugins(folder, entry, place)), place),
      );
    }
    for (const entry of references) if (entry !== "") await this.#addFile(folder, entry, place);
  }

  /** Kustomize would pull a chart that is not where it looks first, and it hands these fields to Helm as arguments. */
  async #addChart(folder: string, chart: Json, globals: Json[], place: string): Promise<void> {
    const one = (values: Json[], name: string): string => {
      const [value = "", second] = fields(values, name).map(String);
      if (second === undefined) return value;
      throw new ManifestError(`${place}: ${name} is given twice. Remove one.`);
    };
    const names = fields(
      [chart],
      "name",
      "version",
      "releaseName",
      "namespace",
      "nameTemplate",
      "kubeVersion",
      "apiVersions",
    );
    if (
      fields(globals, "configHome").length > 0 ||
      !names.every((name) => /^(\w[-\w.+/]*)?$/.test(String(name)) && !String(name).includes(".."))
    )
      throw new ManifestError(`${place}: helmCharts takes only plain names and versions, and no configHome.`);
    const [name, version] = [one([chart], "name"), one([chart], "version")];
    const home = one(globals, "chartHome") || "charts";
    const path = this.#locate(
      folder,
      [home, one([chart], "repo") && version && `${name}-${version}`, name].filter(Boolean).join("/"),
      place,
    );
    if (!(await this.#files.read(pathIn(path, "Chart.yaml"))))
      throw new ManifestError(
        `${place}: helmCharts pulls no chart, and there is none in ${path}. Commit it there, or make it a source of the Bundle.`,
      );
    await new ChartCollector(this.#builder, undefined).add(this.#files, path);
    for (const entry of fields([chart], "valuesFile", "additionalValuesFiles"))
      if (entry !== "") await this.#addFile(folder, entry, place);
  }

  async #kustomization(folder: string, referrer: string): Promise<{ place: string; documents: Json[] }> {
    const places = KUSTOMIZATION_NAMES.map((name) => pathIn(folder, name));
    const contents = await Promise.all(places.map((place) => this.#files.read(place)));
    const [place, second] = places.filter((_, index) => contents[index]);
    const bytes = contents.find(Boolean);
    if (!place || !bytes)
      throw new ManifestError(`${referrer}: ${folder || "."} is neither a file nor a folder with a kustomization.`);
    if (second)
      throw new ManifestError(`${second}: the folder has ${place} too, and Kustomize takes one. Remove the other.`);
    this.#builder.add(place, bytes);
    return { place, documents: documentsIn(bytes, place) };
  }

  /** A folder of plugins may only list them. A patch could change which files they read, and we would not see it. */
  async #plugins(folder: string, entry: Json, referrer: string, depth = 0): Promise<Json[]> {
    const path = this.#locate(folder, entry, referrer);
    if (await this.#files.read(path)) return documentsIn(await this.#addFile(folder, entry, referrer), path);
    const { place, documents } = await this.#kustomization(path, referrer);
    const keys = documents.flatMap((document) => Object.keys(document ?? {}));
    if (depth > 0 || keys.some((key) => !["apiVersion", "kind", "resources"].includes(key)))
      throw new ManifestError(`${place}: a folder of generators or transformers may only list files, in resources.`);
    const plugins: Json[] = [];
    for (const inner of fields(documents, "resources")) plugins.push(...(await this.#plugins(path, inner, place, 1)));
    return plugins;
  }

  #locate(folder: string, entry: Json, place: string): string {
    if (REMOTE.test(String(entry)))
      throw new ManifestError(`${place}: remote bases and files are not fetched. Copy them into the source.`);
    const path = joinInside(folder, String(entry));
    if (path === undefined) throw new ManifestError(`${place}: a path in it leads outside the source. Correct it.`);
    return path;
  }

  async #addFile(folder: string, entry: Json, place: string): Promise<Buffer> {
    const path = this.#locate(folder, entry, place);
    const bytes = await this.#files.read(path);
    if (!bytes) throw new ManifestError(`${place}: there is no file ${path}. Add it, or correct the path.`);
    refuseUnlessDecryptable(bytes, path);
    this.#builder.add(path, bytes);
    return bytes;
  }
}

function documentsIn(bytes: Buffer, name: string): Json[] {
  refuseUnreadableFile(bytes, name);
  return [...readDocuments(decodeText(bytes, name), name)].map(({ value }) => value);
}

/** Whether these files of an overlay can end up in nothing but Secrets. If not, all that it builds counts as secret. */
export function feedOnlySecrets(tree: Tree, paths: string[]): boolean {
  const generated = {
    secretGenerator: new Set<string | undefined>(),
    configMapGenerator: new Set<string | undefined>(),
  };
  for (const [place, bytes] of tree) {
    if (!KUSTOMIZATION_NAMES.includes(posix.basename(place))) continue;
    const documents = documentsIn(bytes, place);
    // These can copy a value from a Secret to any other object.
    if (fields(documents, "replacements", "vars", "transformers", "generators").length > 0) return false;
    for (const [generator, files] of Object.entries(generated)) {
      for (const entry of generatorFiles(fields(documents, generator)))
        files.add(joinInside(posix.dirname(place), String(entry)));
    }
  }
  const hasOnlySecrets = (path: string): boolean =>
    documentsIn(tree.get(path) as Buffer, path).every((document) => isJsonObject(document) && isSecretKind(document));
  return paths.every(
    (path) => !generated.configMapGenerator.has(path) && (generated.secretGenerator.has(path) || hasOnlySecrets(path)),
  );
}
