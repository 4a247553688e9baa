import type { Condition } from "../api/common.ts";
import { errorMessage } from "../api/error-message.ts";
import { BUNDLE_SET_LABEL, type HubName } from "../api/names.ts";
import { type BundleSetStatus, bundleSetStatus, type SetKind } from "../api/sets.ts";
import { hashJson } from "../json/hash.ts";
import { readFromHub, writeStatus } from "../kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../kubernetes/resources.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { type BundleSetState, memberBundles, type SpokeSetState } from "../model/sets.ts";
import { conditionsFor } from "../report/conditions.ts";
import { statusHeadline } from "../report/headline.ts";
import {
  bundleSetReport,
  isWorse,
  memberHeadline,
  ownHeadline,
  type SetHeadline,
  spokeSetReport,
  worstMember,
} from "../report/sets.ts";
import type { Ports } from "./ports.ts";

const MAX_PATCHES = 4;
const SHOWN = 5;
const MEMBERS_AHEAD = 50;

async function buildStatus(
  { store, now }: Ports,
  set: BundleSetState | SpokeSetState,
  earlier: Condition[] | undefined,
): Promise<object> {
  const report = "members" in set ? bundleSetReport(set, await store.bundles(set.namespace)) : spokeSetReport(set);
  const { members, waitingFor, problems, warnings } = report;
  const { generation } = set;
  return {
    observedGeneration: generation,
    ...("members" in set
      ? { bundles: members.length, lastAppliedCommit: set.changedCommit, waitingFor }
      : { spokes: members.length }),
    problems: problems.length > 0 ? problems.slice(0, SHOWN) : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
    conditions: conditionsFor(report, { earlier, generation, nowMs: now() }),
  };
}

/** After each patch it looks again, since a Bundle may have changed meanwhile and gone by the status before. */
export async function publishSetStatus(ports: Ports, kind: SetKind, name: HubName): Promise<void> {
  for (let patches = 0; patches < MAX_PATCHES; patches++) {
    const object = await readFromHub(ports.hub, kind, name);
    const set = await ports.store.sets.row(kind, name).read();
    if (!object || set?.uid !== object.metadata.uid) return;
    const status = await buildStatus(ports, set, bundleSetStatus.safeParse(object.status).data?.conditions);
    if (hashJson(status) === hashJson(object.status ?? {})) return;
    await writeStatus(ports.hub, kind, set, status);
  }
}

/** Whether the set's status may no longer be true, now that this Bundle has a new one. */
function isOutdatedBy({ name, status }: BundleState, published: BundleSetStatus): boolean {
  const [shown, own] = [statusHeadline(published), memberHeadline(name, statusHeadline(status))];
  if (published.waitingFor === name) return own.message !== shown.message;
  const isAboutSetItself = published.waitingFor === undefined && (shown.state === "Stalled" || shown.state === "Held");
  return !isAboutSetItself && isWorse(own.state, shown.state);
}

/**
 * For a set that is Reconciling, once the Bundle that it names has moved on. Bundles go in the order of their names, so
 * one of the next few is usually still at work, and a large set need not read them all each time. Returns whether one was.
 */
async function nameNextBundle(
  { hub, store, now }: Ports,
  name: HubName,
  object: LiveObject,
  published: BundleSetStatus,
): Promise<boolean> {
  const { waitingFor = "", conditions, observedGeneration } = published;
  const set = await store.sets.row("BundleSet", name).read();
  if (set?.uid !== object.metadata.uid || set.generation !== observedGeneration) return false;
  const members = memberBundles(set);
  const isRolling = statusHeadline(published).state === "Reconciling" && !set.writer && !ownHeadline("BundleSet", set);
  if (!isRolling || members.length <= MEMBERS_AHEAD) return false;

  const worstOf = async (some: typeof members): Promise<SetHeadline> =>
    worstMember(
      some,
      await store.bundlesNamed(
        name.namespace,
        some.map((member) => member.name),
      ),
    );
  const next = await worstOf(members.filter((member) => member.name >= waitingFor).slice(0, MEMBERS_AHEAD));
  if (next.state !== "Reconciling") return false;
  const status = {
    ...published,
    waitingFor: next.waitingFor,
    conditions: conditionsFor(next, { earlier: conditions, generation: set.generation, nowMs: now() }),
  };
  try {
    // Only over the status that was read, since another Bundle may just have made the set Stalled.
    await writeStatus(hub, "BundleSet", set, status, object.metadata.resourceVersion);
  } catch (error) {
    if (hasStatus(error, 422) || hasStatus(error, 409)) return false;
    throw error;
  }
  // That Bundle may have finished meanwhile, and gone by the status before.
  return (await worstOf(members.filter((member) => member.name === next.waitingFor))).message === next.message;
}

/** Most changes to a Bundle's status leave its set's as it is, and cost one read. What fails here is left to the sweep. */
export async function publishSetOf(ports: Ports, bundle: BundleState): Promise<void> {
  const name = bundle.labels[BUNDLE_SET_LABEL];
  if (!name) return;
  const set = { namespace: bundle.namespace, name };
  try {
    const object = await readFromHub(ports.hub, "BundleSet", set);
    const published = bundleSetStatus.safeParse(object?.status).data ?? {};
    if (!object || !isOutdatedBy(bundle, published)) return;
    const isPassedOn = published.waitingFor === bundle.name && (await nameNextBundle(ports, set, object, published));
    if (!isPassedOn) await publishSetStatus(ports, "BundleSet", set);
  } catch (error) {
    ports.log("warn", "a status could not be written to the hub", {
      kind: "BundleSet",
      name,
      error: errorMessage(error),
    });
  }
}
