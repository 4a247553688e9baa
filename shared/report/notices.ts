import type { BundleStatus } from "../api/bundle.ts";
import { DEFAULT_HUB_NAMESPACE, type HubName } from "../api/names.ts";
import { shellWord } from "../api/shell.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { Notice } from "../model/outbox.ts";
import { pendingApproval } from "../rollout/pending-approval.ts";
import { isRollback, promotedTo, releasedTo, scopedRollbacks } from "../rollout/releases/assignments.ts";
import { findRevision } from "../rollout/releases/revisions.ts";
import { namedWavesOf, wavesOf } from "../rollout/releases/waves.ts";
import { type WantedStatus, wantedStatuses } from "./commit-statuses.ts";
import { statusHeadline } from "./headline.ts";
import type { BundleView } from "./view.ts";
import { describeStop } from "./wave-summary.ts";

// Which transitions one reconcile shows, in words for people. Each message ends with the command to run next.

export type Finding = Pick<Notice, "reason" | "revision" | "wave" | "message" | "sourceRef">;

export interface Findings {
  found: Finding[];
  serial: number;
  ongoing: string[];
  statuses: WantedStatus[];
}

const MAX_DETAIL_LENGTH = 600;

export function withNextCommand({ name, namespace }: HubName, what: string, verb: string, flags = ""): string {
  const where = namespace === DEFAULT_HUB_NAMESPACE ? "" : ` -n ${namespace}`;
  return `${what.slice(0, MAX_DETAIL_LENGTH).replace(/\.$/, "")}. Next: hashgate ${verb} ${name}${flags}${where}`;
}

/** Rollouts, promotions and rollbacks that have begun since that serial, in order. */
function startedSince(bundle: BundleState, sinceSerial: number): Finding[] {
  const ofRevisions = bundle.history.map((entry) => {
    const { number: revision, cause, rollback } = entry;
    const what = rollback ? `Revision ${revision}: ${cause}` : `Revision ${revision} is rolling out: ${cause}`;
    const message = withNextCommand(bundle, what, rollback?.failure ? "why" : "status");
    return { serial: entry.serial, reason: rollback ? "RolledBack" : "RolloutStarted", revision, message } as const;
  });
  const ofPromotions = wavesOf(bundle).flatMap(({ name: wave }) => {
    const revision = promotedTo(bundle, { name: wave });
    if (!revision) return [];
    const message = withNextCommand(bundle, `Revision ${revision.number} is being promoted to wave ${wave}`, "status");
    return { serial: revision.serial, reason: "RolloutStarted", revision: revision.number, wave, message } as const;
  });
  const ofRollbacks = scopedRollbacks(bundle).map(({ wave, spoke, revision, from, by, failure }) => {
    const what = `${spoke ? `Spoke ${spoke}` : `Wave ${wave}`} goes back from revision ${from} to ${revision.number}`;
    const message = withNextCommand(
      bundle,
      `${what}, ${failure ? `after ${failure}` : `by ${by}`}`,
      failure ? "why" : "status",
    );
    return { serial: revision.serial, reason: "RolledBack", revision: revision.number, wave, message } as const;
  });
  return [...ofRevisions, ...ofPromotions, ...ofRollbacks]
    .filter(({ serial }) => serial > sinceSerial)
    .sort((a, b) => a.serial - b.serial)
    .map(({ serial: _serial, ...finding }) => finding);
}

function passedWaves({ snapshot: { bundle: before }, selected }: BundleView, after: BundleState): Finding[] {
  const passed = namedWavesOf(after).flatMap((wave): Finding[] => {
    const [old, fresh] = [releasedTo(before, wave), releasedTo(after, wave)];
    const isNews = fresh && fresh.number > (old?.number ?? 0) && !isRollback(after, fresh);
    if (!isNews || !selected.some((progress) => progress.wave.name === wave.name)) return [];
    const message = withNextCommand(after, `Revision ${fresh.number} has passed wave ${wave.name}`, "status");
    return [{ reason: "WavePassed", revision: fresh.number, wave: wave.name, message }];
  });
  const succeeded = after.history.filter(
    ({ number, outcome, rollback }) =>
      !rollback && outcome === "Succeeded" && findRevision(before, number)?.outcome !== outcome,
  );
  return [
    ...passed,
    ...succeeded.map(({ number }): Finding => {
      return {
        reason: "Succeeded",
        revision: number,
        message: withNextCommand(after, `Revision ${number} is delivered`, "status"),
      };
    }),
  ];
}

