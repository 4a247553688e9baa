import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import type { HubName } from "../../api/names.ts";
import type { BackfillOutcome, BackfillRequest, BackfillResult } from "../../api/requests.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import { isGone } from "../../model/bundle-state.ts";
import { inventoryRef } from "../../model/delivery.ts";
import { grantOf } from "../../model/spoke.ts";
import type { ShownDelivery, ShownSpoke } from "../../report/spoke-summary.ts";
import { readBundleView } from "../../report/view.ts";
import { describePlanning } from "../../rollout/planning/planning.ts";
import { RefPoll } from "../../sources/remote-refs.ts";
import { bundlePrefix } from "../../store/keys.ts";
import { Failures } from "../failures.ts";
import { planBundle, planUnlessCrashed } from "../plan/plan-bundle.ts";
import { planSpokes } from "../plan/plan-spoke.ts";
import { pollKnownRefs } from "../plan/poll-refs.ts";
import { allBundleNames, resyncSpokes } from "../plan/resync.ts";
import { syncWindowsOver } from "../plan/sync-windows.ts";
import { notServedMessage, type Ports } from "../ports.ts";
import { requeue, withRequeue } from "../reconcile/requeue.ts";
import { resyncSets } from "../sets/triggers.ts";
import { previewBackfill } from "./preview.ts";
import { requestMissingCredentials, restoreContent } from "./repair.ts";

/** The `backfill` function: reads the hub afresh, ends back-offs and reconciles. It returns once the work has been started. */
export async function handleBackfill(ports: Ports, request: BackfillRequest): Promise<BackfillResult> {
  const { namespace: only, bundle, spoke, dryRun } = request;
  if (only && !ports.namespaces.includes(only)) throw new Error(notServedMessage(ports, only));
  const namespaces = only ? [only] : ports.namespaces;
  if (spoke) await requireSpoke(ports, namespaces, spoke);
  const bundles: BackfillResult["bundles"] = [];
  const failures = new Failures();
  const poll = new RefPoll(ports.tools, ports.now);

  async function backfillNamespace(namespace: string): Promise<void> {
    if (!dryRun) {
      if (!spoke) await failures.note(resyncSets(ports, "BundleSet", namespace, poll));
      if (!bundle) await failures.note(resyncSets(ports, "SpokeSet", namespace));
      await syncWindowsOver(ports, namespace);
      await failures.note(requestMissingCredentials(ports, namespace));
      await failures.note(spoke ? planSpokes(ports, namespace, [spoke]) : resyncSpokes(ports, namespace));
      if (!bundle) await failures.note(pollKnownRefs(ports, namespace, poll));
    }
    const backfill = dryRun ? previewBackfill : backfillBundle;
    for (const name of bundle ? [bundle] : await allBundleNames(ports, namespace)) {
      try {
        bundles.push({ namespace, name, ...(await backfill(ports, { namespace, name }, request, poll)) });
      } catch (error) {
        failures.add(`${namespace}/${name}: ${errorMessage(error)}`);
      }
    }
  }

  for (const namespace of namespaces) await failures.note(backfillNamespace(namespace));
  failures.throwAs("all was done except");
  return { dryRun, bundles };
}

async function requireSpoke({ hub, store }: Ports, namespaces: string[], name: string): Promise<void> {
  const found = await pMap(
    namespaces,
    async (namespace) =>
      (await readFromHub(hub, "Spoke", { namespace, name })) ?? grantOf(await store.spoke({ namespace, name }).read()),
  );
  if (!found.some(Boolean)) throw new Error(`there is no Spoke ${name} in ${namespaces.join(", ")}`);
}

async function backfillBundle(
  ports: Ports,
  name: HubName,
  { bundle: named, spoke, force }: BackfillRequest,
  poll: RefPoll,
): Promise<BackfillOutcome> {
  const { store } = ports;
  await restoreContent(ports, name);
  // A Bundle that has crashed a planner is tried only when it is asked for by name.
  const hasChanged = named
    ? await planBundle(ports, name, { hasFleetChanged: true, ifCrashed: "Retry", poll })
    : await planUnlessCrashed(ports, name, { hasFleetChanged: true, poll });
  const bundle = await store.bundle(name).read();
  const unplanned = bundle && hasChanged === "Deferred" ? describePlanning(bundle, ports.now()) : undefined;
  if (bundle && isGone(bundle) && unplanned) return { outcome: "Changed", spokesBehind: 0, message: unplanned };
  if (!bundle || isGone(bundle)) return { outcome: "Gone", spokesBehind: 0 };
  const { selected, leaving } = await readBundleView(ports, bundle, ports.now);
  const isInScope = (progress: ShownDelivery): boolean => !spoke || progress.spoke.name === spoke;
  const inScope = selected.filter(isInScope);
  // Listed after the rows were read, so that every inventory which they name has been written.
  const storedKeys = new Set(await store.bucket.list(bundlePrefix(name)));
  const needsRecheck = ({ delivery, state }: ShownSpoke): boolean => {
    if (!delivery) return false;
    const isStuck = delivery.lastError || delivery.wait || state === "failed" || state === "unreachable";
    const inventory = inventoryRef(delivery);
    return force || Boolean(isStuck) || (inventory !== undefined && !storedKeys.has(inventory.key));
  };
  const failedRemovals = leaving.filter((progress) => isInScope(progress) && progress.delivery?.lastError);
  const toRecheck = [...inScope.filter(needsRecheck), ...failedRemovals];
  // A recheck ends a back-off, and with force skips the hashes. The rollout still decides which revision the spoke gets.
  const id = ports.nonce();
  const recheck = {
    id,
    backfillId: id,
    cause: force ? "backfill --force" : "backfill",
    ...(force && { isForced: true }),
  };
  const requestRecheck = (progress: ShownDelivery): Promise<boolean> =>
    store
      .delivery(name, progress.spoke.name)
      .update((delivery) => delivery && { ...delivery, recheck: { ...delivery.recheck, ...recheck } });
  await pMap(toRecheck, requestRecheck, { concurrency: 25 });
  if (toRecheck.length > 0) await store.bundle(name).update((current) => current && withRequeue(current, ports.now()));
  await requeue(ports, [name]);
  return {
    outcome: bundle.stall ? "Stalled" : hasChanged ? "Changed" : "Unchanged",
    revision: bundle.history[0]?.number,
    spokesBehind: inScope.filter(({ state }) => force || state !== "ready").length,
    message: bundle.stall?.message ?? unplanned,
  };
}
