import type { BundleSetSpec } from "../../api/sets.ts";
import type { DefinitionFiles } from "../../api/tools.ts";
import { fetchStall, type SetCommit } from "../../content/bundle-set-facts.ts";
import { hashJson } from "../../json/hash.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import type { Stall } from "../../model/bundle-state.ts";
import { commitIn } from "../../model/commits.ts";
import { asAccepted, type RemoteState } from "../../model/remotes.ts";
import { type BundleSetState, DEFINITIONS_FORMAT } from "../../model/sets.ts";
import { ridingOutOutage } from "../../rollout/planning/host-outages.ts";
import { definitionPlaces } from "../../sets/bundle-set-spec.ts";
import { RefPoll, refLookupFor } from "../../sources/remote-refs.ts";
import { definitionsKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";

export interface RepositoryReading {
  remote?: RemoteState;
  /** Why the newest commit cannot be read. */
  stall?: Stall;
  /** The newest commit or, during a stall, the one that was last applied. */
  at?: SetCommit;
}

export const filesHashOf = ({ note: _note, ...files }: DefinitionFiles): string => hashJson(files).slice(-24);

/** Reads a BundleSet's definitions. Without `poll`, the host is asked only about a ref that is new to the set. */
export async function readRepository(
  ports: Ports,
  stored: BundleSetState,
  { spec, generation }: { spec: BundleSetSpec; generation: number },
  poll: RefPoll | undefined,
): Promise<RepositoryReading> {
  const { store, hub, tools } = ports;
  const { namespace, applied } = stored;
  const { secretName } = spec.git;
  const secret = secretName ? await readFromHub(hub, "Secret", { namespace, name: secretName }) : undefined;
  const { refId: _refId, ...remote } = refLookupFor({ git: spec.git }, secret);

  async function lastApplied(): Promise<SetCommit | undefined> {
    // A later commit may be half written, and must not be undone.
    if (applied?.generation !== generation || stored.writer) return undefined;
    const files = await store.get(definitionsKey(stored), DEFINITIONS_FORMAT);
    if (!files || filesHashOf(files) !== applied.filesHash) return undefined;
    const { commit } = applied;
    return { spec, remote, resolved: { pin: commit, label: commit }, commit, files };
  }

  if (secretName && !secret) {
    const message = `Secret/${secretName} does not exist. Create it, or take it out of the BundleSet.`;
    return { remote: stored.remote, stall: { reason: "SourceMissing", message }, at: await lastApplied() };
  }
  const known = stored.remote ? [stored.remote] : [];
  const asksAgain = ({ answer }: RemoteState): boolean =>
    poll !== undefined || (generation !== stored.generation && "error" in answer);
  const lookups = [refLookupFor({ git: spec.git }, secret)];
  const [polled] = await (poll ?? new RefPoll(tools, ports.now)).resolve(namespace, lookups, known, asksAgain);
  const state = ridingOutOutage(polled as RemoteState, known);
  const { answer } = state;
  if ("error" in answer) return { remote: state, stall: fetchStall(remote, answer), at: await lastApplied() };

  const commit = commitIn(answer.label) as string;
  const current = applied?.commit === commit ? await lastApplied() : undefined;
  if (current) return { remote: asAccepted(state), at: current };
  const resolved = { pin: commit, label: answer.label };
  const files = await tools.definitions({ namespace, remote, resolved, places: definitionPlaces(spec) });
  if ("error" in files) return { remote: state, stall: fetchStall(remote, files), at: await lastApplied() };
  // A planner that is behind may overwrite this with an older copy. Its hash then differs, and it is fetched again.
  if (applied?.commit === commit || applied?.filesHash !== filesHashOf(files))
    await store.put(definitionsKey(stored), DEFINITIONS_FORMAT, files);
  return { remote: asAccepted(state), at: { spec, remote, resolved, commit, files } };
}
