import type { BundleSetSpec } from "../api/sets.ts";
import { remoteFields, remoteName } from "../api/sources.ts";
import type { DefinitionFiles, FetchFailure, Remote, Resolved } from "../api/tools.ts";
import type { KubeApi } from "../kubernetes/api.ts";
import { listOnHub } from "../kubernetes/hub.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { Stall } from "../model/bundle-state.ts";
import type { BundleSetState } from "../model/sets.ts";
import { type SetFacts, writtenAt } from "../sets/bundle-set-plan.ts";
import { idOf, MAX_MEMBERS, MEMBER_KINDS, type MemberKind, readDefinitions } from "../sets/definitions.ts";
import { hashOnHub } from "../sets/member-objects.ts";
import type { Backend } from "./backend.ts";
import { findUntouched, type Reader } from "./untouched-bundles.ts";

/** One commit of a BundleSet's repository, with what it takes to read more of it. */
export interface SetCommit {
  spec: BundleSetSpec;
  remote: Remote;
  resolved: Resolved;
  commit: string;
  files: DefinitionFiles;
}

export function fetchStall({ source }: Remote, { error, isInvalid }: FetchFailure): Stall {
  return { reason: isInvalid ? "InvalidManifest" : "SourceUnavailable", message: `${remoteName(source)}: ${error}` };
}

async function listMembersOnHub(hub: KubeApi, namespace: string): Promise<Map<string, LiveObject>> {
  const ofKind = async (kind: MemberKind): Promise<[string, LiveObject][]> =>
    (await listOnHub(hub, kind, namespace)).map((live) => [idOf({ kind, name: live.metadata.name }), live]);
  return new Map((await Promise.all(MEMBER_KINDS.map(ofKind))).flat());
}

/** Gathers all that the plan of a BundleSet reads, for the planner and for previews. */
export async function loadSetFacts(
  backend: Backend,
  hub: KubeApi,
  stored: BundleSetState,
  { spec, remote, resolved, commit, files }: SetCommit,
): Promise<SetFacts | { stall: Stall }> {
  const { namespace, name, members, applied, heldDeletions } = stored;
  const definitions = readDefinitions(stored, spec, files);
  const count = definitions.valid.size + definitions.faults.length;
  if (count > MAX_MEMBERS) {
    const message = `it defines ${count} objects, and the limit is ${MAX_MEMBERS}. Split them over several BundleSets.`;
    return { stall: { reason: "InvalidManifest", message } };
  }
  const [onHub, sets] = await Promise.all([
    listMembersOnHub(hub, namespace),
    listOnHub(hub, "BundleSet", namespace, { isMetadataOnly: true }),
  ]);

  const defined = [...onHub].filter(([id, live]) => live.kind === "Bundle" && definitions.valid.has(id));
  // Each member has been compared with the commit that was last applied.
  const isSettled = (id: string): boolean => applied?.commit === commit && Object.hasOwn(members, id);
  const readers = defined.flatMap(([id, object]): Reader[] => {
    const member = members[id];
    const earlier = member ? member.commit : writtenAt(object);
    const isEdited = member !== undefined && member.onHub !== hashOnHub(object);
    if (isSettled(id) || isEdited || !earlier || earlier === commit) return [];
    return [{ object, moves: (source) => remoteFields(source).commit === earlier }];
  });
  const same = await findUntouched(backend, { namespace, remote, resolved }, readers);
  if ("error" in same) return { stall: fetchStall(remote, same) };
  const settled = defined.filter(([id]) => isSettled(id)).map(([, { metadata }]) => metadata.name);
  return {
    ...{ definitions, onHub, members, heldDeletions },
    origin: { set: { namespace, name }, git: spec.git, commit, note: files.note },
    otherSets: new Set(sets.map(({ metadata }) => metadata.name).filter((other) => other !== name)),
    untouched: same.union(new Set(settled)),
  };
}
