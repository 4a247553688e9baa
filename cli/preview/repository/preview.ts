import pMap from "p-map";
import type { SetProblem } from "../../../shared/api/sets.ts";
import { type Backend, backendOf } from "../../../shared/content/backend.ts";
import { readHubInputs } from "../../../shared/sources/hub-inputs.ts";
import { isDenied } from "../../fleet/denial.ts";
import type { HubSession } from "../../hub/requests.ts";
import type { Comparison, Preview } from "../fleet.ts";
import { compareDeletion, compareSpec, WouldStall } from "../proposed-spec.ts";
import type { ServerCheck } from "../server.ts";
import { findHubChanges, type ProposedBundle } from "./changes.ts";
import { workingTree } from "./checkout.ts";
import { mergedRef } from "./proposed-commit.ts";
import { findReaders, type RepositoryOptions } from "./readers.ts";

/** What `diff --ref -o json` prints. */
export interface MergePreview {
  repository: string;
  /** The branch, and the commit that it is at. */
  into: string;
  hasChanges: boolean;
  /** The spokes on which any Bundle would write or delete something. */
  changedSpokes: number;
  unchangedSpokes: number;
  bundles: (Preview & { action: ProposedBundle["action"]; server?: ServerCheck })[];
  windows: string[];
  problems: SetProblem[];
  notes: string[];
}

const PARALLEL_BUNDLES = 4;

const nothingDelivered = (name: string): Preview => ({
  name,
  hasChanges: true,
  notes: [],
  settings: [],
  groups: [],
  unchangedSpokes: 0,
  warnings: [],
});

const isWrittenTo = ({ kind, objects }: Preview["groups"][number]): boolean =>
  kind !== "failing" && objects.some(({ action }) => action !== "kept");

export async function previewMerge(
  hub: HubSession,
  deployed: Backend,
  only: string | undefined,
  options: RepositoryOptions,
  checkOnServers?: (comparison: Comparison) => Promise<ServerCheck>,
): Promise<MergePreview> {
  const { namespace } = hub;
  const spokes = await deployed.store.spokes(namespace).catch((error: unknown) => {
    if (!isDenied(error)) throw error;
    throw new Error(
      "--ref and --checkout read the repository, which may contain Secrets. They need the namespace's read-only policy.",
    );
  });
  const readers = await findReaders(hub, deployed.tools, only, options);
  const { branch } = readers;
  const commit =
    options.ref === undefined
      ? await workingTree(deployed.tools, namespace, branch, options.checkout ?? ".")
      : await mergedRef(deployed.tools, namespace, branch, options.ref);
  const backend = backendOf(deployed.store, commit.tools);
  const changes = await findHubChanges(backend, hub, readers, commit.resolved);
  const { problems } = changes;

  async function compare(proposed: ProposedBundle): Promise<Comparison | undefined> {
    const name = { namespace, name: proposed.name };
    const bundle = await backend.store.bundle(name).read();
    if (proposed.action === "deleted") return compareDeletion(backend, bundle, spokes);
    const inputs = await readHubInputs(hub.api, name, proposed.spec);
    if ("stall" in inputs) throw new WouldStall(inputs.stall.message);
    return compareSpec(backend, { inputs, bundle, isOnHub: proposed.action === "changed" }, spokes);
  }

  async function previewOne(proposed: ProposedBundle): Promise<MergePreview["bundles"]> {
    const { name, action } = proposed;
    try {
      const comparison = await compare(proposed);
      if (!comparison) return [{ ...nothingDelivered(name), action }];
      return comparison.preview.hasChanges
        ? [{ ...comparison.preview, action, server: await checkOnServers?.(comparison) }]
        : [];
    } catch (error) {
      if (!(error instanceof WouldStall)) throw error;
      problems.push({
        subject: name,
        message: `${name} would be stalled: ${error.message.replaceAll(commit.resolved.pin, "after the merge")}`,
      });
      return [];
    }
  }

  const chosen = changes.bundles.filter(({ name }) => only === undefined || name === only);
  const bundles = (await pMap(chosen, previewOne, { concurrency: PARALLEL_BUNDLES })).flat();
  const changed = new Set(bundles.flatMap(({ groups }) => groups.filter(isWrittenTo).flatMap((group) => group.spokes)));
  const windows = only === undefined ? changes.windows : [];
  return {
    repository: branch.remote.source.git.url,
    into: branch.label,
    hasChanges: bundles.length + windows.length + problems.length > 0,
    changedSpokes: changed.size,
    unchangedSpokes: spokes.length - changed.size,
    bundles,
    windows,
    problems: problems.sort((a, b) => (a.message < b.message ? -1 : 1)),
    notes: [...commit.notes, ...changes.notes],
  };
}
