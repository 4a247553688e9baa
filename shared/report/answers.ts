import type { ViewRequest } from "../api/view.ts";
import { type Backend, loadRenderable } from "../content/backend.ts";
import { previewRenderer } from "../content/previewing.ts";
import type { JsonObject } from "../json/json.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import { currentInventory } from "../model/delivery.ts";
import type { Revision } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import { masked, maskedForViewer } from "../render/mask.ts";
import type { RenderedObject } from "../render/object.ts";
import { targetRevision } from "../rollout/releases/assignments.ts";
import { activeRollback } from "../rollout/releases/rollback.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import {
  type BundleReport,
  type BundleSummary,
  bundleReport,
  bundleSummary,
  type OperationReport,
  operationReport,
  type RevisionReport,
  revisionReport,
  type SpokeReport,
} from "./bundle-report.ts";
import { type BundleView, readBundleView } from "./view.ts";
import { readWritten, unwrittenObjects } from "./written.ts";
import { writtenRevision } from "./written-revision.ts";

// What `status`, `why`, `history` and `render` print. An answer holds no secret value and no hash of one, so the
// `view` function can hand it to someone who may read neither the table nor the bucket.

export interface Scope extends Backend {
  namespace: string;
  /** The answer is for someone who may not read the bucket, and so must see no digest of a secret value either. */
  isViewer?: boolean;
}

export function shownObjects({ isViewer }: Scope, objects: RenderedObject[]): RenderedObject[] {
  return isViewer ? maskedForViewer(objects) : objects;
}

export type Subject = Pick<ViewRequest, "name" | "spoke" | "revision" | "selector" | "sinceMs" | "untilMs">;

/** The Bundle, Spoke or revision does not exist. Its message goes to the user. */
export class NoAnswer extends Error {}

const MAX_NAMES_SHOWN = 10;

export async function findBundle({ store, namespace }: Scope, name: string): Promise<BundleState> {
  const bundle = await store.bundle({ namespace, name }).read();
  if (bundle && !isGone(bundle)) return bundle;
  const names = (await store.existingBundles(namespace)).map((other) => other.name).sort();
  const more = names.length > MAX_NAMES_SHOWN ? ` and ${names.length - MAX_NAMES_SHOWN} more` : "";
  const known = names.length > 0 ? `${names.slice(0, MAX_NAMES_SHOWN).join(", ")}${more}` : "none there";
  throw new NoAnswer(`hashgate has not seen a Bundle ${name} in ${namespace}. It knows ${known}.`);
}

async function findSpoke({ store, namespace }: Scope, name = ""): Promise<SpokeState> {
  const spoke = name && (await store.spoke({ namespace, name }).read());
  if (!spoke) throw new NoAnswer(`There is no Spoke ${name} in ${namespace}. \`hashgate spoke list\` shows them.`);
  return spoke;
}

export function requireRevision({ name, history }: BundleState, number: number): Revision {
  const revision = history.find((each) => each.number === number);
  if (revision) return revision;
  throw new NoAnswer(`${name} has no revision ${number}. \`hashgate history ${name}\` lists those that are kept.`);
}

async function summaries({ store, namespace }: Scope): Promise<BundleSummary[]> {
  const context = { siblings: await store.bundles(namespace), nowMs: Date.now() };
  // A new Bundle's row looks like a tombstone until it has been planned.
  const shown = context.siblings.filter((bundle) => !isGone(bundle) || bundle.planning);
  return shown.map((bundle) => bundleSummary(bundle, context));
}

export async function readReport(
  scope: Scope,
  bundle: BundleState,
): Promise<{ view: BundleView; report: BundleReport }> {
  // The siblings are read only to report a crashed planner, so rows that are a few seconds old will do.
  const [view, all] = await Promise.all([
    readBundleView(scope, bundle, Date.now),
    scope.store.recentBundles(bundle.namespace),
  ]);
  return { view, report: bundleReport(view, all) };
}

async function report(scope: Scope, { name }: Subject): Promise<BundleReport> {
  return (await readReport(scope, await findBundle(scope, name))).report;
}

async function history(
  scope: Scope,
  { name }: Subject,
): Promise<{ revisions: RevisionReport[]; operations: OperationReport[] }> {
  const { history: revisions, operations } = await findBundle(scope, name);
  return { revisions: revisions.map(revisionReport), operations: operations.map(operationReport) };
}

/** Why an edit on the hub may have made no revision. */
function inputsNote(bundle: BundleState): string | undefined {
  if (bundle.pin || bundle.stall) return undefined;
  if (bundle.isDormant) return "The hub's last edit changes nothing on any existing spoke, so it made no revision.";
  return activeRollback(bundle) && "The hub still holds what was rolled back. The next real change to it is delivered.";
}

