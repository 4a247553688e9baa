import { alarmsOf, type Policy, type Rollout, type WaveSpec } from "../../api/bundle-policy.ts";
import { type LabelSelector, type Labels, selects } from "../../api/selector.ts";
import { shellWord } from "../../api/shell.ts";
import type { CountOrPercent } from "../../api/units.ts";
import type { BundleState } from "../../model/bundle-state.ts";

/** A wave with everything that gates it. This is the only place that reads `spec.rollout.waves`. */
export interface Wave {
  name: string;
  /** Without it, the wave takes every spoke that no earlier wave took. */
  spokeSelector?: LabelSelector;
  /** False for the one wave of a Bundle without `rollout`, which has the newest revision at once. */
  isGated: boolean;
  approval: boolean;
  /** It is passed over while it has no spoke. */
  optional: boolean;
  soak?: string;
  /** The wave's own, and the rollout's. */
  alarms: string[];
  maxConcurrency?: CountOrPercent;
  maxFailures: CountOrPercent;
  /** Its spokes count against its `maxFailures` alone. Otherwise that is the rollout's, which such waves share. */
  hasOwnFailureBudget: boolean;
  maxUnreachable: CountOrPercent;
}

/** The name of the wave for spokes that no other selects. Users cannot give a wave this name. */
const REST = "(rest)";

const WITHOUT_ROLLOUT: Wave[] = [
  {
    name: REST,
    isGated: false,
    approval: false,
    optional: false,
    alarms: [],
    maxFailures: "100%",
    hasOwnFailureBudget: false,
    maxUnreachable: "100%",
  },
];

/** The waves are asked for several times for each spoke. */
const known = new WeakMap<Rollout, Wave[]>();

function readWaves(rollout: Rollout): Wave[] {
  const { waves, maxFailures, maxUnreachable } = rollout;
  const takesAll = waves.some(({ spokeSelector }) => !spokeSelector);
  const all: WaveSpec[] = takesAll ? waves : [...waves, { name: REST, approval: false, optional: false }];
  return all.map((wave) => ({
    ...wave,
    isGated: true,
    alarms: alarmsOf(rollout, [wave]),
    maxFailures: wave.maxFailures ?? maxFailures,
    hasOwnFailureBudget: wave.maxFailures !== undefined,
    maxUnreachable: wave.maxUnreachable ?? maxUnreachable,
  }));
}

/** In order. There is always at least one, and every spoke is in one. */
export function wavesOf({ policy }: { policy?: Policy }): Wave[] {
  if (!policy?.rollout) return WITHOUT_ROLLOUT;
  const waves = known.get(policy.rollout) ?? readWaves(policy.rollout);
  known.set(policy.rollout, waves);
  return waves;
}

/** None if the Bundle's spokes are all in one wave that it has not named. */
export function namedWavesOf(bundle: { policy?: Policy }): Wave[] {
  const waves = wavesOf(bundle);
  return waves[0]?.name === REST ? [] : waves;
}

export function waveFor(bundle: { policy?: Policy }, labels: Labels): Wave {
  return wavesOf(bundle).find(({ spokeSelector = {} }) => selects(spokeSelector, labels)) as Wave;
}

export function isSelected({ lifecycle, policy }: Pick<BundleState, "lifecycle" | "policy">, labels: Labels): boolean {
  return lifecycle === "Live" && policy !== undefined && selects(policy.spokeSelector, labels);
}

/** As it is typed in a shell. */
export const waveFlag = ({ name }: Pick<Wave, "name">): string => `--wave ${shellWord(name)}`;
