import { hashJson } from "../json/hash.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { appliedHash, type ChangeCause, type Delivery, inventoryRef, newDelivery } from "../model/delivery.ts";
import type { Assignment, RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import { isRollback } from "./assignments.ts";
import type { BundleContext } from "./context.ts";
import { type Goal, whyOutdated } from "./up-to-date.ts";

/** A write that a spoke needs, or has had and is not yet healthy with. */
export interface SpokeChange {
  cause: ChangeCause;
  /** `Mending` has not begun either, but the spoke has failed or is in the middle of another change. It is not paced. */
  stage: "Pending" | "Mending" | "Begun";
}

export interface ChangeInputs {
  context: BundleContext;
  /** With the Bundle's followed values, unless others are named. */
  renderedHash(revision: RevisionRef, spoke: SpokeState, followedKey?: string): string;
}

export const isRevisionChange = (cause: ChangeCause): boolean => cause === "Rollout" || cause === "CatchUp";

export const spokeHash = ({ labels, values, capabilities }: SpokeState): string =>
  hashJson(capabilities ? [labels, values, capabilities] : [labels, values]).slice(-12);

/** The earlier renderings that `findChange` asks for, to tell why a spoke whose hash has changed differs. */
export function renderingsForCause(
  bundle: BundleState,
  delivery: Delivery,
  target: Assignment,
): { revision: RevisionRef; followedKey?: string }[] {
  const { admitted, followedKey } = delivery;
  return [
    ...(admitted && bundle.policy?.rollout ? [{ revision: admitted }] : []),
    ...(followedKey ? [{ revision: target, followedKey }] : []),
  ];
}

function findCause(
  { context, renderedHash }: ChangeInputs,
  spoke: SpokeState,
  delivery: Delivery,
  goal: Goal,
): ChangeCause {
  const { bundle } = context;
  const { admitted, change, followedKey, isOrphaned } = delivery;
  if (!admitted || isOrphaned || inventoryRef(delivery)?.clusterUID !== spoke.clusterUID) {
    return change?.cause === "Rollout" && admitted?.key === goal.revision.key ? "Rollout" : "Join";
  }
  if (appliedHash(delivery) === goal.hash) return "Recheck";
  // Without a rollout nothing is paced, which is not worth loading a second revision for.
  const isSameRevision =
    admitted.key === goal.revision.key || (bundle.policy?.rollout && renderedHash(admitted, spoke) === goal.hash);
  if (!isSameRevision) return isRollback(bundle, goal.revision) ? "Rollback" : "CatchUp";
  // What has not settled is still to be proved, hooks and all, whatever else has changed since.
  if (change && change.cause !== "Rotation" && change.cause !== "Recheck") return change.cause;
  if (!change && delivery.contents.state !== "Applied") return "Rollout";
  const before = followedKey && renderedHash(goal.revision, spoke, followedKey);
  return before && (before === appliedHash(delivery) || before === change?.hash) ? "Rotation" : "SpokeEdit";
}

export function findChange(
  inputs: ChangeInputs,
  spoke: SpokeState,
  stored: Delivery | undefined,
  goal: Goal,
): SpokeChange | undefined {
  const delivery = stored ?? newDelivery(spoke.name);
  const { change, contents, health, lastError } = delivery;
  const hasFailed = health?.state === "Failed" || lastError?.countsAsFailure;
  const stage = hasFailed || change?.isBegun || contents.state === "Applying" ? "Mending" : "Pending";
  if (change?.hash === goal.hash) return { cause: change.cause, stage: change.isBegun ? "Begun" : stage };
  if (!whyOutdated(inputs.context, spoke, delivery, goal)) return undefined;
  return { cause: findCause(inputs, spoke, delivery, goal), stage };
}
