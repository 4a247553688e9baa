import type { BundleStatus } from "../api/bundle.ts";
import { kubernetesTime } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { activePause } from "../model/holds.ts";
import { serialOf } from "../model/revision.ts";
import { activeRollback } from "../rollout/rollback.ts";
import type { Snapshot } from "../rollout/snapshot.ts";

// What people have done to a Bundle that only the table knows. The status repeats it on the hub, so that the planner
// notices if the table loses it.

const MAX_SHOWN = 10;

function describeInterventions(bundle: BundleState, { holds, selected, nowMs }: Snapshot): string[] {
  const { pin, comeback, rollbacks = [] } = bundle;
  const rollback = activeRollback(bundle);
  const pause = activePause(holds.pause, nowMs) ?? activePause(bundle.pause, nowMs);
  const inForce = rollbacks.filter(({ revision }) =>
    selected.some(({ target }) => target && serialOf(target) === serialOf(revision)),
  );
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

export function listInterventions(bundle: BundleState, snapshot: Snapshot): BundleStatus["interventions"] {
  const known = new Map(bundle.status.interventions?.map(({ message, since }) => [message, since]));
  const listed = describeInterventions(bundle, snapshot)
    .map((message) => ({ message, since: known.get(message) ?? kubernetesTime(snapshot.nowMs) }))
    .sort((a, b) => b.since.localeCompare(a.since));
  return listed.length > 0 ? listed.slice(0, MAX_SHOWN) : undefined;
}
