import type { BundleStatus } from "../api/bundle.ts";
import { kubernetesTime } from "../api/units.ts";
import { activePause } from "../model/holds.ts";
import { scopedRollbacks } from "../rollout/releases/assignments.ts";
import { activeRollback } from "../rollout/releases/rollback.ts";
import type { Shown } from "./shown.ts";

// What people have done to a Bundle that only the table knows. The status repeats it on the hub, so that the planner
// notices if the table loses it.

const MAX_SHOWN = 10;

function describeInterventions({ snapshot: { holds, nowMs }, decision: { bundle, selected } }: Shown): string[] {
  const { pin, comeback } = bundle;
  const rollback = activeRollback(bundle);
  const pause = activePause(holds.pause, nowMs) ?? activePause(bundle.pause, nowMs);
  const targets = new Set(selected.map(({ target }) => target?.revision.serial));
  const inForce = scopedRollbacks(bundle).filter(({ revision }) => targets.has(revision.serial));
  return [
    comeback?.doubt && "a hold that waits for approval",
    rollback && `a rollback to revision ${rollback.to} by ${rollback.by}`,
    pin && `a pin by ${pin.by}`,
    pause && `a pause by ${pause.by}`,
    ...inForce.map(({ wave, spoke, revision, by }) => {
      const scope = spoke ? `spoke ${spoke}` : `wave ${wave}`;
      return `a rollback of ${scope} to revision ${revision.number} by ${by}`;
    }),
  ].filter((message) => message !== undefined);
}

export function listInterventions(shown: Shown): BundleStatus["interventions"] {
  const { bundle, nowMs } = shown.snapshot;
  const known = new Map(bundle.status.interventions?.map(({ message, since }) => [message, since]));
  const listed = describeInterventions(shown)
    .map((message) => ({ message, since: known.get(message) ?? kubernetesTime(nowMs) }))
    .sort((a, b) => b.since.localeCompare(a.since));
  return listed.length > 0 ? listed.slice(0, MAX_SHOWN) : undefined;
}
