import pMap from "p-map";
import type { HubName } from "../../api/names.ts";
import type { RequestFor } from "../../api/requests.ts";
import { firstNames, someNames } from "../../api/some-names.ts";
import { kubernetesTime } from "../../api/units.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { activePause, NO_HOLDS, type Pause } from "../../model/holds.ts";
import { EVERY_SPOKE, type Reach, type RecordEntry, type Recorded, withEntries } from "../../model/record.ts";
import type { Signature } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isPauseTarget } from "../../report/act-outlook.ts";
import { describeWithheld } from "../../report/headline.ts";
import { withEntry } from "../../rollout/releases/entries.ts";
import type { Ports } from "../ports.ts";
import { publishSpokeStatus } from "../publish.ts";
import { reconcile, requeue, requeueForSpokes, requeueTeams, withRequeue } from "../reconcile/requeue.ts";
import { planNow, RefusedError, requireBundle } from "./command.ts";

/** The sweep publishes the statuses of any further Spokes. */
const MAX_STATUSES_AT_ONCE = 500;

function describeState(pause: Pause | undefined): string {
  if (!pause) return "resumed";
  return pause.untilMs === undefined ? "paused" : `paused until ${kubernetesTime(pause.untilMs)}`;
}

/** A pause that is set, or without one lifted. */
interface PauseChange {
  pause: Pause | undefined;
  signature: Signature;
}

function entryFor({ pause, signature }: PauseChange, what: string): Omit<RecordEntry, "reach"> {
  return {
    kind: pause ? "Pause" : "Resume",
    ...signature,
    reason: pause?.reason,
    message: `${what} ${describeState(pause)}`,
  };
}

/** Lifting a pause that is not there is no news. */
function withPause<Row extends Recorded & { pause?: Pause }>(
  row: Row,
  change: PauseChange,
  what: string,
  reach: Reach,
): Row {
  const isNews = change.pause ?? activePause(row.pause, change.signature.atMs);
  const changed = { ...row, pause: change.pause };
  return isNews ? withEntries(changed, { ...entryFor(change, what), reach }) : changed;
}

/** Sets a pause or, without one, lifts it. Returns the message for the user. */
export async function setPause(
  ports: Ports,
  { namespace, target }: RequestFor<"pause" | "resume">,
  signature: Signature,
  pause: Pause | undefined,
): Promise<string> {
  const [state, change] = [describeState(pause), { pause, signature }];
  if (target.kind === "bundle") {
    const name = { namespace, name: target.name };
    return pause ? pauseBundle(ports, name, pause) : resumeBundle(ports, name, signature);
  }
  if (target.kind === "spoke") {
    const [spoke] = await setSpokePauses(ports, namespace, [target.name], change);
    if (!spoke) throw new RefusedError(`there is no Spoke ${target.name} in ${namespace}`);
    if (!pause && activePause(spoke.ownerPause, ports.now()))
      return `spoke/${target.name} is resumed, but its owner's pause is still in force`;
    return `spoke/${target.name} is ${state}${!pause && spoke.isPaused ? ", but it still has spec.paused" : ""}`;
  }
  if (target.kind === "spokes" || target.kind === "named") {
    const matching = (await ports.store.spokes(namespace))
      .filter((spoke) => isPauseTarget(target, spoke))
      .map(({ name }) => name);
    const absent = target.kind === "named" ? [...new Set(target.names).difference(new Set(matching))] : [];
    if (absent.length > 0) throw new RefusedError(`there is no Spoke ${firstNames(absent)} in ${namespace}`);
    const spokes = await setSpokePauses(ports, namespace, matching, change);
    if (spokes.length === 0) throw new RefusedError(`no Spoke in ${namespace} matches the selector`);
    const names = (some: SpokeState[]): string => someNames(some.map((spoke) => ({ spoke })));
    const still = pause ? [] : spokes.filter(({ isPaused }) => isPaused);
    const but = still.length > 0 ? `, but spec.paused still holds ${names(still)}` : "";
    return `${names(spokes)} ${spokes.length > 1 ? "are" : "is"} ${state}${but}`;
  }
  await ports.store
    .holds(namespace)
    .update((holds = NO_HOLDS) => withPause(holds, change, "All deliveries were", EVERY_SPOKE));
  await requeue(ports, await ports.store.existingBundles(namespace));
  await requeueTeams(ports, namespace);
  return `all deliveries in ${namespace} are ${state}`;
}

/** Returns the Spokes that exist. */
async function setSpokePauses(
  ports: Ports,
  namespace: string,
  names: string[],
  change: PauseChange,
): Promise<SpokeState[]> {
  const rows = names.map((name) => ports.store.spoke({ namespace, name }));
  const requeueToken = ports.nonce();
  const changed = (spoke: SpokeState): SpokeState =>
    withPause({ ...spoke, requeueToken }, change, "Deliveries were", { spoke: spoke.name, labels: spoke.labels });
  await pMap(rows, (row) => row.update((spoke) => spoke && changed(spoke)), { concurrency: 25 });
  const spokes = rows.flatMap(({ last }) => last ?? []);
  await requeueForSpokes(ports, namespace, spokes);
  await pMap(rows.slice(0, MAX_STATUSES_AT_ONCE), (row) => publishSpokeStatus(ports, row), { concurrency: 16 });
  return spokes;
}

async function pauseBundle(ports: Ports, name: HubName, pause: Pause): Promise<string> {
  await requireBundle(ports, name);
  const entry = entryFor({ pause, signature: { by: pause.by, atMs: pause.atMs } }, "The Bundle was");
  await ports.store
    .bundle(name)
    .update((bundle) => bundle && withRequeue(withEntry({ ...bundle, pause }, entry), ports.now()));
  await reconcile(ports, [name]);
  return `bundle/${name.name} is ${describeState(pause)}`;
}

/** Lifts the pause if there is one, and otherwise the pin. Lifting both would undo a rollback before it was delivered. */
async function resumeBundle(ports: Ports, name: HubName, signature: Signature): Promise<string> {
  // A tombstone's pause can be lifted too, since it would hold the next Bundle of that name.
  const stored = await ports.store.bundle(name).read();
  const { pin, policy } = stored?.pause ? stored : await requireBundle(ports, name);
  const pause = activePause(stored?.pause, ports.now());
  const isUnpinning = pin && !pause;
  // The hub's content was ignored while the Bundle was pinned, so it has to be planned as if it were new.
  const lifted = isUnpinning
    ? { pin: undefined, hubContentHash: undefined, fingerprint: undefined }
    : { pause: undefined };
  const entry = {
    kind: "Resume",
    ...signature,
    message: `The Bundle was ${isUnpinning ? "unpinned" : "resumed"}`,
  } as const;
  const resumed = (bundle: BundleState): BundleState =>
    pin || pause ? withEntry({ ...bundle, ...lifted }, entry) : { ...bundle, ...lifted };
  await ports.store.bundle(name).update((bundle) => bundle && withRequeue(resumed(bundle), ports.now()));
  const planned = isUnpinning ? await planNow(ports, name) : undefined;
  await reconcile(ports, [name]);
  const holds = [
    planned && describeWithheld(planned),
    pin && pause && "it is still pinned until the next `resume`",
    policy?.paused && "it still has spec.paused",
    activePause((await ports.store.holds(name.namespace).read())?.pause, ports.now()) &&
      "`pause --all` is still in force",
  ].filter(Boolean);
  return `bundle/${name.name} is resumed${holds.length > 0 ? `, but ${holds.join(", and ")}` : ""}`;
}
