import type { HubName } from "../../api/names.ts";
import { listOnHub } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type BundleState, isGone, isUnreadable } from "../../model/bundle-state.ts";
import type { Outline } from "../../model/outline.ts";
import type { BundleSetState } from "../../model/sets.ts";
import { objectVersion } from "../../sources/hub-inputs.ts";
import { behindTheirRefs, RefPoll } from "../../sources/remote-refs.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { indexClaimsOf } from "../index-claims.ts";
import type { Ports } from "../ports.ts";
import { requeue, requeueNewDependencies } from "../reconcile/requeue.ts";
import { syncBundleSet } from "../sets/sync-bundle-set.ts";
import { PlanningDeferred, stopIfOutOfTime } from "./planning-attempt.ts";
import { type PlanOptions, syncBundle } from "./sync-bundle.ts";
import { syncWindows } from "./sync-windows.ts";

// An object that leaves one Bundle may be moving to a sibling whose event has not arrived yet. So a Bundle that lets
// go of objects prunes nothing until every sibling that has an edit, on the hub or at a shared ref, has been planned.

/** One round of planning all of a namespace's edited Bundles. It gives each Bundle's `drops` counter as it was at the start. */
type Pass = Promise<Map<string, number>>;

/** By invocation and namespace. A Bundle reuses the latest pass if that began after the Bundle's own edit. */
const passes = new WeakMap<Ports, Map<string, Pass>>();

/** Plans the Bundle's siblings if it waits for that, and then lets it prune. */
export async function planSiblings(ports: Ports, row: RowHandle<BundleState>): Promise<void> {
  const { namespace = "", name = "", awaitsSiblings, drops = 0 } = row.last ?? {};
  if (!awaitsSiblings) return;
  const latest = passes.get(ports) ?? new Map<string, Pass>();
  const earlier = latest.get(namespace)?.catch(() => undefined);
  const pass = Promise.resolve(earlier).then((covered) =>
    covered && (covered.get(name) ?? 0) >= drops ? covered : syncUnplanned(ports, namespace),
  );
  passes.set(ports, latest.set(namespace, pass));
  const covered = (await pass).get(name) ?? 0;
  const isOver = await row.update((current) =>
    current?.awaitsSiblings && current.drops <= covered
      ? { ...current, awaitsSiblings: false, requeues: current.requeues + 1 }
      : undefined,
  );
  if (isOver) await requeueGivers(ports, { namespace, name });
}

/** A Bundle that has left an object for this one has kept it meanwhile. */
async function requeueGivers(ports: Ports, receiver: HubName): Promise<void> {
  const { store } = ports;
  const watchers = await store.bundlesNamed(receiver.namespace, await store.directory.watchersOf(receiver));
  await requeue(
    ports,
    watchers.filter(({ watchedBundles }) => watchedBundles.includes(receiver.name)),
  );
}

/** Reconciling the siblings is left to their own events, or else to the sweep. */
async function syncUnplanned(ports: Ports, namespace: string): Pass {
  const outlines = await ports.store.directory.outlines(namespace);
  const sets = await ports.store.sets.all("BundleSet", namespace);
  const poll = new RefPoll(ports.tools, ports.now);
  const isBehind = behindTheirRefs([
    ...outlines.filter((each) => !isGone(each)).flatMap(({ remotes = [] }) => remotes),
    ...sets.flatMap(({ remote }) => remote ?? []),
  ]);
  for (const set of sets) await finishSet(ports, set, set.remote && isBehind(set.remote) ? poll : undefined);
  const behind = new Set(
    outlines.filter((each) => !isGone(each) && each.remotes?.some(isBehind)).map(({ name }) => name),
  );
  const names = behind.union(new Set(await findUnplanned(ports, namespace, outlines)));
  const sync = async (name: string, ifCrashed: PlanOptions["ifCrashed"]): Promise<void> => {
    stopIfOutOfTime(ports);
    const options = { ifCrashed, poll: behind.has(name) ? poll : undefined };
    const { before, row } = await syncBundle(ports, { namespace, name }, options);
    await requeueNewDependencies(ports, before, row.last);
    await indexClaimsOf(ports, { namespace, name });
  };
  // Another planner may be on the same list, so a Bundle that it is working on is planned last.
  const deferred: string[] = [];
  for (const name of names) {
    await sync(name, "Defer").catch((error: unknown) => {
      if (!(error instanceof PlanningDeferred)) throw error;
      deferred.push(name);
    });
  }
  for (const name of deferred) await sync(name, "Plan");
  return new Map(outlines.map(({ name, drops }) => [name, drops]));
}

/** A set that has written only part of a commit has edits that the hub does not show yet. */
async function finishSet(ports: Ports, set: BundleSetState, poll: RefPoll | undefined): Promise<void> {
  if (!set.writer && !poll) return;
  await syncBundleSet(ports, set, poll);
  await syncWindows(ports, set.namespace);
  const after = await ports.store.sets.row("BundleSet", set).read();
  if (after?.writer && after.stall) throw new Error(`the BundleSet ${set.name} has written only part of a commit`);
}

/** The Bundles that have an edit on the hub which their rows lack, or have left it. It takes three lists, however many there are. */
async function findUnplanned({ hub }: Ports, namespace: string, outlines: Outline[]): Promise<string[]> {
  const inputNames = outlines.flatMap(({ inputVersions }) => Object.keys(inputVersions));
  const listInputs = async (kind: "ConfigMap" | "Secret"): Promise<[string, LiveObject][]> => {
    const isRead = inputNames.some((name) => name.startsWith(`${kind}/`));
    return isRead ? (await listOnHub(hub, kind, namespace)).map((live) => [`${kind}/${live.metadata.name}`, live]) : [];
  };
  const [objects, ...listed] = await Promise.all([
    listOnHub(hub, "Bundle", namespace, { isMetadataOnly: true }),
    listInputs("ConfigMap"),
    listInputs("Secret"),
  ]);
  const inputs = new Map(listed.flat());
  const byName = new Map(outlines.map((outline) => [outline.name, outline]));
  const isPlanned = ({ metadata }: LiveObject, outline: Outline | undefined): boolean =>
    outline?.lifecycle === "Live" &&
    !metadata.deletionTimestamp &&
    outline.uid === metadata.uid &&
    outline.generation === metadata.generation &&
    Object.entries(outline.inputVersions).every(([name, version]) => version === objectVersion(inputs.get(name)));
  const unreadable = new Set(outlines.filter(isUnreadable).map(({ name }) => name));
  const onHub = new Set(objects.map(({ metadata }) => metadata.name));
  const edited = objects.filter((object) => !isPlanned(object, byName.get(object.metadata.name)));
  // With these, one pass serves many Bundles that are deleted together.
  const deleted = outlines.filter(({ name, lifecycle }) => lifecycle === "Live" && !onHub.has(name));
  return [...edited.map(({ metadata }) => metadata), ...deleted]
    .map(({ name }) => name)
    .filter((name) => !unreadable.has(name));
}
