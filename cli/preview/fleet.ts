import pMap from "p-map";
import type { Policy } from "../../shared/api/bundle-policy.ts";
import { selects } from "../../shared/api/selector.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { RenderedObject } from "../../shared/render/object.ts";
import type { SpokeFacts } from "../../shared/render/renderer.ts";
import { waveFor, wavesOf } from "../../shared/rollout/releases/waves.ts";
import { abbreviateList } from "../output/layout.ts";
import { EarlierWaves } from "./earlier-waves.ts";
import { type Baseline, compareSpoke, type Effect, type Side, type SpokeComparison } from "./effects.ts";
import { ObjectComparer } from "./objects.ts";

export interface Preview {
  name: string;
  hasChanges: boolean;
  /** What has to be known to read the groups, such as that they include a revision that is still waiting. */
  notes: string[];
  /** Fields such as `prune` that would be set differently. */
  settings: string[];
  /** `waves` lists the same spokes in the order of the rollout. It is absent for a Bundle without waves. */
  groups: (Effect & { spokes: string[]; waves?: { name: string; spokes: string[] }[] })[];
  unchangedSpokes: number;
  /** What will probably not do what was meant. */
  warnings: string[];
}

const PARALLEL_RENDERS = 4;

/** A preview, and what it was made from. */
export interface Comparison {
  preview: Preview;
  /** The spokes that would be written to, with their manifests unmasked. It is never shown. */
  changing: SpokeComparison[];
  /** The policy that they would be written under. */
  policy: Policy;
}

function withUntriedFields(compared: SpokeComparison, earlier: EarlierWaves): SpokeComparison {
  const { effect, held, wanted } = compared;
  if (!effect) return compared;
  const byId = (objects: RenderedObject[] = []) => new Map(objects.map((object) => [object.id, object]));
  const [before, after] = [byId(held?.objects), byId(wanted)];
  const objects = effect.objects.map((change) => {
    const object = after.get(change.id);
    return { ...change, untriedFields: object && earlier.untriedFields(before.get(change.id), object) };
  });
  return { ...compared, effect: { ...effect, objects } };
}

/** In the order of the spokes. */
async function compareSpokes(
  spokes: SpokeFacts[],
  before: Baseline | undefined,
  after: Side,
): Promise<SpokeComparison[]> {
  const [comparer, earlier] = [new ObjectComparer(), new EarlierWaves()];
  const compared = await pMap(spokes, (spoke) => compareSpoke(spoke, before, after, comparer), {
    concurrency: PARALLEL_RENDERS,
  });
  const byWave = Map.groupBy(compared.entries(), ([, { spoke }]) => waveFor(after, spoke.labels).name);
  for (const members of wavesOf(after).map(({ name }) => byWave.get(name) ?? [])) {
    for (const [index, member] of members) compared[index] = withUntriedFields(member, earlier);
    for (const [, { wanted }] of members) earlier.add(wanted);
  }
  return compared;
}

function notesOn(compared: SpokeComparison[], revision: number | undefined, isAnyAffected: boolean): string[] {
  const names = (some: SpokeComparison[]): string => abbreviateList(some.map(({ spoke }) => spoke.name));
  const behind = compared.filter(({ isBehind }) => isBehind);
  const unknown = isAnyAffected ? compared.filter(({ held }) => held?.unknownCount) : [];
  const waiting = `Revision ${revision} has not been written to ${names(behind)} in full.`;
  const consequence = isAnyAffected
    ? "It would arrive there with this change, so what it changes is shown too."
    : "This change adds nothing to it.";
  return [
    ...(behind.length > 0 ? [`${waiting} ${consequence}`] : []),
    ...(unknown.length > 0
      ? [`What was last written to some objects on ${names(unknown)} is no longer known. They are shown as created.`]
      : []),
  ];
}

/** Context lines are left out, so that spokes whose other values differ still share a group. */
function groupKey({ kind, note, objects }: Effect): string {
  return hashJson([
    kind,
    note,
    objects.map(({ id, action, diff, untriedFields }) => [
      id,
      action,
      diff.filter((line) => /^[-+]/.test(line)),
      untriedFields,
    ]),
  ]);
}

function withWaves(groups: Preview["groups"], spokes: SpokeFacts[], side: Side): Preview["groups"] {
  if (!side.policy.rollout?.waves.length) return groups;
  const waveOf = new Map(spokes.map(({ name, labels }) => [name, waveFor(side, labels).name]));
  const order = wavesOf(side).map(({ name }) => name);
  const firstWave = ({ kind, waves }: Preview["groups"][number]): number =>
    kind === "failing" ? -1 : waves?.[0] ? order.indexOf(waves[0].name) : order.length;
  const named = groups.map((group): Preview["groups"][number] => {
    if (group.kind === "lost") return group;
    const byWave = Map.groupBy(group.spokes, (name) => waveOf.get(name));
    const waves = wavesOf(side).map(({ name }) => ({ name, spokes: byWave.get(name) ?? [] }));
    return { ...group, waves: waves.filter((wave) => wave.spokes.length > 0) };
  });
  return named.sort((a, b) => firstWave(a) - firstWave(b));
}

function groupsOf(changing: SpokeComparison[]): Preview["groups"] {
  const groups = new Map<string, Preview["groups"][number]>();
  for (const { spoke, effect } of changing) {
    if (!effect) continue;
    const key = groupKey(effect);
    const group = groups.get(key) ?? { ...effect, spokes: [] };
    group.spokes.push(spoke.name);
    groups.set(key, group);
  }
  const rank = ({ kind }: Effect): number => Number(kind === "failing");
  return [...groups.values()].sort((a, b) => rank(b) - rank(a) || b.spokes.length - a.spokes.length);
}

/** `warnings` are those that the caller has found already. */
export async function compareFleet(
  name: string,
  spokes: SpokeFacts[],
  { before, after, warnings = [] }: { before: Baseline | undefined; after: Side; warnings?: string[] },
): Promise<Comparison> {
  const compared = await compareSpokes(spokes, before, after);
  // A change that affects no spoke makes no revision, and so brings nothing along.
  const isAnyAffected = compared.some(({ isAffected }) => isAffected);
  const changing = isAnyAffected ? compared.filter(({ effect }) => effect) : [];
  const isSelected = ({ spoke }: SpokeComparison): boolean => selects(after.policy.spokeSelector, spoke.labels);
  const fields = new Set(Object.keys({ ...before?.policy, ...after.policy })) as Set<keyof Policy>;
  const settings = [...fields].filter(
    (field) => before && hashJson([before.policy[field]]) !== hashJson([after.policy[field]]),
  );
  const preview = {
    name,
    hasChanges: !before || isAnyAffected || settings.length > 0,
    notes: notesOn(compared, before?.revision, isAnyAffected),
    settings,
    groups: withWaves(groupsOf(changing), spokes, after),
    unchangedSpokes: compared.filter(isSelected).length - changing.filter(isSelected).length,
    warnings: [...new Set([...warnings, ...compared.flatMap((each) => each.warnings)])],
  };
  return { preview, changing, policy: after.policy };
}
