import { shellWord } from "../../shared/api/shell.ts";
import { someNames } from "../../shared/api/some-names.ts";
import { type ReleaseRequest, releaseOutlook } from "../../shared/report/act-outlook.ts";
import { findBundle, NoAnswer } from "../../shared/report/answers.ts";
import type { Outlook } from "../../shared/report/moves.ts";
import { previewRollback } from "../../shared/report/rollback-preview.ts";
import { type BundleView, readBundleView } from "../../shared/report/view.ts";
import { pendingApproval } from "../../shared/rollout/pending-approval.ts";
import { wavesOf } from "../../shared/rollout/releases/waves.ts";
import { planRollback } from "../../shared/rollout/rollback-plan.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { restoredSecretsWarning } from "../output/rollback.ts";
import { counted } from "../output/terminal.ts";
import type { ActOf } from "./act.ts";
import { compareMoves, readDeletions } from "./changes.ts";
import { CannotAct, type Intent, NO_MOVES } from "./intent.ts";

async function readView(fleet: Fleet, name: string): Promise<BundleView> {
  return readBundleView(fleet, await findBundle(fleet, name), Date.now);
}

/** What the scheduler makes of the request. */
async function following(
  fleet: Fleet,
  view: BundleView,
  request: ReleaseRequest,
): Promise<Pick<Intent, "request" | "outlook" | "basis">> {
  const outlook = await releaseOutlook(fleet, view, request).catch((error: unknown) => {
    throw error instanceof NoAnswer ? new CannotAct(error.message) : error;
  });
  return { request, outlook, basis: view.snapshot.bundle.lastSerial };
}

function goingSentence({ moves }: Outlook, revision: number): string {
  const count = (isWaiting: boolean): number =>
    moves.reduce(
      (sum, move) => sum + (move.to === revision && Boolean(move.waitsFor) === isWaiting ? move.spokes.length : 0),
      0,
    );
  const waiting = count(true) > 0 ? `, and waits for ${counted(count(true), "other")}` : "";
  return count(false) > 0
    ? `Revision ${revision} goes to ${counted(count(false), "spoke")}${waiting}.`
    : "No spoke changes for now.";
}

export async function approving(fleet: Fleet, { bundle: name }: ActOf<"approve">): Promise<Intent> {
  const view = await readView(fleet, name);
  const { leaving, decision } = view;
  const pending = pendingApproval(decision);
  if (!pending) throw new CannotAct(`Nothing of ${name} is waiting for approval.`);
  const { revision, subject, wave } = pending;
  const common = {
    ...(await following(fleet, view, { action: "approve", bundle: name, revision, wave })),
    command: `hashgate approve ${name} --revision ${revision}${wave ? ` --wave ${shellWord(wave)}` : ""}`,
    confirm: `Approve revision ${revision}`,
  };
  switch (subject) {
    case "Content":
      return {
        ...common,
        title: `Deliver the hub's content for ${name}`,
        sentences: [`It has made no revision, since ${decision.bundle.withheld?.message}.`],
        warnings: [`It becomes revision ${revision}, and goes through the Bundle's waves like any other.`],
      };
    case "LeavingSpokes":
      return {
        ...common,
        title: `Delete ${name} from ${counted(leaving.length, "spoke")}`,
        sentences: [`They have left its selector: ${someNames(leaving)}.`],
        warnings: ["Its objects are deleted from these spokes."],
      };
    case "Prune":
      return {
        ...common,
        title: `Approve the deletions of ${name}`,
        sentences: [
          `These objects are not in revision ${revision}, and are more than maxPrune allows without a person.`,
        ],
        warnings: [],
        deletions: await readDeletions(fleet, view),
      };
    case "Wave": {
      const moves = common.outlook.moves.filter((move) => !move.waitsFor || move.wave === wave);
      return {
        ...common,
        title: `Approve ${name} for wave ${wave}`,
        sentences: [goingSentence(common.outlook, revision)],
        warnings: [],
        compare: () => compareMoves(fleet, view, moves),
      };
    }
  }
}

