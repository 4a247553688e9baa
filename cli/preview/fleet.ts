import { pMapIterable } from "p-map";
import { exceedsMaxPrune, type Policy } from "../../shared/api/bundle-policy.ts";
import { selects } from "../../shared/api/selector.ts";
import type { PreviewRenderer } from "../../shared/content/previewing.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { SpokeFacts } from "../../shared/render/renderer.ts";
import { replicaWarnings } from "../../shared/rollout/planning/changes.ts";
import { waveFor, wavesOf } from "../../shared/rollout/releases/waves.ts";
import { type ObjectChange, ObjectComparer } from "./objects.ts";

export interface Side {
  policy: Policy;
  render: PreviewRenderer;
  /** By spoke, what earlier revisions left behind while `prune` was off. */
  unpruned?: Map<string, string[]>;
}

export interface Effect {
  /** `failing` cannot be rendered for the spoke, which then keeps what it has. */
  kind: "gained" | "lost" | "changed" | "failing";
  note?: string;
  objects: ObjectChange[];
}

export interface Preview {
  name: string;
  hasChanges: boolean;
  /** Fields such as `prune` that would be set differently. */
  settings: string[];
  /** `waves` lists the same spokes in the order of the rollout. It is absent for a Bundle without waves. */
  groups: (Effect & { spokes: string[]; waves?: { name: string; spokes: string[] }[] })[];
  unchangedSpokes: number;
  /** What will probably not do what was meant. */
  warnings: string[];
}

const PARALLEL_RENDERS = 4;

async function effectOn(
  spoke: SpokeFacts,
  before: Side | undefined,
  after: Side,
  comparer: ObjectComparer,
  warnings: Set<string>,
): Promise<Effect | undefined> {
  const { spokeSelector, deletionPolicy, prune, maxPrune } = after.policy;
  const old = before && selects(before.policy.spokeSelector, spoke.labels) ? await before.render(spoke) : undefined;
  if (!selects(spokeSelector, spoke.labels)) {
    if (!old) return undefined;
    if (deletionPolicy === "Delete" && !prune) {
      return { kind: "lost", note: "Their objects stay, since spec.prune is false.", objects: [] };
    }
    if (deletionPolicy === "Delete") return { kind: "lost", objects: comparer.compare(old.objects, [], after.policy) };
    return { kind: "lost", note: "Their objects stay, since deletionPolicy is Orphan.", objects: [] };
  }
  const fresh = await after.render(spoke);
  for (const warning of fresh.warnings) warnings.add(warning);
  const leftovers = (prune && !fresh.error && before?.unpruned?.get(spoke.name)) || [];
  if (old?.hash === fresh.hash && leftovers.length === 0) return undefined;
  if (fresh.error) return { kind: "failing", note: fresh.error.replace(` for spoke ${spoke.name}`, ""), objects: [] };
  const objects = comparer.compare(old?.objects ?? [], fresh.objects, after.policy);
  for (const warning of replicaWarnings(old?.objects ?? [], fresh.objects)) warnings.add(warning);
  const unwanted = leftovers.filter((left) => !fresh.objects.some(({ id }) => id === left));
  objects.push(...unwanted.map((id): ObjectChange => ({ id, action: "pruned", diff: [] })));
  const pruned = objects.filter(({ action }) => action === "pruned").length;
  const isHeld = exceedsMaxPrune(maxPrune, pruned, old?.objects.length ?? 0);
  return {
    kind: old ? "changed" : "gained",
    note: isHeld ? "This is over maxPrune, so it waits for `hashgate approve`." : undefined,
    objects,
  };
}

/** Context lines are left out, so that spokes whose other values differ still share a group. */
function groupKey({ kind, note, objects }: Effect): string {
  return hashJson([
    kind,
    note,
    objects.map(({ id, action, diff }) => [id, action, diff.filter((line) => /^[-+]/.test(line))]),
  ]);
}

function withWaves(groups: Preview["groups"], spokes: SpokeFacts[], side: Side): Preview["groups"] {
  if (!side.policy.rollout?.waves.length) return groups;
  const waveOf = new Map(spokes.map(({ name, labels }) => [name, waveFor(side, labels).name]));
  return groups.map((group) => {
    if (group.kind === "lost") return group;
    const byWave = Map.groupBy(group.spokes, (name) => waveOf.get(name));
    const waves = wavesOf(side).map(({ name }) => ({ name, spokes: byWave.get(name) ?? [] }));
    return { ...group, waves: waves.filter((wave) => wave.spokes.length > 0) };
  });
}

export async function buildPreview(
  name: string,
  spokes: SpokeFacts[],
  before: Side | undefined,
  after: Side,
): Promise<Preview> {
  const comparer = new ObjectComparer();
  const groups = new Map<string, Preview["groups"][number]>();
  const warnings = new Set<string>();
  let unchangedSpokes = 0;
  const compare = async (spoke: SpokeFacts) => ({
    spoke,
    effect: await effectOn(spoke, before, after, comparer, warnings),
  });
  for await (const { spoke, effect } of pMapIterable(spokes, compare, { concurrency: PARALLEL_RENDERS })) {
    if (!effect) {
      unchangedSpokes += Number(selects(after.policy.spokeSelector, spoke.labels));
      continue;
    }
    const signature = groupKey(effect);
    const group = groups.get(signature) ?? { ...effect, spokes: [] };
    group.spokes.push(spoke.name);
    groups.set(signature, group);
  }
  const fields = new Set(Object.keys({ ...before?.policy, ...after.policy })) as Set<keyof Policy>;
  const settings = [...fields].filter(
    (field) => before && hashJson([before.policy[field]]) !== hashJson([after.policy[field]]),
  );
  const rank = ({ kind }: Effect): number => Number(kind === "failing");
  const sorted = [...groups.values()].sort((a, b) => rank(b) - rank(a) || b.spokes.length - a.spokes.length);
  return {
    name,
    hasChanges: !before || groups.size > 0 || settings.length > 0,
    settings,
    groups: withWaves(sorted, spokes, after),
    unchangedSpokes,
    warnings: [...warnings],
  };
}
