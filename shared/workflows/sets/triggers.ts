import pMap from "p-map";
import type { HubIdentity } from "../../api/events.ts";
import type { HubName } from "../../api/names.ts";
import { SET_KINDS, type SetKind } from "../../api/sets.ts";
import { listOnHub, readFromHub } from "../../kubernetes/hub.ts";
import type { BundleSetState } from "../../model/sets.ts";
import { idOf, MEMBER_KINDS, type MemberKind } from "../../sets/definitions.ts";
import { hashOnHub } from "../../sets/member-objects.ts";
import type { RefPoll } from "../../sources/remote-refs.ts";
import { Failures } from "../failures.ts";
import type { Ports } from "../ports.ts";
import { syncBundleSet } from "./sync-bundle-set.ts";
import { syncSpokeSet } from "./sync-spoke-set.ts";

// When sets are planned.

/** Up to this many changed objects are read one by one. For more, planning the set costs less. */
const MAX_SINGLE_READS = 20;

/** Most events about a set's objects come from the set's own writes, and call for nothing. */
async function isAffected({ hub }: Ports, set: BundleSetState, changed: HubIdentity[]): Promise<boolean> {
  // An object that is not the set's may be one whose name it could not take.
  if (set.writer || set.problemCount > 0) return true;
  const members = changed.filter((each) => Object.hasOwn(set.members, idOf(each)));
  if (members.length > MAX_SINGLE_READS) return true;
  const isEdited = async (member: HubIdentity): Promise<boolean> => {
    const live = await readFromHub(hub, member.kind as MemberKind, member);
    return !live || hashOnHub(live) !== set.members[idOf(member)]?.onHub;
  };
  return (await Promise.all(members.map(isEdited))).includes(true);
}

export function syncSet(ports: Ports, kind: SetKind, name: HubName, poll?: RefPoll): Promise<void> {
  return kind === "BundleSet" ? syncBundleSet(ports, name, poll) : syncSpokeSet(ports, name);
}

/** The sets that these changes on the hub call for. They go first, so that an edit is put back before it is delivered. */
export async function setsAffectedBy(
  ports: Ports,
  namespace: string,
  changed: HubIdentity[],
): Promise<{ kind: SetKind; name: string }[]> {
  const named = SET_KINDS.flatMap((kind) =>
    changed.filter((each) => each.kind === kind).map(({ name }) => ({ kind, name })),
  );
  const members = changed.filter(({ kind }) => MEMBER_KINDS.some((each) => each === kind));
  for (const set of members.length > 0 ? await ports.store.sets.all("BundleSet", namespace) : [])
    if (await isAffected(ports, set, members)) named.push({ kind: "BundleSet", name: set.name });
  return [...new Map(named.map((set) => [idOf(set), set])).values()];
}

/** For the sweep and a backfill: each set of this kind on the hub or in the table. An error in one stops no other. Returns how many there are. */
export async function resyncSets(ports: Ports, kind: SetKind, namespace: string, poll?: RefPoll): Promise<number> {
  const stored = await ports.store.sets.all(kind, namespace);
  const onHub = await listOnHub(ports.hub, kind, namespace, { isMetadataOnly: true });
  const failures = new Failures();
  const names = new Set([...stored.map((set) => set.name), ...onHub.map(({ metadata }) => metadata.name)]);
  await pMap(names, (name) => failures.note(syncSet(ports, kind, { namespace, name }, poll)), { concurrency: 2 });
  failures.throwFirst();
  return names.size;
}
