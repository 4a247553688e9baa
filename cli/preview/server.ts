import pMap from "p-map";
import type { Policy } from "../../shared/api/bundle-policy.ts";
import { type DryRunFinding, SPOKES_PER_DRY_RUN } from "../../shared/api/dry-run.ts";
import { type DryRunBatch, packBatch } from "../../shared/model/dry-run.ts";
import type { RenderedObject } from "../../shared/render/object.ts";
import type { FleetOptions } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import type { SpokeComparison } from "./effects.ts";
import type { Comparison } from "./fleet.ts";

/** What `diff --server` found. Spokes that answered alike are listed together. */
export interface ServerCheck {
  /** The spokes that accepted every changed object. */
  acceptedSpokes: number;
  findings: (Omit<DryRunFinding, "spoke"> & { spokes: string[] })[];
}

/** Lambda takes 6 MB in a call. */
const MAX_PACKED_BYTES = 5_500_000;
const PARALLEL_CALLS = 4;
const WORST_FIRST = ["Refused", "NotTried", "Warning"];

function batchFor(policy: Policy, changing: SpokeComparison[]): DryRunBatch {
  const objects: RenderedObject[] = [];
  const indexes = new Map<string, number>();
  const indexOf = (object: RenderedObject): number => {
    const key = `${object.id} ${object.hash}`;
    if (!indexes.has(key)) indexes.set(key, objects.push(object) - 1);
    return indexes.get(key) ?? 0;
  };
  const spokes = changing.map(({ spoke, effect, wanted, held }) => {
    const actions = new Map(effect?.objects.map(({ id, action }) => [id, action]));
    return {
      name: spoke.name,
      written: wanted.filter(({ id }) => actions.has(id)).map(indexOf),
      createdIds: [...actions.keys()].filter((id) => actions.get(id) === "created"),
      deleted: (held?.objects ?? []).filter(({ id }) => actions.get(id) === "pruned").map(({ ref }) => ref),
    };
  });
  return { policy, objects, spokes };
}

const notTried = ({ spoke }: SpokeComparison, message: string): DryRunFinding => ({
  spoke: spoke.name,
  outcome: "NotTried",
  message,
});

export async function checkOnServers(
  options: Omit<FleetOptions, "output">,
  { preview, changing, policy }: Comparison,
): Promise<ServerCheck> {
  async function send(some: SpokeComparison[]): Promise<DryRunFinding[]> {
    const batch = packBatch(batchFor(policy, some));
    if (batch.length <= MAX_PACKED_BYTES) {
      return (await control(options, { action: "dryRun", bundle: preview.name, batch })).findings ?? [];
    }
    if (some.length === 1) return some.map((each) => notTried(each, "its changed objects are too large for one call"));
    const half = some.length >> 1;
    return [...(await send(some.slice(0, half))), ...(await send(some.slice(half)))];
  }

  const failing = changing.filter(({ effect }) => effect?.kind === "failing");
  const tried = changing.filter(({ effect }) => effect?.objects.some(({ action }) => action !== "kept"));
  const batches = Map.groupBy(tried, (_, index) => Math.floor(index / SPOKES_PER_DRY_RUN)).values();
  const found = [
    ...(await pMap(batches, send, { concurrency: PARALLEL_CALLS })).flat(),
    ...failing.map((each) => notTried(each, "the manifests cannot be rendered for it")),
  ];

  const doubtful = new Set(found.filter(({ outcome }) => outcome !== "Warning").map(({ spoke }) => spoke));
  const groups = [...Map.groupBy(found, ({ outcome, message }) => `${outcome} ${message}`).values()];
  const findings = groups.flatMap((group) =>
    group.slice(0, 1).map(({ outcome, message }) => ({ outcome, message, spokes: group.map(({ spoke }) => spoke) })),
  );
  return {
    acceptedSpokes: tried.filter(({ spoke }) => !doubtful.has(spoke.name)).length,
    findings: findings.sort((a, b) => WORST_FIRST.indexOf(a.outcome) - WORST_FIRST.indexOf(b.outcome)),
  };
}