/** The conditions that need a person now. Each has a key that stays the same while it lasts, even if its message changes. */
function conditions({ decision, status }: BundleView): (Finding & { key: string })[] {
  const { bundle, rollout, promotions } = decision;
  const { lastRevision: newest, history } = bundle;
  const headline = statusHeadline(status);
  const finding = (reason: Finding["reason"], about: unknown[], message: string, more: Partial<Finding> = {}) => ({
    ...{ key: [reason, ...about].join(" "), reason, revision: history[0]?.number, message, ...more },
  });
  const halts = [...new Set([rollout, ...promotions])].flatMap((status) => {
    if (status?.state !== "Halted") return [];
    const [wave, revision] = [status.wave.name, status.revision.number];
    const message = withNextCommand(
      bundle,
      `Revision ${revision} halted in wave ${wave}: ${describeStop(bundle.name, status)}`,
      "why",
    );
    return [finding("Halted", [revision, wave], message, { revision, wave })];
  });
  const wave = rollout?.state === "AwaitingApproval" ? rollout.wave.name : undefined;
  const pending = pendingApproval(decision);
  const revision = wave ? newest : (pending?.revision ?? newest);
  const other =
    pending?.subject === "Content"
      ? `What the hub holds waits for approval, since ${bundle.withheld?.message}`
      : "Deleting so much waits for approval";
  const waiting = wave ? `Revision ${revision} waits for approval of wave ${wave}` : other;
  const approval = finding(
    "AwaitingApproval",
    [revision, wave],
    // With the wave, so that a second reader of the message does not approve the next one.
    withNextCommand(bundle, waiting, "approve", ` --revision ${revision}${wave ? ` --wave ${shellWord(wave)}` : ""}`),
    { revision, wave },
  );
  const isStalled =
    headline.state === "Stalled" && headline.reason !== "RolledBack" && (halts.length === 0 || bundle.stall);
  const stalled = finding(
    "Stalled",
    [newest, headline.reason],
    withNextCommand(bundle, `${headline.reason}: ${headline.message}`, "why"),
  );
  const onSpokes = (reason: "Drifted" | "Degraded", count = 0) => {
    const first = status.failures?.find((failure) => failure.reason === reason);
    const what = `${reason} on ${count} of ${status.spokes?.total} spokes${first ? `. ${first.spoke}: ${first.message}` : ""}`;
    return count > 0
      ? [finding(reason, [], withNextCommand(bundle, what, "why", first ? ` --spoke ${first.spoke}` : ""))]
      : [];
  };
  return [
    ...halts,
    ...(wave || headline.reason === "AwaitingApproval" ? [approval] : []),
    ...(isStalled ? [stalled] : []),
    ...onSpokes("Drifted", status.spokes?.drifted),
    ...onSpokes("Degraded", status.spokes?.degraded),
  ];
}

const reasonIn = (key: string): string => key.split(" ")[0] ?? "";

/** A retry or a pause hides a halt or a stall for a while. They count as over only once the Bundle is at rest without them. */
function isStillOngoing(key: string, status: BundleStatus, newest: number): boolean {
  const { state, reason } = statusHeadline(status);
  const isUndecided = state === "Reconciling" || state === "Stalled" || reason === "Paused";
  if (reasonIn(key) === "AwaitingApproval") return isUndecided && Number(key.split(" ")[1]) >= newest;
  return isUndecided && /^(Halted|Stalled)$/.test(reasonIn(key));
}

const MAX_ONGOING = 20;

/** `after` is the state that is about to be committed. */
export function findNotices(view: BundleView, after: BundleState): Findings {
  const before = view.snapshot.bundle;
  const known = before.outbox;
  const current = conditions(view);
  const kept = known.ongoing.filter((key) => isStillOngoing(key, view.status, after.lastRevision));
  const ongoing = [...new Set([...kept, ...current.map(({ key }) => key)])].slice(-MAX_ONGOING);
  const problems = (keys: string[]): string[] =>
    [...new Set(keys.map(reasonIn))].filter((reason) => reason !== "AwaitingApproval");
  const ended = problems(known.ongoing).filter((reason) => !problems(ongoing).includes(reason));
  const recovery = withNextCommand(after, `It is no longer ${ended.join(" or ").toLowerCase()}`, "status");
  return {
    serial: after.lastSerial,
    statuses: wantedStatuses(view, after),
    ongoing,
    found: [
      ...startedSince(before, known.serial),
      ...passedWaves(view, after),
      ...(ended.length > 0
        ? [{ reason: "Recovered" as const, revision: after.history[0]?.number, message: recovery }]
        : []),
      ...current.filter(({ key }) => !known.ongoing.includes(key)).map(({ key: _key, ...finding }) => finding),
      // A rollback that this very reconcile makes comes after the halt that caused it.
      ...startedSince(after, before.lastSerial),
    ].map((finding: Finding) => ({ ...finding, sourceRef: findRevision(after, finding.revision ?? 0)?.sourceRef })),
  };
}
