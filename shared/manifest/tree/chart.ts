import { ManifestError } from "../error.ts";
import { refuseUnreadableFile } from "../unreadable.ts";
import { refuseUnreadableChartFiles } from "./chart-files.ts";
import { HELMIGNORE, readHelmignore } from "./helmignore.ts";
import {
  chartsIn,
  type Dependency,
  fits,
  gatheredFolder,
  REMOTE_REPOSITORY,
  refuseMissingSubcharts,
  refuseStaleSubcharts,
  requirementsOf,
  subchartsOf,
} from "./subcharts.ts";
import { readPackagedChart } from "./tar.ts";
import { type Files, filesOf, joinInside, pathIn, relativeTo, type Tree, type TreeBuilder } from "./tree.ts";

export type FetchDependency = (dependency: Dependency, locked: Dependency | undefined) => Promise<Tree>;

const PACKAGED_SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/;
const MAX_NESTING = 10;
const MAX_DEPENDENCIES = 100;

/** Makes a chart self-contained: it unpacks subcharts and puts missing dependencies into `charts/`. */
export class ChartCollector {
  readonly #builder: TreeBuilder;
  readonly #fetch: FetchDependency | undefined;
  #dependencyCount = 0;

  constructor(builder: TreeBuilder, fetch: FetchDependency | undefined) {
    this.#builder = builder;
    this.#fetch = fetch;
  }

  async add(files: Files, path: string): Promise<void> {
    const archive = await files.read(path);
    await (archive ? this.#addPackaged(archive, path, 0) : this.#addFolder(files, path, path, 0));
    const { tree } = this.#builder;
    for (const chart of chartsIn(tree, path)) {
      refuseUnreadableChartFiles(tree, chart);
      refuseStaleSubcharts(tree, chart);
    }
    refuseMissingSubcharts(tree, path);
  }

  async #addPackaged(bytes: Buffer, name: string, depth: number, to = name): Promise<void> {
    refuseUnreadableFile(bytes, name);
    await this.#copy(filesOf(await readPackagedChart(bytes, name, this.#builder.roomBytes)), "", to, depth);
  }

  async #addFolder(files: Files, folder: string, to: string, depth: number): Promise<void> {
    await this.#copy(files, folder, to, depth);
    const { tree } = this.#builder;
    refuseStaleSubcharts(tree, to);
    const present = subchartsOf(tree, to);
    for (const [index, { dependency, locked }] of requirementsOf(tree, to).entries()) {
      const { name, repository } = dependency;
      if (present.some((subchart) => fits(subchart, { dependency, locked }))) continue;
      const place = `${pathIn(folder, "Chart.yaml")}: dependency ${index + 1}`;
      if (++this.#dependencyCount > MAX_DEPENDENCIES)
        throw new ManifestError(`${place} passes the limit of ${MAX_DEPENDENCIES} dependencies.`);
      const target = gatheredFolder(to, name, index);
      if (repository.startsWith("file://")) {
        const local = joinInside(folder, repository.slice("file://".length));
        if (local === undefined || !(await files.read(pathIn(local, "Chart.yaml"))))
          throw new ManifestError(`${place} names no chart inside the source. Correct its repository.`);
        await this.#addFolder(files, local, target, depth + 1);
      } else if (this.#fetch && REMOTE_REPOSITORY.test(repository)) {
        await this.#copy(filesOf(await this.#fetch(dependency, locked)), "", target, depth + 1);
      } else throw new ManifestError(`${place} is not in charts/. Run \`helm dependency build\` first.`);
    }
  }

  async #copy(files: Files, folder: string, to: string, depth: number): Promise<void> {
    if (depth > MAX_NESTING) throw new ManifestError(`${to}: subcharts are nested more than ${MAX_NESTING} deep.`);
    const rules = await files.read(pathIn(folder, HELMIGNORE));
    if (rules) refuseUnreadableFile(rules, pathIn(folder, HELMIGNORE));
    const isIgnored = rules && readHelmignore(rules, pathIn(folder, HELMIGNORE));
    const paths = await files.under(folder);
    await files.willRead?.(paths.filter((path) => !isIgnored?.(relativeTo(folder, path))));
    for (const path of paths) {
      const inner = relativeTo(folder, path);
      // Helm is not given .helmignore, because it would apply the rules to the unpacked subcharts too.
      if (inner === HELMIGNORE || isIgnored?.(inner)) continue;
      const bytes = await files.read(path).catch((error: unknown) => {
        // A submodule is listed as a file, but a rule for folders must exclude it too.
        if (!isIgnored?.(inner, true)) throw error;
      });
      if (!bytes) continue;
      const target = pathIn(to, inner);
      // Unpacked here, so that Helm reads no file that has not been checked.
      if (PACKAGED_SUBCHART.test(inner))
        await this.#addPackaged(bytes, target, depth + 1, `${target.slice(0, -4)}_tgz`);
      else this.#builder.add(target, bytes);
    }
  }
}