export async function approvingSet(fleet: Fleet, request: ActOf<"approveSet">): Promise<Intent> {
  const { kind, name } = request;
  const sets = await inquire(fleet, "sets", { name: "" });
  const ids = sets.find((set) => set.kind === kind && set.name === name)?.awaitingDeletion ?? [];
  if (ids.length === 0) throw new CannotAct(`Nothing of the ${kind} ${name} is waiting for approval.`);
  return {
    ...{ request, outlook: NO_MOVES, deletions: [{ ids, spokes: [] }] },
    title: `Approve the deletions of the ${kind} ${name}`,
    sentences: [
      kind === "BundleSet" ? "Their files are no longer in the repository." : "Their clusters are no longer found.",
    ],
    warnings: kind === "BundleSet" ? ["A Bundle with `deletionPolicy: Delete` takes its objects with it."] : [],
    command: `hashgate approve ${kind.toLowerCase()}/${name}`,
    confirm: "Approve the deletions",
  };
}

export async function promoting(fleet: Fleet, request: ActOf<"promote">): Promise<Intent> {
  const { bundle: name, revision, wave } = request;
  const view = await readView(fleet, name);
  const planned = await following(fleet, view, request);
  const needsApproval = wavesOf(view.snapshot.bundle).some((each) => each.name === wave && each.approval);
  const moves = planned.outlook.moves.filter((move) => move.to === revision && (!move.waitsFor || move.wave === wave));
  return {
    ...planned,
    title: `Promote ${name} to wave ${wave}`,
    sentences: [goingSentence(planned.outlook, revision)],
    warnings: needsApproval ? ["This wave needs an approval, and a promotion counts as one."] : [],
    compare: () => compareMoves(fleet, view, moves),
    command: `hashgate promote ${name} --revision ${revision} --wave ${shellWord(wave)}`,
    confirm: `Promote revision ${revision}`,
  };
}

export async function rollingBack(
  fleet: Fleet,
  { bundle: name, reason, ...asked }: ActOf<"rollback">,
): Promise<Intent> {
  const view = await readView(fleet, name);
  const plan = planRollback(view.decision, asked);
  if ("refusal" in plan) throw new CannotAct(plan.refusal);
  const { scope } = plan;
  const to = plan.to.number;
  const preview = await previewRollback(fleet, view, plan);
  const untouched = preview.moves.flatMap(({ wave, instead }) =>
    instead ? `Wave ${wave} has this content already, and stays as it is. To take it back: \`${instead}\`` : [],
  );
  const part = scope && (scope.spoke ? { spoke: scope.spoke } : { wave: scope.wave.name });
  const [kind, partName = ""] = Object.entries(part ?? {})[0] ?? [];
  const planned = await following(fleet, view, {
    action: "rollback",
    bundle: name,
    to,
    pin: false,
    reason: reason || undefined,
    ...part,
  });
  // A rollback of the fleet is a new revision, which has no content of its own to compare.
  const restoring = scope ? to : view.snapshot.bundle.lastRevision + 1;
  const moves = planned.outlook.moves.filter((move) => move.to === restoring).map((move) => ({ ...move, to }));
  const flags = [kind && `--${kind} ${shellWord(partName)}`, reason && `--reason ${shellWord(reason)}`];
  return {
    ...planned,
    title: kind ? `Roll back ${name} on ${kind} ${partName}` : `Roll back ${name} everywhere`,
    sentences: [
      scope
        ? `Revision ${to} is what it is to have, until a promotion or a later push reaches it.`
        : `The new revision ${restoring} restores revision ${to}, until ${view.snapshot.bundle.pin ? "it is unpinned" : "the Bundle's inputs next change"}.`,
      goingSentence(planned.outlook, restoring),
    ],
    warnings: [...untouched, ...[restoredSecretsWarning(preview) ?? []].flat()],
    compare: () => compareMoves(fleet, view, moves),
    command: [`hashgate rollback ${name} --to ${to}`, ...flags].filter(Boolean).join(" "),
    confirm: `Roll back to revision ${to}`,
  };
}
