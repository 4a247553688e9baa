import pMap from "p-map";
import type { ControlRequest } from "../api/requests.ts";
import { selects } from "../api/selector.ts";
import { activePause } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";
import { planApproval, withApproval } from "../rollout/approvals.ts";
import { promotionRefusal } from "../rollout/promotion-refusal.ts";
import { withManualPromotion } from "../rollout/releases/promotions.ts";
import { withheldRevision } from "../rollout/releases/revisions.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { findWave, planRollback, type Refusal, withPlannedRollback } from "../rollout/rollback-plan.ts";
import type { Rows } from "../rollout/snapshot.ts";
import { findBundle, NoAnswer, requireRevision, type Scope } from "./answers.ts";
import { bundleSummary } from "./bundle-report.ts";
import { type Outlook, outlookOf } from "./moves.ts";
import { uniformState } from "./pulse.ts";
import { type BundleView, readBundleView } from "./view.ts";

// What a command would do to the spokes. It is made in memory, with the functions that the command itself uses, and the
// scheduler is asked for the rest. The console and the command line show the same answer.

type Unsigned<Action> = Action extends unknown
  ? Omit<Extract<ControlRequest, { action: Action }>, "namespace" | "by">
  : never;

export type ReleaseRequest = Unsigned<"approve" | "promote" | "rollback">;
export type ResumeRequest = Unsigned<"resume">;

const HUB_CONTENT: Outlook = {
  moves: [],
  ends: [],
  unknown:
    "What the hub holds is rolled out, as waves, approvals and windows allow. It has made no revision yet, so only `hashgate diff` can show it.",
};

function accepted<Plan extends object>(plan: Plan | Refusal): Plan {
  if ("refusal" in plan) throw new NoAnswer(plan.refusal);
  return plan;
}

/** Undefined for content that has made no revision, which only the hub has. */
function bundleAfter(
  { snapshot: { bundle, nowMs }, decision }: BundleView,
  request: ReleaseRequest,
): Rows["bundle"] | undefined {
  const signature = { by: "you", atMs: nowMs };
  if (request.action === "rollback")
    return withPlannedRollback(bundle, accepted(planRollback(decision, request)), signature);
  if (request.action === "promote") {
    const [wave, revision] = [accepted(findWave(bundle, request.wave)), requireRevision(bundle, request.revision)];
    const refusal = promotionRefusal(decision, revision, wave);
    if (refusal) throw new NoAnswer(refusal);
    return withManualPromotion(bundle, revision, wave, signature);
  }
  const withheld = withheldRevision(bundle);
  if (withheld !== undefined && request.wave === undefined && (request.revision ?? withheld) === withheld)
    return undefined;
  const plan = planApproval(decision, request, signature) ?? {
    refusal: `nothing of ${bundle.name} is waiting for approval`,
  };
  return withApproval(bundle, accepted(plan));
}

/** @throws NoAnswer if the command would be refused */
export async function releaseOutlook(scope: Scope, view: BundleView, request: ReleaseRequest): Promise<Outlook> {
  const bundle = bundleAfter(view, request);
  return bundle ? outlookOf(scope, view, { ...view.snapshot, bundle }) : HUB_CONTENT;
}

export function isPauseTarget(
  target: ResumeRequest["target"],
  { name, labels }: Pick<SpokeState, "name" | "labels">,
): boolean {
  if (target.kind === "spokes") return selects(target.selector, labels);
  if (target.kind === "spoke") return target.name === name;
  return target.kind === "named" && target.names.includes(name);
}

function resumed(rows: Rows, target: ResumeRequest["target"]): Rows {
  if (target.kind === "bundle") return { ...rows, bundle: { ...rows.bundle, pause: undefined } };
  if (target.kind === "all") return { ...rows, holds: { ...rows.holds, pause: undefined } };
  return {
    ...rows,
    spokes: rows.spokes.map((spoke) => (isPauseTarget(target, spoke) ? { ...spoke, pause: undefined } : spoke)),
  };
}

export async function resumeOutlook(scope: Scope, { target }: ResumeRequest, now = Date.now): Promise<Outlook> {
  const { store, namespace } = scope;
  const all =
    target.kind === "bundle" ? [await findBundle(scope, target.name)] : await store.existingBundles(namespace);
  if (target.kind === "bundle" && all[0]?.pin && !activePause(all[0].pause, now())) return HUB_CONTENT;
  const isOfSpokes = target.kind !== "bundle" && target.kind !== "all";
  const spokes = isOfSpokes ? (await store.spokes(namespace)).filter((spoke) => isPauseTarget(target, spoke)) : [];
  const concerned = all.filter((bundle) => {
    const isAtRest = uniformState(bundle, bundleSummary(bundle, { siblings: all, nowMs: now() })) !== undefined;
    const reachesOne = bundle.lifecycle !== "Live" || spokes.some(({ labels }) => isSelected(bundle, labels));
    return !isAtRest && (!isOfSpokes || reachesOne);
  });
  const outlooks = await pMap(
    concerned,
    async (bundle) => {
      const view = await readBundleView(scope, bundle, now);
      return outlookOf(scope, view, resumed(view.snapshot, target));
    },
    { concurrency: 4 },
  );
  return { moves: outlooks.flatMap(({ moves }) => moves), ends: outlooks.flatMap(({ ends }) => ends) };
}
