import type { BundleState } from "../../model/bundle-state.ts";
import { appliedHash, type ChangeCause, type Delivery, inventoryRef } from "../../model/delivery.ts";
import type { Assignment, RevisionRef } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isRollback } from "../releases/assignments.ts";
import type { Wave } from "../releases/waves.ts";
import type { RenderedHashes } from "../snapshot.ts";
import type { BundleContext } from "./context.ts";
import { type Goal, whyOutdated } from "./up-to-date.ts";

/** A write that a spoke needs, or has had and is not yet healthy with. */
export interface Change {
  cause: ChangeCause;
  /**
   * Pending: it has not begun, and has to wait for its turn.
   * Retry: it has not begun either, but the spoke has failed or is in the middle of another change, so it needs no turn.
   * Begun: a worker has started on it.
   */
  stage: "Pending" | "Retry" | "Begun";
}

/** The earlier renderings that `findChange` compares with, to tell why a spoke's hash has changed. */
export function renderingsForCause(
  { admitted, followedKey }: Delivery,
  wave: Wave,
  target: Assignment,
): { revision: RevisionRef; followedKey?: string }[] {
  return [
    // In a wave without gates the cause decides too little to be worth loading a second revision.
    ...(admitted && wave.isGated ? [{ revision: admitted }] : []),
    ...(followedKey ? [{ revision: target, followedKey }] : []),
  ];
}

function findCause(
  bundle: BundleState,
  { hashFor }: RenderedHashes,
  spoke: SpokeState,
  delivery: Delivery,
  goal: Goal,
): ChangeCause {
  const { admitted, change, followedKey, isOrphaned } = delivery;
  if (!admitted || isOrphaned || inventoryRef(delivery)?.clusterUID !== spoke.clusterUID) {
    return change?.cause === "Rollout" && admitted?.key === goal.revision.key ? "Rollout" : "Join";
  }
  if (appliedHash(delivery) === goal.hash) return "Recheck";
  const isSameRevision = admitted.key === goal.revision.key || hashFor(admitted, spoke) === goal.hash;
  if (!isSameRevision) return isRollback(bundle, goal.revision) ? "Rollback" : "CatchUp";
  // An unfinished change keeps its cause, so that its hooks still run.
  if (change && change.cause !== "Rotation" && change.cause !== "Recheck") return change.cause;
  if (!change && delivery.contents.state !== "Applied") return "Rollout";
  const before = followedKey && hashFor(goal.revision, spoke, followedKey);
  return before && (before === appliedHash(delivery) || before === change?.hash) ? "Rotation" : "SpokeEdit";
}

/** Undefined if the spoke has its goal, and was healthy with it. */
export function findChange(
  context: BundleContext,
  hashes: RenderedHashes,
  spoke: SpokeState,
  delivery: Delivery,
  goal: Goal,
): Change | undefined {
  const { change, contents, health, lastError } = delivery;
  const hasFailed = health?.state === "Failed" || lastError?.countsAsFailure;
  const stage = hasFailed || change?.isBegun || contents.state === "Applying" ? "Retry" : "Pending";
  if (change?.hash === goal.hash) return { cause: change.cause, stage: change.isBegun ? "Begun" : stage };
  if (!whyOutdated(context, spoke, delivery, goal)) return undefined;
  return { cause: findCause(context.bundle, hashes, spoke, delivery, goal), stage };
}
