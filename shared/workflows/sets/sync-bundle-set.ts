import type { HubName } from "../../api/names.ts";
import { isGitHost, notifications } from "../../api/notifications.ts";
import type { BundleSetSpec } from "../../api/sets.ts";
import { remoteFields } from "../../api/sources.ts";
import { loadSetFacts } from "../../content/bundle-set-facts.ts";
import { hashJson } from "../../json/hash.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import type { Stall } from "../../model/bundle-state.ts";
import { commitIn } from "../../model/commits.ts";
import { type BundleSetState, newSetState } from "../../model/sets.ts";
import type { WantedStatus } from "../../report/commit-statuses.ts";
import { ownHeadline } from "../../report/sets.ts";
import { planBundleSet } from "../../sets/bundle-set-plan.ts";
import { parseBundleSet } from "../../sets/bundle-set-spec.ts";
import type { RefPoll } from "../../sources/remote-refs.ts";
import { definitionsKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";
import { filesHashOf, readRepository } from "./read-repository.ts";
import { SetRow } from "./set-row.ts";
import { syncAndPublish } from "./sync-and-publish.ts";
import { type Written, writeMembers } from "./write-members.ts";

/**
 * Brings a BundleSet's Bundles and DeliveryWindows on the hub in line with its repository. Their own events then have
 * them planned. With `poll`, it first looks for a new commit.
 */
export async function syncBundleSet(ports: Ports, name: HubName, poll?: RefPoll): Promise<void> {
  await syncAndPublish(ports, "BundleSet", name, () => attempt(ports, name, poll));
}

async function attempt(ports: Ports, name: HubName, poll: RefPoll | undefined): Promise<void> {
  const row = new SetRow(ports, "BundleSet", ports.store.sets.row("BundleSet", name));
  // The row first and the hub second, so that what is committed is never older than what it replaces.
  const found = await row.read();
  const object = await readFromHub(ports.hub, "BundleSet", name);
  if (!object || object.metadata.deletionTimestamp) {
    if (found) await ports.store.bucket.remove([definitionsKey(name)]);
    return row.remove();
  }
  const { uid, generation = 0 } = object.metadata;
  const stored = found?.uid === uid ? found : { ...newSetState(name, uid), members: {} };
  const parsed = parseBundleSet(object);
  if ("stall" in parsed) return row.commit({ ...stored, generation, stall: parsed.stall });

  const { spec } = parsed;
  const { remote, stall, at } = await readRepository(ports, stored, { spec, generation }, poll);
  const receivers = notifications.safeParse(spec.defaults.notifications).data;
  const seen: BundleSetState = { ...stored, generation, remote, stall, receivers };
  const stallWith = (state: BundleSetState): Promise<void> => row.commit(state, commitStatusOf(state, stored, 0));
  if (!at) return stallWith(seen);
  const facts = await loadSetFacts(ports, ports.hub, stored, at);
  if ("stall" in facts) return stallWith({ ...seen, stall: facts.stall });

  const { steps, problems, heldDeletions } = planBundleSet(facts);
  const changeCount = steps.filter(({ action }) => action !== "Keep").length;
  const write = (checkLease: () => void): Promise<Written> => writeMembers(ports, facts.origin, steps, checkLease);
  const written = changeCount > 0 ? await row.writing(seen, write) : await write(() => {});
  const isEmpty = problems.length === 0 && steps.every(({ action }) => action === "Delete");
  const next: BundleSetState = {
    ...seen,
    writer: undefined,
    stall: stall ?? (isEmpty ? emptyStall(spec) : undefined),
    applied: { commit: at.commit, generation, filesHash: filesHashOf(at.files) },
    changedCommit: hashJson(written.members) === hashJson(stored.members) ? stored.changedCommit : at.commit,
    members: written.members,
    problems: [...problems, ...written.problems],
    problemCount: problems.length + written.problems.length,
    warnings: facts.definitions.warnings.slice(0, 5),
    heldDeletions,
  };
  await row.commit(next, commitStatusOf(next, stored, changeCount));
}

function emptyStall({ git, folders }: BundleSetSpec): Stall {
  const places = [git.path && `in ${git.path}`, folders && `at ${folders}`].filter(Boolean).join(" or ");
  return {
    reason: "EmptySources",
    message: `the repository defines no Bundle${places && ` ${places}`}. Check the paths.`,
  };
}

/** One status for the whole set, so that a commit which bears on none of its Bundles costs one request. */
function commitStatusOf(set: BundleSetState, before: BundleSetState, changeCount: number): WantedStatus[] {
  const { remote, namespace, name } = set;
  if (!set.receivers?.some(isGitHost) || !remote) return [];
  const commit = "label" in remote.answer ? commitIn(remote.answer.label) : undefined;
  const known = before.outbox.statuses.filter((status) => (commit ?? status.commit) === status.commit);
  const own = ownHeadline("BundleSet", set);
  if (!commit || known.some(({ state }) => state === "Success")) return known;

  const about = { commit, repository: remoteFields(remote.source).url, context: `${namespace}/bundleset:${name}` };
  if (own) return [{ ...about, state: own.state === "Stalled" ? "Failure" : "Waiting", description: own.message }];
  const hasChanged = changeCount > 0 || set.changedCommit === commit;
  const description = hasChanged
    ? "It is on the hub. Each Bundle that it changes has a status of its own."
    : "No change: it bears on none of the set's Bundles.";
  return [{ ...about, state: "Success", description }];
}
