import type { HubIdentity } from "../../api/events.ts";
import { listOnHub, readFromHub } from "../../kubernetes/hub.ts";
import type { BundleSetState } from "../../model/sets.ts";
import { idOf, MEMBER_KINDS } from "../../sets/definitions.ts";
import { hashOnHub } from "../../sets/member-objects.ts";
import type { RefPoll } from "../../sources/remote-refs.ts";
import { Failures } from "../failures.ts";
import type { Ports } from "../ports.ts";
import { syncBundleSet } from "./sync-bundle-set.ts";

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
    const live = await readFromHub(hub, member.kind, member);
    return !live || hashOnHub(live) !== set.members[idOf(member)]?.onHub;
  };
  return (await Promise.all(members.map(isEdited))).includes(true);
}

/** The BundleSets that these changes on the hub call for. They go first, so that an edit is put back before it is delivered. */
export async function bundleSetsAffectedBy(ports: Ports, namespace: string, changed: HubIdentity[]): Promise<string[]> {
  const named = changed.filter(({ kind }) => kind === "BundleSet").map(({ name }) => name);
  const members = changed.filter(({ kind }) => MEMBER_KINDS.some((each) => each === kind));
  const sets = members.length > 0 ? await ports.store.sets.bundleSets(namespace) : [];
  for (const set of sets) if (await isAffected(ports, set, members)) named.push(set.name);
  return [...new Set(named)];
}

/** For the sweep and a backfill: every set that is on the hub or in the table. An error in one stops no other. Returns how many there are. */
export async function resyncBundleSets(ports: Ports, namespace: string, poll: RefPoll): Promise<number> {
  const stored = await ports.store.sets.bundleSets(namespace);
  const onHub = await listOnHub(ports.hub, "BundleSet", namespace, { isMetadataOnly: true });
  const failures = new Failures();
  const names = new Set([...stored.map((set) => set.name), ...onHub.map(({ metadata }) => metadata.name)]);
  for (const name of names) await failures.note(syncBundleSet(ports, { namespace, name }, poll));
  failures.throwFirst();
  return names.size;
}
