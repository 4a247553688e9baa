import { errorMessage } from "../../api/error-message.ts";
import type { HubName } from "../../api/names.ts";
import { hashJson } from "../../json/hash.ts";
import { hasFinalizer, setFinalizer } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { dependsOnFleet, isRealChange } from "../../rollout/planning/bundle-change.ts";
import { indexClaimsOf } from "../index-claims.ts";
import type { Ports } from "../ports.ts";
import { publishBundleStatus } from "../publish.ts";
import { needsReconcile, reconcile, requeueNewDependencies } from "../reconcile/requeue.ts";
import { PlanningDeferred, stopIfOutOfTime } from "./planning-attempt.ts";
import { planSiblings } from "./siblings.ts";
import { type PlanOptions, type SyncResult, syncBundle } from "./sync-bundle.ts";

/**
 * Brings a Bundle's row in line with the hub, and reconciles the Bundle if it needs that. Returns whether the hub had
 * a real change.
 */
export async function planBundle(ports: Ports, name: HubName, options: PlanOptions = {}): Promise<boolean> {
  stopIfOutOfTime(ports);
  await ports.store.upgrade(name.namespace, ports.now());
  const synced = await syncBundle(ports, name, options);
  const { row, before } = synced;
  try {
    await planSiblings(ports, row);
  } finally {
    // A failure there only delays pruning, so the Bundle is still reconciled.
    await followUp(ports, name, synced);
  }
  const hasChanged = row.last !== undefined && isRealChange(before, row.last);
  if (hasChanged) await indexClaimsOf(ports, name);
  return hasChanged;
}

async function followUp(ports: Ports, name: HubName, { row, before, object }: SyncResult): Promise<void> {
  const bundle = row.last;
  if (!bundle) return;
  if (object) await syncFinalizer(ports, bundle, object);
  if (await needsReconcile(ports, bundle)) {
    await reconcile(ports, [name]);
    await row.read();
  }
  // A reconcile that changed the status has published it too.
  const status = hashJson(row.last?.status ?? {});
  if (object && status !== hashJson(object.status ?? {}) && status === hashJson(bundle.status)) {
    await publishBundleStatus(ports, row);
  }
  await requeueNewDependencies(ports, before, bundle);
}

/** Like `planBundle`, but skips a Bundle that has crashed a planner, so that the caller can do the rest first. */
export function planUnlessCrashed(
  ports: Ports,
  name: HubName,
  options: PlanOptions = {},
): Promise<boolean | "Deferred"> {
  return planBundle(ports, name, { ...options, ifCrashed: "Defer" }).catch((error: unknown) => {
    if (error instanceof PlanningDeferred) return "Deferred";
    throw error;
  });
}

/** After a change to the Spokes, plans the Bundles whose result depends on which Spokes exist. */
export async function planFleetDependants(ports: Ports, namespace: string): Promise<void> {
  const bundles = (await ports.store.bundles(namespace)).filter(dependsOnFleet);
  for (const { name } of bundles) {
    // The sweep plans these Bundles again, so a failure here need not delay the Spokes' other Bundles.
    await planBundle(ports, { namespace, name }, { hasFleetChanged: true }).catch((error: unknown) =>
      ports.log("warn", "planning is left to the sweep", { namespace, name, error: errorMessage(error) }),
    );
  }
}

async function syncFinalizer({ hub }: Ports, bundle: BundleState, object: LiveObject): Promise<void> {
  const { namespace, name, lifecycle, policy } = bundle;
  const isWanted = lifecycle === "Deleting" || (lifecycle === "Live" && policy?.deletionPolicy === "Delete");
  if (hasFinalizer(object) !== isWanted)
    await setFinalizer(hub, { namespace, name, uid: object.metadata.uid }, isWanted);
}
