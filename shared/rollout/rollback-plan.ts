import type { BundleState } from "../model/bundle-state.ts";
import type { Assignment, Revision, RevisionRef, SignatureWithReason } from "../model/revision.ts";
import { highest, promotedTo, releasedTo, spokeRollback } from "./releases/assignments.ts";
import { findRevision, hasPassed } from "./releases/revisions.ts";
import { fallbackRevision, lastGoodRevision, withRollback } from "./releases/rollback.ts";
import { MAX_SPOKE_ROLLBACKS, type RollbackScope, withScopedRollback } from "./releases/scoped-rollback.ts";
import { type Wave, wavesOf } from "./releases/waves.ts";
import type { Schedule } from "./scheduler/schedule.ts";
import type { Assessment } from "./spokes/assess.ts";

/** What a person asks of `hashgate rollback`. */
export interface RollbackRequest {
  to?: number;
  wave?: string;
  spoke?: string;
  pin?: boolean;
}

/** Without a scope, it is a rollback of the whole fleet. */
export interface RollbackPlan {
  to: Revision;
  scope?: RollbackScope & { from: RevisionRef };
}

export interface Refusal {
  refusal: string;
}

/** Without a scope, every spoke is in it. */
export function isInScope(scope: RollbackScope | undefined, { spoke, wave }: Assessment): boolean {
  return !scope || (scope.spoke ? spoke.name === scope.spoke : wave.name === scope.wave.name);
}

/** The highest revision that the wave, or that one spoke, has been given. */
export function highestRevisionIn(
  { bundle, selected }: Schedule,
  { wave, spoke }: RollbackScope,
): Assignment | undefined {
  const members = selected.filter((each) => isInScope({ wave, spoke }, each));
  const assigned = spoke ? [] : [releasedTo(bundle, wave), promotedTo(bundle, wave)];
  return highest([...assigned, ...members.map(({ target }) => target?.revision)]);
}

export function findWave(bundle: BundleState, name: string | undefined): Wave | Refusal {
  const waves = wavesOf(bundle);
  const wave = name === undefined && waves.length === 1 ? waves[0] : waves.find((each) => each.name === name);
  const what = name === undefined ? "name a wave with --wave" : `${bundle.name} has no wave ${name}`;
  return wave ?? { refusal: `${what}. Its waves are ${waves.map((each) => each.name).join(", ")}` };
}

function findScope({ bundle, selected }: Schedule, { wave, spoke }: RollbackRequest): RollbackScope | Refusal {
  if (wave !== undefined && spoke !== undefined) return { refusal: "name either a wave or a spoke" };
  if (spoke !== undefined) {
    const member = selected.find((each) => each.spoke.name === spoke);
    return member
      ? { wave: member.wave, spoke, labels: member.spoke.labels }
      : { refusal: `${bundle.name} selects no Spoke ${spoke}` };
  }
  if (!wavesOf(bundle)[0]?.isGated)
    return { refusal: `${bundle.name} has no waves. Roll back all of it, or one --spoke` };
  const found = findWave(bundle, wave);
  return "refusal" in found ? found : { wave: found };
}

export function planRollback(scheduled: Schedule, request: RollbackRequest): RollbackPlan | Refusal {
  const { bundle } = scheduled;
  const { name } = bundle;
  const lacks = (what: string): Refusal => ({
    refusal: `${what}. \`hashgate history ${name}\` lists those that are kept.`,
  });
  const named = request.to === undefined ? undefined : findRevision(bundle, request.to);
  if (request.to !== undefined && !named) return lacks(`${name} has no revision ${request.to}`);
  if (request.wave === undefined && request.spoke === undefined) {
    const to = named ?? lastGoodRevision(bundle);
    if (to && to.hash === bundle.history[0]?.hash && !request.pin)
      return { refusal: `${name} is at the content of revision ${to.number} already` };
    return to ? { to } : lacks(`${name} has no earlier revision that is known to be good. Name one with --to`);
  }

  const scope = findScope(scheduled, request);
  if ("refusal" in scope) return scope;
  const { wave, spoke } = scope;
  const where = spoke ? `spoke ${spoke}` : `wave ${wave.name}`;
  const from = highestRevisionIn(scheduled, scope);
  if (!from) return { refusal: `${where} has not been given a revision of ${name} yet` };
  const to = named ?? fallbackRevision(bundle, wave, from);
  if (!to) return lacks(`no revision before ${from.number} is known to be good for ${where}`);
  if (to.number >= from.number) {
    return {
      refusal: `${where} has revision ${from.number}, and a rollback only goes back. \`hashgate promote\` goes forward`,
    };
  }
  if (wave.isGated && !hasPassed(to, wave) && to.number !== releasedTo(bundle, wave)?.number) {
    return {
      refusal: `revision ${to.number} has not passed wave ${wave.name}, so that wave cannot be rolled back to it`,
    };
  }
  const isOneMore = spoke !== undefined && !spokeRollback(bundle, { name: spoke });
  if (isOneMore && Object.keys(bundle.spokeRollbacks).length >= MAX_SPOKE_ROLLBACKS) {
    return { refusal: `${name} has ${MAX_SPOKE_ROLLBACKS} rollbacks in force, which is the limit. Roll back a --wave` };
  }
  return { to, scope: { ...scope, from } };
}

/** The Bundle's row once the plan is carried out. A command commits it, and a preview only schedules it. */
export function withPlannedRollback(
  bundle: BundleState,
  { to, scope }: RollbackPlan,
  signature: SignatureWithReason,
): BundleState {
  if (scope) return withScopedRollback(bundle, { ...scope, to }, signature);
  return to.hash === bundle.history[0]?.hash ? bundle : withRollback(bundle, to, signature);
}
