import type { BundleState } from "./bundle-state.ts";
import type { Releases, WaveRecord } from "./releases.ts";

/** The part of a Bundle's row that its siblings need: what it reads from the hub, and what it wants on spokes. */
export type Outline = Releases &
  Pick<
    BundleState,
    | "namespace"
    | "name"
    | "lifecycle"
    | "uid"
    | "generation"
    | "inputVersions"
    | "remotes"
    | "followed"
    | "drops"
    | "awaitsSiblings"
    | "stall"
    | "withheld"
    | "comeback"
    | "planId"
  >;

/** How far a promotion has got is left out, so that a soak or a halt does not outdate every copy. */
function waveOutline({ released, rollback, incoming }: WaveRecord): WaveRecord {
  const isManual = incoming?.revision.via === "Promotion";
  return {
    released,
    rollback,
    incoming: isManual ? { revision: incoming.revision, sinceMs: 0, isHalted: false } : undefined,
  };
}

export function outlineOf(bundle: BundleState): Outline {
  const { namespace, name, lifecycle, uid, generation, inputVersions, remotes, followed, drops } = bundle;
  const { awaitsSiblings, stall, withheld, comeback, planId, policy, history, waves, spokeRollbacks } = bundle;
  return {
    ...{ namespace, name, lifecycle, uid, generation, inputVersions, remotes, followed, drops },
    ...{ awaitsSiblings, stall, withheld, comeback, planId, policy, spokeRollbacks },
    history: history.slice(0, 1),
    waves: Object.fromEntries(Object.entries(waves).map(([wave, record]) => [wave, waveOutline(record)])),
  };
}

/** Why the hub may want other objects for the Bundle than its revisions hold, if it may. */
export function whyUndecided({ lifecycle, stall, withheld, comeback }: Outline): string | undefined {
  if (lifecycle !== "Live") return undefined;
  if (stall) return "is stalled";
  if (withheld?.reason === "Pinned") return "is pinned, and has an edit waiting";
  return withheld || comeback ? "has an edit that waits for approval" : undefined;
}
