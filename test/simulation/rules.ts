/** A rule of the protocol, and the edit to the source that takes it out. */
export interface Rule {
  file: string;
  /** Only one kind of schedule can notice: every tenth, from this seed. A race that few of them meet has a late one. */
  firstSeed?: number;
  /** Why no schedule can notice that the rule is gone. Such a rule is tried only when it is asked for by name. */
  whyUnseen?: string;
  edits: [text: string, replacement: string][];
}

const RELEASE_SEED = 10;
const RING_SEED = 5;
const CHURN_SEED = 7;

export const RULES: Record<string, Rule> = {
  "one commit's changes keep their order": {
    file: "shared/rollout/spokes/dependencies.ts",
    firstSeed: CHURN_SEED,
    edits: [["return isMissing && isAmong(commitIds(own, carriedCommits));", "return false;"]],
  },
  "only a whole listing deletes a Spoke": {
    file: "shared/sets/spoke-set-plan.ts",
    firstSeed: CHURN_SEED,
    edits: [["const gone = listing.failures.length > 0 ?", "const gone = false ?"]],
  },
  "lease before read": {
    file: "shared/workflows/deliver/handler.ts",
    edits: [
      ["await ports.store.deliveryContext(bundle, item.spoke)", "early"],
      [
        "const lease = await Lease.take(",
        "const early = await ports.store.deliveryContext(bundle, item.spoke); const lease = await Lease.take(",
      ],
    ],
  },
  "pending record": {
    file: "shared/apply/objects/apply-objects.ts",
    edits: [["await attempt.saveProgress();", ""]],
  },
  "requeue counter": {
    file: "shared/workflows/reconcile/commit.ts",
    edits: [["(failIfRequeued && current.requeues !== before.requeues)", "false"]],
  },
  "release to a wave": {
    file: "shared/rollout/releases/assignments.ts",
    edits: [["newest && !wave.isGated ? rolloutOf", "newest ? rolloutOf"]],
  },
  "row before hub": {
    file: "shared/workflows/plan/sync-bundle.ts",
    edits: [["if (basis(current) !== basis(stored)) return undefined;", ""]],
  },
  "last hub content": {
    file: "shared/workflows/plan/plan-content.ts",
    edits: [["isAlreadySeen = hash === stored.hubContentHash", "isAlreadySeen = hash === newest?.hash"]],
  },
  "dormant edits": {
    whyUnseen: "every edit of a schedule changes some spoke, or none that could ever exist",
    file: "shared/rollout/planning/bundle-change.ts",
    edits: [["isDormant: content.hash !== bundle.history[0]?.hash", "isDormant: false"]],
  },
  "one execution": {
    file: "shared/workflows/deliver/work-order.ts",
    edits: [[" || bundle.execution?.name !== executionName || bundle.planId !== round.planId", ""]],
  },
  "dismissal before the snapshot": {
    file: "shared/workflows/reconcile/reconcile-once.ts",
    edits: [["!caller && hasOpenRound(bundle)", "false"]],
    firstSeed: 40_735,
  },
  "unique names": {
    file: "shared/rollout/next-action.ts",
    edits: [["-${lastRevision}-${nonce}", "-${lastRevision}"]],
  },
  "late writes": {
    file: "shared/workflows/lease.ts",
    edits: [["LATE_WRITE_MS = 90 * SECOND_MS", "LATE_WRITE_MS = 0"]],
  },
  "write preconditions": {
    file: "shared/apply/fields/body.ts",
    edits: [['return live ? withValue(versioned, ["metadata", "uid"], live.uid) : versioned;', "return body;"]],
  },
  "a failure stands": {
    whyUnseen: "budgets are counted only among spokes that have had no error, and this rule is about those that have",
    file: "shared/rollout/spokes/delivery-progress.ts",
    edits: [
      ["if (error) return errorCondition(error);", "if (error && !delivery.lease) return errorCondition(error);"],
    ],
  },
  "siblings first": {
    whyUnseen:
      "the referee goes by revisions, so an object that is deleted and made again before its new Bundle is planned is no fault to it",
    file: "shared/rollout/planning/bundle-change.ts",
    edits: [["awaitsSiblings: true", "awaitsSiblings: false"]],
  },
  "no collection under a lease": {
    file: "shared/workflows/reconcile/garbage.ts",
    edits: [
      ["if (deliveries.some((delivery) => isLeased(delivery, snapshot.nowMs))) return undefined;", ""],
      [" && !mayBeWritten", ""],
    ],
  },
  "a removal admits to nothing": {
    file: "shared/workflows/deliver/record.ts",
    edits: [['if (task === "remove") return { ...delivery, change: undefined };', ""]],
  },
  "former clusters": {
    file: "shared/workflows/deliver/visit.ts",
    edits: [["formerRevision(bundle, clusterUID)", "undefined"]],
  },
  "claims of every hub namespace": {
    file: "shared/workflows/deliver/claims.ts",
    edits: [["pMap(ports.namespaces,", "pMap([own.namespace],"]],
  },
  "the directory first": {
    file: "shared/store/directory.ts",
    edits: [["if (last && hashJson(outlineOf(last)) === hashJson(outlineOf(next))) return;", "if (last) return;"]],
  },
  "the claim index first": {
    file: "shared/store/claim-index.ts",
    edits: [["if (slots.size === 0) return;", "return;"]],
  },
  "a record of planning": {
    file: "shared/rollout/planning/planning.ts",
    edits: [["if (planning?.fingerprint !== fingerprint) return", "return"]],
  },
  "a hook's mark": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/phases/hooks.ts",
    edits: [["isOfThisChange && !isToRetry", "isOfThisChange && found.live.status && !isToRetry"]],
  },
  "outcome before clean-up": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/phases/hook-clean-up.ts",
    edits: [["if (due.length > 0) await attempt.saveProgress();", ""]],
  },
  "passive hooks are kept current": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/phases/sequence.ts",
    edits: [["...(await passiveHooks.untriggeredAt(step))", ""]],
  },
  "phases wait": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/phases/sequence.ts",
    edits: [['if (state !== "Healthy") {', "if (false) {"]],
  },
  "a running hook ends first": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/phases/earlier-hooks.ts",
    edits: [["if (!awaited) return;", "return;"]],
  },
  "old pods keep their objects": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/prune/still-named.ts",
    edits: [["rolling.add(id);", ";"]],
  },
  "finalizers first": {
    firstSeed: RELEASE_SEED,
    file: "shared/apply/prune/prune.ts",
    edits: [["[...remaining.finalizing, ...remaining.refused]", "[]"]],
  },
  "alarm gate": {
    file: "shared/rollout/scheduler/alarms.ts",
    edits: [["isOpen: isFresh && !worst, problem: isFresh || wasHalted ? worst : undefined", "isOpen: true"]],
  },
  "promotion only after the earlier waves": {
    firstSeed: RING_SEED,
    file: "shared/rollout/releases/promotions.ts",
    edits: [["!hasPassed(revision, earlier)", "false"]],
  },
  "every change takes turns": {
    firstSeed: RING_SEED,
    file: "shared/rollout/scheduler/turns.ts",
    edits: [["freeTurns(turns, taken) > 0", "true"]],
  },
  "every change has a budget": {
    firstSeed: RING_SEED,
    file: "shared/rollout/scheduler/turns.ts",
    edits: [["if (halt) return", "if (false) return"]],
  },
  "a rollout keeps to wave order": {
    firstSeed: RING_SEED,
    file: "shared/rollout/scheduler/wave-order.ts",
    edits: [["first === wave ? undefined : first", "undefined"]],
  },
  "closed windows hold": {
    firstSeed: RING_SEED,
    file: "shared/rollout/holds/windows.ts",
    edits: [["if (!closure) return undefined;", "return undefined;"]],
  },
  "a timed hold wakes its Bundle": {
    firstSeed: RING_SEED,
    file: "shared/rollout/next-action.ts",
    edits: [[" && !isTimed", ""]],
  },
  "a higher revision holds": {
    firstSeed: RING_SEED,
    file: "shared/rollout/releases/assignments.ts",
    edits: [
      ["spokeRollback(bundle, spoke)?.revision, ...admitted]", "spokeRollback(bundle, spoke)?.revision, admitted[1]]"],
    ],
  },
  "renders before decisions": {
    file: "shared/snapshot/render-hashes.ts",
    edits: [["new Set([...this.#loaded.values()].flat().flatMap(({ waiting }) => waiting)).size", "0"]],
    firstSeed: 15,
  },
  "an unknown claim defers a prune": {
    file: "shared/apply/prune/prune-verdict.ts",
    edits: [['facts.mayBeWantedByOther ? "defer" : "delete"', '"delete"']],
  },
  "an absent Bundle is remembered": {
    file: "shared/model/bundle-state.ts",
    edits: [['if (hasNothingToRemember || bundle.lifecycle === "Deleting") return', "return"]],
  },
  "a lost rollback holds its Bundle": {
    file: "shared/rollout/planning/comeback.ts",
    edits: [["if (stored.comeback?.doubt) return undefined;", "return undefined;"]],
  },
  "unread windows are closed": {
    firstSeed: RING_SEED,
    file: "shared/workflows/plan/sync-windows.ts",
    edits: [["return overAllSpokes({ unread });", "return [];"]],
  },
  "only what was held passes a window": {
    firstSeed: RING_SEED,
    file: "shared/rollout/spokes/assess.ts",
    edits: [[" && hasHadManifests(delivery, hash);", ";"]],
  },
  "a rollback runs hooks that never passed": {
    firstSeed: RELEASE_SEED,
    file: "shared/workflows/deliver/change-cause.ts",
    edits: [['isCompleted ? "Rollback" : "Change"', '"Rollback"']],
  },
  "images are what was written": {
    firstSeed: RING_SEED,
    file: "shared/report/written.ts",
    edits: [["wanted?.hash.endsWith(each.hash) ? wanted :", "wanted ? wanted :"]],
  },
  "delete preconditions": {
    file: "shared/kubernetes/cluster.ts",
    edits: [["preconditions: { uid, resourceVersion }, ", ""]],
  },
};

export function withoutRule(source: string, { file, edits }: Rule): string {
  return edits.reduce((text, [from, to]) => {
    if (text.split(from).length !== 2) throw new Error(`${file} no longer has \`${from}\` once. Update rules.ts.`);
    return text.replace(from, to);
  }, source);
}
