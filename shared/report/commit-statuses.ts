import { isGitHost } from "../api/notifications.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { CommitStatus } from "../model/outbox.ts";
import type { Revision } from "../model/revision.ts";
import { withoutDigestsInMessages } from "../render/digests.ts";
import { hasPassed } from "../rollout/releases/revisions.ts";
import { namedWavesOf, type Wave } from "../rollout/releases/waves.ts";
import { statusHeadline } from "./headline.ts";
import type { BundleView } from "./view.ts";
import { describeStop } from "./wave-summary.ts";

// What a Git host shows beside a commit: one status for the Bundle, and one for each wave. Hosts limit how many may be
// posted, so the words leave out counts and other things that change often.

export type WantedStatus = Omit<CommitStatus, "atMs" | "destinations">;

type Verdict = Pick<CommitStatus, "state" | "description">;

/** An older revision's status is kept up to date for as long as it is among these. */
const FOLLOWED_REVISIONS = 5;

/** Without a wave, it is about all of them. */
function hasArrived(revision: Revision, wave: Wave | undefined): boolean {
  return wave ? hasPassed(revision, wave) : revision.outcome === "Succeeded";
}

/** For the newest revision, where it has not arrived. */
function underWay(
  { decision: { bundle, rollout }, status }: BundleView,
  number: number,
  wave: Wave | undefined,
): Verdict {
  const isHere = rollout !== undefined && (!wave || rollout.wave.name === wave.name);
  if (isHere && rollout.state === "Halted") {
    const description = `Revision ${number} halted in wave ${rollout.wave.name}: ${describeStop(bundle.name, rollout)}`;
    return { state: "Failure", description };
  }
  if (isHere && rollout.state === "AwaitingApproval")
    return { state: "Waiting", description: `Revision ${number} waits for approval of wave ${rollout.wave.name}.` };
  const { state, message } = statusHeadline(status);
  if (!wave && state === "Stalled" && !bundle.stall) return { state: "Failure", description: message };
  if (!wave && status.spokes?.total === 0) return { state: "Success", description: "The Bundle selects no spoke." };
  return { state: "Running", description: `Revision ${number} is on its way.` };
}

function verdictOn(view: BundleView, { history }: BundleState, revision: Revision, wave: Wave | undefined): Verdict {
  const { number, outcome } = revision;
  if (hasArrived(revision, wave))
    return {
      state: "Success",
      description: `Revision ${number} ${wave ? `has passed wave ${wave.name}` : "is delivered"}.`,
    };
  const later = history.filter((each) => each.number > number).reverse();
  const next = later.find((each) => each.rollback || hasArrived(each, wave));
  if (outcome === "RolledBack" || (next?.rollback && next.rollback.to < number))
    return { state: "Failure", description: `Revision ${number} was rolled back.` };
  if (later.length === 0) return underWay(view, number, wave);
  if (outcome === "Halted") return { state: "Failure", description: `Revision ${number} halted, and was replaced.` };
  return next && hasArrived(next, wave)
    ? { state: "Success", description: `It arrived with revision ${next.number}.` }
    : { state: "Running", description: `Revision ${number} is on its way.` };
}

/** For a commit that has made no revision. */
function withoutRevision({ name, stall, withheld }: BundleState): Verdict {
  if (stall) return { state: "Failure", description: stall.message };
  if (withheld) return { state: "Waiting", description: `It is withheld, since ${withheld.message}.` };
  return { state: "Success", description: `No change: ${name} stays as it is on every spoke.` };
}

/** `bundle` is the state that is about to be committed. */
export function wantedStatuses(view: BundleView, bundle: BundleState): WantedStatus[] {
  if (!bundle.receivers?.some(isGitHost) || bundle.lifecycle !== "Live") return [];
  const context = `${bundle.namespace}/${bundle.name}`;
  const known = bundle.outbox.statuses;
  const occupied = new Set(view.selected.map(({ wave }) => wave.name));
  const waves = namedWavesOf(bundle).filter(({ name }) => occupied.has(name));
  const isFollowed = ({ commits = [] }: Revision, index: number): boolean =>
    index === 0 || known.some((status) => commits.some(({ commit }) => commit === status.commit));

  const ofRevisions = bundle.history
    .slice(0, FOLLOWED_REVISIONS)
    .filter(isFollowed)
    .flatMap((revision) =>
      (revision.commits ?? []).flatMap(({ commit, repository }) =>
        [undefined, ...waves].map((wave) => ({
          commit,
          repository,
          ...verdictOn(view, bundle, revision, wave),
          context: wave ? `${context}/${wave.name}` : context,
        })),
      ),
    );

  const withRevision = new Set(bundle.history.flatMap(({ commits = [] }) => commits.map(({ commit }) => commit)));
  const ofOthers = bundle.commits
    .filter(({ commit }) => !withRevision.has(commit))
    .map(({ commit, repository }): WantedStatus => {
      // A later stall has another cause than a commit that was found to change nothing.
      const settled = known.find((status) => status.commit === commit && status.state === "Success");
      const { state, description } = settled ?? withoutRevision(bundle);
      return { commit, repository, state, description, context };
    });
  return withoutDigestsInMessages([...ofRevisions, ...ofOthers]);
}
