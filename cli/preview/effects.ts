import { exceedsMaxPrune, type Policy } from "../../shared/api/bundle-policy.ts";
import { selects } from "../../shared/api/selector.ts";
import type { PreviewRenderer } from "../../shared/content/previewing.ts";
import type { RenderedObject } from "../../shared/render/object.ts";
import type { SpokeFacts } from "../../shared/render/values.ts";
import type { Held, HeldReader } from "../../shared/report/held.ts";
import { replicaWarnings } from "../../shared/rollout/planning/changes.ts";
import type { ObjectChange, ObjectComparer } from "./objects.ts";
// What a change does to one spoke.

export interface Side {
  policy: Policy;
  render: PreviewRenderer;
}

/** The revision that a change follows, and what the spokes have. They may not all have that revision yet. */
export interface Baseline extends Side {
  revision: number;
  readHeld: HeldReader;
}

/** For a comparison of two revisions, which takes every spoke to have the first. */
export function asIfHeld(side: Side, revision: number): Baseline {
  const readHeld: HeldReader = async (_, rendering) =>
    rendering && { objects: rendering.objects, unpruned: [], unknownCount: 0 };
  return { ...side, revision, readHeld };
}

export interface Effect {
  /** `failing` cannot be rendered for the spoke, which then keeps what it has. */
  kind: "gained" | "lost" | "changed" | "failing";
  note?: string;
  objects: ObjectChange[];
}

export interface SpokeComparison {
  spoke: SpokeFacts;
  /** Absent if nothing would be written to it. */
  effect?: Effect;
  held?: Held;
  /** What it would have. Empty if the Bundle does not select it, or cannot be rendered for it. */
  wanted: RenderedObject[];
  /** The change itself gives it other manifests than the baseline's revision does. */
  isAffected: boolean;
  /** It lacks some of the baseline's revision, which would arrive with the change. */
  isBehind: boolean;
  warnings: string[];
}

function lostEffect(held: RenderedObject[], { policy }: Side, comparer: ObjectComparer): Effect {
  if (policy.deletionPolicy !== "Delete") {
    return { kind: "lost", note: "Their objects stay, since deletionPolicy is Orphan.", objects: [] };
  }
  if (!policy.prune) return { kind: "lost", note: "Their objects stay, since spec.prune is false.", objects: [] };
  return { kind: "lost", objects: comparer.compare(held, [], policy) };
}

function haveSameHashes(a: RenderedObject[], b: RenderedObject[]): boolean {
  const hashes = new Map(a.map(({ id, hash }) => [id, hash]));
  return a.length === b.length && b.every(({ id, hash }) => hashes.get(id) === hash);
}

export async function compareSpoke(
  spoke: SpokeFacts,
  before: Baseline | undefined,
  after: Side,
  comparer: ObjectComparer,
): Promise<SpokeComparison> {
  const { spokeSelector, prune, maxPrune } = after.policy;
  const old = before && selects(before.policy.spokeSelector, spoke.labels) ? await before.render(spoke) : undefined;
  const isSelected = selects(spokeSelector, spoke.labels);
  const untouched = { spoke, wanted: [], isAffected: false, isBehind: false, warnings: [] };
  if (!old && !isSelected) return untouched;

  const held = await before?.readHeld(spoke, old);
  const had = held?.objects ?? [];
  if (!isSelected) return { ...untouched, held, isAffected: true, effect: lostEffect(had, after, comparer) };

  const { objects: wanted, hash, error, warnings } = await after.render(spoke);
  if (error) {
    const isAffected = old?.hash !== hash;
    const effect: Effect = { kind: "failing", note: error.replace(` for spoke ${spoke.name}`, ""), objects: [] };
    return { ...untouched, warnings, isAffected, effect: isAffected ? effect : undefined };
  }

  const unwanted = prune ? (held?.unpruned ?? []).filter((left) => !wanted.some(({ id }) => id === left)) : [];
  const objects = [
    ...comparer.compare(had, wanted, after.policy),
    ...unwanted.map((id): ObjectChange => ({ id, action: "pruned", diff: [] })),
  ];
  const isAffected = old?.hash !== hash || unwanted.length > 0;
  const isBehind = old !== undefined && !old.error && !haveSameHashes(had, old.objects);
  const needsApproval = exceedsMaxPrune(
    maxPrune,
    objects.filter(({ action }) => action === "pruned").length,
    had.length,
  );
  const effect: Effect = {
    kind: old && held ? "changed" : "gained",
    note: needsApproval ? "This is over maxPrune, so it waits for `hashgate approve`." : undefined,
    objects,
  };
  return {
    ...{ spoke, held, wanted, isAffected, isBehind },
    effect: objects.length > 0 || (isAffected && !isBehind) ? effect : undefined,
    warnings: [...warnings, ...replicaWarnings(had, wanted)],
  };
}
