import { shellWord } from "../../shared/api/shell.ts";
import { someNames } from "../../shared/api/some-names.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import type { RevisionRef } from "../../shared/model/revision.ts";
import { findBundle, requireRevision } from "../../shared/report/answers.ts";
import { previewRollback } from "../../shared/report/rollback-preview.ts";
import type { ShownSpoke } from "../../shared/report/spoke-summary.ts";
import { type BundleView, readBundleView } from "../../shared/report/view.ts";
import { writtenRevision } from "../../shared/report/written-revision.ts";
import { pendingApproval } from "../../shared/rollout/pending-approval.ts";
import { promotionRefusal } from "../../shared/rollout/promotion-refusal.ts";
import { findRevision } from "../../shared/rollout/releases/revisions.ts";
import { wavesOf } from "../../shared/rollout/releases/waves.ts";
import { findWave, isInScope, planRollback } from "../../shared/rollout/rollback-plan.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { restoredSecretsWarning } from "../output/rollback.ts";
import { counted } from "../output/terminal.ts";
import { previewMove } from "../preview/revisions.ts";
import type { ActOf } from "./act.ts";
import { CannotAct, type Intent } from "./intent.ts";
import type { Plan } from "./protocol.ts";

/** The spokes are rarely on more revisions than this. */
const MAX_DIFFS = 3;

async function readView(fleet: Fleet, name: string): Promise<BundleView> {
  return readBundleView(fleet, await findBundle(fleet, name), Date.now);
}

/** Describes moving these spokes from their current revisions to one revision. */
function movement(
  fleet: Fleet,
  bundle: BundleState,
  members: ShownSpoke[],
  to: RevisionRef,
): Pick<Intent, "moves" | "basis" | "readChanges"> {
  const moves = wavesOf(bundle).flatMap(({ name }) => {
    const ofWave = members.filter(({ wave }) => wave.name === name);
    const where =
      members.length === 1 ? someNames(members) : bundle.policy?.rollout?.waves.length ? name : "all spokes";
    return [...Map.groupBy(ofWave, writtenRevision)].map(([from, all]) => ({
      where,
      from,
      to: to.number,
      spokes: all.length,
    }));
  });
  const comparable = [...Map.groupBy(members, writtenRevision)]
    .filter(([from]) => from !== to.number && (from === undefined || findRevision(bundle, from)))
    .sort(([, a], [, b]) => b.length - a.length);
  const compare = async ([from, all]: (typeof comparable)[number]) => {
    const spokes = all.map(({ spoke }) => spoke);
    const { preview } = await previewMove(fleet, bundle, spokes, {
      from: from === undefined ? undefined : findRevision(bundle, from),
      to,
    });
    return { from, to: to.number, preview };
  };
  const readChanges = (): Promise<Plan["changes"]> => Promise.all(comparable.slice(0, MAX_DIFFS).map(compare));
  return { moves, basis: bundle.lastSerial, readChanges };
}

export async function approving(fleet: Fleet, { bundle: name }: ActOf<"approve">): Promise<Intent> {
  const view = await readView(fleet, name);
  const { selected, leaving, decision } = view;
  const { bundle } = decision;
  const pending = pendingApproval(decision);
  if (!pending) throw new CannotAct(`Nothing of ${name} is waiting for approval.`);
  const { revision, subject, wave } = pending;
  const awaited = new Set(pending.spokes);
  const members = selected.filter(({ spoke }) => awaited.has(spoke.name));
  const common = {
    request: { action: "approve", bundle: name, revision, wave } as const,
    command: `hashgate approve ${name} --revision ${revision}${wave ? ` --wave ${shellWord(wave)}` : ""}`,
    confirm: `Approve revision ${revision}`,
  };
  if (subject === "Content") {
    return {
      ...common,
      title: `Deliver the hub's content for ${name}`,
      sentences: [`It has made no revision, since ${bundle.withheld?.message}.`],
      warnings: [`It becomes revision ${revision}, and goes through the Bundle's waves like any other.`],
      moves: [],
    };
  }
  if (subject === "LeavingSpokes") {
    return {
      ...common,
      title: `Delete ${name} from ${counted(leaving.length, "spoke")}`,
      sentences: [`They have left its selector: ${someNames(leaving)}.`],
      warnings: ["Its objects are deleted from these spokes."],
      moves: [...Map.groupBy(leaving, writtenRevision)].map(([from, all]) => ({
        where: someNames(all),
        from,
        spokes: all.length,
      })),
    };
  }
  const to = requireRevision(bundle, revision);
  return {
    ...common,
    ...movement(fleet, bundle, members, to),
    title: subject === "Wave" ? `Approve ${name} for wave ${wave}` : `Approve the deletions of ${name}`,
    sentences: [`Revision ${revision} goes to ${counted(members.length, "spoke")}.`],
    warnings: subject === "Prune" ? [`${members[0]?.spoke.name}: ${members[0]?.message}`] : [],
  };
}

export async function promoting(fleet: Fleet, asked: ActOf<"promote">): Promise<Intent> {
  const view = await readView(fleet, asked.bundle);
  const { bundle } = view.decision;
  const wave = findWave(bundle, asked.wave);
  if ("refusal" in wave) throw new CannotAct(wave.refusal);
  const revision = requireRevision(bundle, asked.revision);
  const refusal = promotionRefusal(view.decision, revision, wave);
  if (refusal) throw new CannotAct(refusal);
  const members = view.selected.filter((spoke) => spoke.wave === wave);
  return {
    ...movement(fleet, bundle, members, revision),
    request: asked,
    title: `Promote ${bundle.name} to wave ${wave.name}`,
    sentences: [`Revision ${revision.number} goes to ${counted(members.length, "spoke")}. No other wave changes.`],
    warnings: wave.approval ? ["This wave needs an approval, and a promotion counts as one."] : [],
    command: `hashgate promote ${bundle.name} --revision ${revision.number} --wave ${shellWord(wave.name)}`,
    confirm: `Promote revision ${revision.number}`,
  };
}

export async function rollingBack(fleet: Fleet, { bundle: name, ...asked }: ActOf<"rollback">): Promise<Intent> {
  const view = await readView(fleet, name);
  const plan = planRollback(view.decision, asked);
  if ("refusal" in plan) throw new CannotAct(plan.refusal);
  const { scope } = plan;
  const to = plan.to.number;
  const members = view.selected.filter((spoke) => isInScope(scope, spoke));
  const preview = await previewRollback(fleet, view, plan);
  const untouched = preview.moves.flatMap(({ wave, instead }) =>
    instead ? `Wave ${wave} has this content already, and stays as it is. To take it back: \`${instead}\`` : [],
  );
  const part = scope && (scope.spoke ? { spoke: scope.spoke } : { wave: scope.wave.name });
  const [kind, partName = ""] = Object.entries(part ?? {})[0] ?? [];
  return {
    ...movement(fleet, view.decision.bundle, members, plan.to),
    request: { action: "rollback", bundle: name, to, pin: false, ...part },
    title: kind ? `Roll back ${name} on ${kind} ${partName}` : `Roll back ${name} everywhere`,
    sentences: [
      scope
        ? `It goes back to revision ${to}, until a promotion or a later push reaches it.`
        : `A new revision restores revision ${to}, until the Bundle's inputs next change.`,
    ],
    warnings: [...untouched, ...[restoredSecretsWarning(preview) ?? []].flat()],
    command: `hashgate rollback ${name} --to ${to}${kind ? ` --${kind} ${shellWord(partName)}` : ""}`,
    confirm: `Roll back to revision ${to}`,
  };
}
