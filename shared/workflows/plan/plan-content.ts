import type { Policy } from "../../api/bundle-policy.ts";
import { selects } from "../../api/selector.ts";
import { loadRenderable } from "../../content/backend.ts";
import { lacksCapabilities, type Renderable } from "../../content/renders.ts";
import { loadSpokeHashes, type RenderBudget, type SpokeHashes } from "../../content/spoke-hashes.ts";
import { hashJson } from "../../json/hash.ts";
import { objectId } from "../../manifest/identity.ts";
import type { BundleState, Stall, Withheld } from "../../model/bundle-state.ts";
import type { Changes, RevisionRef, Signature } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import type { Content } from "../../render/content.ts";
import { followedFiles } from "../../render/recipe.ts";
import { fixedRefs, tryRender } from "../../render/renderer.ts";
import { mayHaveNewSecrets, withSecrecyChanges } from "../../render/secrecy.ts";
import { type FollowedValues, followedKeys } from "../../render/values.ts";
import type { ContentChange } from "../../rollout/planning/bundle-change.ts";
import { changesBetween, nextKeptIds, replicaWarnings } from "../../rollout/planning/changes.ts";
import { describeBroughtBack } from "../../rollout/releases/manual-rollbacks.ts";
import type { NewRevision } from "../../rollout/releases/revisions.ts";
import { activeRollback } from "../../rollout/releases/rollback.ts";
import { unlessMissing } from "../../store/blobs.ts";
import { withCapabilities } from "../capabilities.ts";
import type { Ports } from "../ports.ts";
import { renderBudget } from "../render-budget.ts";
import { findBroughtBack } from "./find-brought-back.ts";
import { tryRecipe } from "./try-recipe.ts";

/** Content from the hub, with what a revision of it would record. */
export interface Candidate {
  content: Content;
  policy: Policy;
  followed?: FollowedValues;
  /** The Bundle is new or restored, so even the same content makes a revision. */
  needsFirstRevision: boolean;
  nextNumber(): Promise<number>;
  /** The state of the hub that the content was read from. */
  fingerprint: string;
  /** Someone has approved this very state of the hub, after it was withheld. */
  approval?: Signature;
  /** What the Bundle's history will say about the revision. */
  entry: Pick<NewRevision, "cause" | "sourceRef" | "commits" | "secretVersions">;
}

export type ContentPlan = { stall: Stall } | { content: ContentChange; warnings: string[] };

/** What new content does on one sample spoke. */
interface Difference {
  changes?: Changes;
  warnings: string[];
  /** The objects whose last manifest said not to prune them. */
  keptIds?: string[];
}

/** The new content on today's spokes. */
interface Comparison {
  after: Renderable;
  hashes: SpokeHashes;
  spokes: SpokeState[];
  budget: RenderBudget;
}

const UNKNOWN_DIFFERENCE: Difference = { warnings: [] };
const NO_DIFFERENCE_YET: Difference = { warnings: [], changes: changesBetween([], []) };