async function describeOutsider(scope: Scope, bundle: BundleState, name: string): Promise<string> {
  const [spoke, row] = await Promise.all([findSpoke(scope, name), scope.store.delivery(bundle, name).read()]);
  if (bundle.history.length === 0) return `${name} has got nothing, since the Bundle has no revision yet.`;
  const labels = Object.entries(spoke.labels).map(([key, value]) => `${key}=${value}`);
  const revision = writtenRevision({ spoke, delivery: row });
  const from = revision === undefined ? "" : `, from revision ${revision}`;
  const kept = currentInventory(spoke, row)
    ? ` It is orphaned, and keeps the objects that were written to it${from}.`
    : "";
  return `${name} is not selected: spec.spokeSelector does not match its labels (${labels.join(", ") || "none"}).${kept}`;
}

interface Explanation {
  report: BundleReport;
  newest?: RevisionReport;
  /** A sentence for a spoke that the Bundle does not select. */
  spoke?: SpokeReport | string;
  note?: string;
}

async function why(scope: Scope, { name, spoke: asked }: Subject): Promise<Explanation> {
  const bundle = await findBundle(scope, name);
  const { report } = await readReport(scope, bundle);
  const spoke =
    asked && (report.deliveries.find((each) => each.name === asked) ?? (await describeOutsider(scope, bundle, asked)));
  return { report, newest: bundle.history[0] && revisionReport(bundle.history[0]), spoke, note: inputsNote(bundle) };
}

interface ShownRendering {
  revision: number;
  /** Absent if any object is secret. */
  hash?: string;
  /** `isWritten` is false for an object that the spoke lacks, or was last given in another version. */
  objects: { id: string; origin: string; manifest: JsonObject; isWritten: boolean }[];
  warnings: string[];
}

async function render(scope: Scope, { name, spoke: spokeName, revision: asked }: Subject): Promise<ShownRendering> {
  const { store } = scope;
  const [bundle, spoke] = await Promise.all([findBundle(scope, name), findSpoke(scope, spokeName)]);
  const [newest] = bundle.history;
  if (!newest) throw new NoAnswer(`${name} has no revision yet. \`hashgate why ${name}\` says why.`);
  const delivery = await store.delivery(bundle, spoke.name).read();
  const target = targetRevision(bundle, spoke, delivery?.admitted);
  const revision = asked ? requireRevision(bundle, asked) : (target ?? newest);
  const warnings = bundle.stall ? [`The hub's last edit is not in this: ${bundle.stall.message}`] : [];
  if (!isSelected(bundle, spoke.labels)) {
    warnings.push(`${name} does not select ${spoke.name}. This is what it would get.`);
  } else if (!asked && target?.number !== newest.number) {
    warnings.push(
      `This is revision ${revision.number}. The rollout of revision ${newest.number} has not reached ${spoke.name}.`,
    );
  }
  const renderSpoke = previewRenderer(
    scope.renders,
    await loadRenderable(store, revision, bundle.followed?.key),
    "Own",
  );
  const { hash, objects, error, warnings: more } = await renderSpoke(spoke);
  if (error) throw new NoAnswer(error);
  const shown = { hash, objects, revision: revision.number };
  const unwritten = new Set(unwrittenObjects(shown, await readWritten(scope, spoke, delivery, shown), delivery));
  if (unwritten.size > 0 && !asked && isSelected(bundle, spoke.labels)) {
    warnings.push(
      `This is what ${spoke.name} is to have. ${unwritten.size} of ${objects.length} objects have not been written yet.`,
    );
  }
  return {
    revision: revision.number,
    hash: objects.some(({ isSecret }) => isSecret) ? undefined : hash,
    objects: shownObjects(scope, objects).map((object, index) => ({
      id: object.id,
      origin: object.origin,
      manifest: masked(object),
      isWritten: !unwritten.has(objects[index] as RenderedObject),
    })),
    warnings: [...warnings, ...more],
  };
}

const ANSWERS = { summaries, report, history, why, render };

export type Question = keyof typeof ANSWERS;
export type Answer<Q extends Question> = Awaited<ReturnType<(typeof ANSWERS)[Q]>>;

/** @throws NoAnswer */
export function answer<Q extends Question>(scope: Scope, question: Q, subject: Subject): Promise<Answer<Q>> {
  return ANSWERS[question](scope, subject) as Promise<Answer<Q>>;
}