/** Gate 2: content that is known to change no spoke's manifests is `Equivalent`. It makes no revision, and stays dormant. */
export async function planContent(ports: Ports, stored: BundleState, candidate: Candidate): Promise<ContentPlan> {
  const { store } = ports;
  const { content: given, policy, followed, needsFirstRevision } = candidate;
  const { hash, recipe } = given;
  const [newest] = stored.history;
  const isAlreadySeen = hash === stored.hubContentHash && !stored.isDormant && !needsFirstRevision;
  const isSame = newest?.hash === hash && !mayHaveNewSecrets(given);
  const isRolledBack = isAlreadySeen && newest?.hash !== hash;
  // A chart's warnings come from its renders, which are not loaded here.
  const earlierWarnings = recipe ? stored.warnings : [];
  const withhold = (reason: Withheld["reason"], message: string, revision: number): ContentPlan => ({
    content: { kind: "Withheld", withheld: { reason, message, revision, fingerprint: candidate.fingerprint } },
    warnings: earlierWarnings,
  });
  const isPinned = stored.pin !== undefined && !needsFirstRevision;
  if (isPinned && hash !== stored.hubContentHash && hash !== newest?.hash) {
    return withhold("Pinned", "the Bundle is pinned", stored.lastRevision + 1);
  }
  if (isPinned || isRolledBack || (isAlreadySeen && isSame))
    return { content: { kind: "None" }, warnings: earlierWarnings };
  if (isSame && !needsFirstRevision) return { content: { kind: "Equivalent", hash }, warnings: [] };

  const renderable = async (revision: RevisionRef): Promise<Renderable> => ({
    ...(await loadRenderable(store, revision, undefined)),
    followed,
  });
  const before = newest && (await unlessMissing(renderable(newest)));
  // A value that moves to a Secret changes no object's hash. So that a new revision hides the value, the content has a counter of such moves.
  const content = withSecrecyChanges(
    before?.content,
    recipe ? { ...given, recipe: { ...recipe, earlier: before?.number } } : given,
  );
  const isEquivalent = before?.content.hash === hash && before.content.secrecyChanges === content.secrecyChanges;
  if (isEquivalent && !needsFirstRevision) return { content: { kind: "Equivalent", hash }, warnings: [] };
  const after = { bundle: stored, number: await candidate.nextNumber(), content, followed };
  const budget = renderBudget(ports);
  const selected = (await store.spokes(stored.namespace)).filter(({ labels }) => selects(policy.spokeSelector, labels));
  const spokes = recipe?.needsCapabilities
    ? await withCapabilities(ports, selected, renderBudget(ports, 10_000).hasTimeLeft)
    : selected;
  // Every sweep compares a dormant edit again. Its renders were already checked for errors when it was made.
  const trial =
    hash === stored.hubContentHash && stored.isDormant
      ? { hashes: await loadSpokeHashes(ports, after, spokes, budget), warnings: earlierWarnings, memoryBytes: 0 }
      : await tryRecipe(ports, after, spokes, budget);
  if ("stall" in trial) return trial;
  const comparison = { after, hashes: trial.hashes, spokes, budget };
  const difference = isEquivalent ? undefined : await findDifference(ports, stored, before, comparison, policy);
  if (!difference && !needsFirstRevision) return { content: { kind: "Equivalent", hash }, warnings: trial.warnings };

  // A comment in a template changes a chart's hash and none of its manifests. A revision would end a rollback, so none is made.
  const isStillRolledBack = recipe && !needsFirstRevision && stored.hubContentHash && activeRollback(stored);
  const rejected = isStillRolledBack ? stored.history.find(({ rollback }) => !rollback) : undefined;
  const rejectedContent = rejected && (await unlessMissing(renderable(rejected)));
  if (rejectedContent && !(await findDifference(ports, stored, rejectedContent, comparison, policy)))
    return { content: { kind: "None" }, warnings: trial.warnings };

  const { approval } = candidate;
  const broughtBack = await findBroughtBack(ports, stored, { after, policy, spokes, budget });
  // What was rolled back in some waves waits for an approval in those. Anything else that comes back is withheld.
  const everywhere = broughtBack.find((rollback) => !rollback.canWaitForApproval);
  if (everywhere && !approval) {
    const message = describeBroughtBack({ revision: everywhere.rejected.number, by: everywhere.by });
    return withhold("BringsBackRollback", message, after.number);
  }
  const bringsBack = broughtBack
    .filter(({ canWaitForApproval }) => canWaitForApproval)
    .flatMap(({ waves, rejected, by }) => waves.map((wave) => ({ wave, revision: rejected.number, by })));

  const { changes, warnings, keptIds } = difference ?? UNKNOWN_DIFFERENCE;
  const ref = await store.putContent(stored, after.number, content);
  const revision: NewRevision = {
    ...ref,
    ...candidate.entry,
    sizeBytes: Math.max(ref.sizeBytes, trial.memoryBytes),
    atMs: ports.now(),
    changes,
    bringsBack: bringsBack.length > 0 ? bringsBack : undefined,
    approvals: approval ? [{ ...approval, subject: "Content" }] : [],
  };
  const mayDropObjects = newest !== undefined && !(before && keepsEveryObject(before.content, content));
  return {
    content: { kind: "Revision", revision, mayDropObjects, keptIds },
    warnings: [...warnings, ...trial.warnings],
  };
}

/** Whether no spoke loses an object. False if telling that would take rendering every spoke. */
function keepsEveryObject(before: Content, after: Content): boolean {
  const [old, fresh] = [before, after].map((content) => fixedRefs(content)?.map(objectId));
  return old !== undefined && fresh !== undefined && new Set(old).isSubsetOf(new Set(fresh));
}

/** What the content changes on the first spoke where it changes anything. Undefined if it changes no spoke. */
async function findDifference(
  ports: Ports,
  stored: BundleState,
  before: Renderable | undefined,
  { after, hashes, spokes, budget }: Comparison,
  policy: Policy,
): Promise<Difference | undefined> {
  const { content } = after;
  const known = spokes.filter((spoke) => !lacksCapabilities(after, spoke));
  if (known.length === 0) return UNKNOWN_DIFFERENCE;
  const earlier = before && (await loadSpokeHashes(ports, before, known, budget));
  const hasFailed = (each: SpokeState): boolean => hashes.hasFailed(each) || earlier?.hasFailed(each) === true;
  const spoke = known.find((each) => {
    if (hasFailed(each)) return false;
    const [old, fresh] = [earlier?.of(each), hashes.of(each)];
    return fresh !== undefined && (!earlier || (old !== undefined && old !== fresh));
  });
  if (!spoke) {
    // Not every spoke has been rendered, so assume a change. Gate 3 still skips the spokes that have none.
    if (hashes.waiting.length > 0 || earlier?.waiting.length || known.some(hasFailed)) return UNKNOWN_DIFFERENCE;
    // Values that start or cease to be followed change no spoke today, but they decide what the next rotation does.
    // `definitions` says where the value of each `${hashgate:…}` in the manifests comes from.
    const followedIn = ({ definitions, recipe }: Content): string =>
      hashJson([followedKeys(definitions).sort(), followedFiles(recipe)]);
    return before && followedIn(before.content) !== followedIn(content) ? NO_DIFFERENCE_YET : undefined;
  }
  const old = before && tryRender(await ports.renders.sharedRenderer(before, spoke), spoke);
  const fresh = tryRender(await ports.renders.sharedRenderer(after, spoke), spoke);
  if (old?.error || fresh.error) return UNKNOWN_DIFFERENCE;
  const oldObjects = old?.objects ?? [];
  return {
    changes: changesBetween(oldObjects, fresh.objects),
    warnings: replicaWarnings(oldObjects, fresh.objects),
    keptIds: nextKeptIds(stored.keptIds, oldObjects, fresh.objects, policy.foreignAnnotations),
  };
}
