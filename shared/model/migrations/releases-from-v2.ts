import * as z from "zod";

// Version 2 spread a wave's state over `stable`, `released`, `promotions`, `rollbacks` and `soak`, and left out a serial
// that equalled its revision's number. Version 3 has one record for each wave.

export const assignmentV2 = z.looseObject({
  number: z.int(),
  key: z.string(),
  hash: z.string(),
  sizeBytes: z.int(),
  serial: z.int().optional(),
  rolledBackFrom: z.int().optional(),
});

const revisionV2 = assignmentV2.extend({
  atMs: z.number(),
  cause: z.string(),
  outcome: z.string(),
  passedWaves: z.array(z.string()).optional(),
  rollback: z.looseObject({}).optional(),
  approvals: z.array(z.looseObject({ subject: z.string() })),
});

const waveV2 = z.looseObject({ name: z.string(), spokeSelector: z.unknown().optional() });

const releasesV2 = z.looseObject({
  policy: z.looseObject({ rollout: z.looseObject({ waves: z.array(waveV2) }).optional() }).optional(),
  history: z.array(revisionV2),
  stable: assignmentV2.optional(),
  released: z.array(z.object({ wave: z.string(), revision: assignmentV2 })),
  promotions: z.array(z.looseObject({ wave: z.string(), revision: assignmentV2, atMs: z.number() })).default([]),
  rollbacks: z
    .array(z.looseObject({ wave: z.string().optional(), spoke: z.string().optional(), revision: assignmentV2 }))
    .default([]),
  formerClusters: z.array(z.looseObject({ revision: assignmentV2 })).default([]),
  soak: z.object({ wave: z.string(), sinceMs: z.number() }).optional(),
  leavingApproval: z.object({ planHash: z.string(), spokes: z.int() }).optional(),
});

type AssignmentV2 = z.infer<typeof assignmentV2>;
type RevisionV2 = z.infer<typeof revisionV2>;
type ReleasesV2 = z.infer<typeof releasesV2>;

const serialOf = ({ serial, number }: AssignmentV2): number => serial ?? number;

/** Only a promotion gives a revision another serial than the history has for it. */
export function assignmentFromV2(old: AssignmentV2, history: RevisionV2[] = []): object {
  const { number, key, hash, sizeBytes, rolledBackFrom } = old;
  const entry = history.find((revision) => revision.number === number);
  const isPromoted = entry ? serialOf(entry) !== serialOf(old) : old.serial !== undefined;
  const via = rolledBackFrom ? "Rollback" : isPromoted ? "Promotion" : "Rollout";
  return { number, key, hash, sizeBytes, serial: serialOf(old), via };
}

function waveNames({ policy }: ReleasesV2): string[] {
  if (!policy?.rollout) return [];
  const { waves } = policy.rollout;
  const names = waves.map(({ name }) => name);
  return waves.some(({ spokeSelector }) => !spokeSelector) ? names : [...names, "(rest)"];
}

/** The wave's own release, unless the stable revision is later. */
function releasedTo({ stable, released }: ReleasesV2, wave: string): AssignmentV2 | undefined {
  const own = released.find((release) => release.wave === wave)?.revision;
  if (!own || !stable) return own ?? stable;
  return (own.number - stable.number || serialOf(own) - serialOf(stable)) > 0 ? own : stable;
}

/** The revision that the wave's spokes were given, which is the rollback's unless a later release has ended that. */
function inForce(old: ReleasesV2, wave: string): AssignmentV2 | undefined {
  const released = releasedTo(old, wave);
  const rollback = old.rollbacks.find((each) => each.wave === wave)?.revision;
  if (!rollback) return released;
  return released && serialOf(released) > serialOf(rollback) && released.number >= rollback.number
    ? released
    : rollback;
}

function rollbackFromV2({ revision, newest, by, failure }: ReleasesV2["rollbacks"][number]): object {
  return { revision: assignmentFromV2(revision), from: revision.rolledBackFrom, newest, by, failure };
}

function incomingFromV2(old: ReleasesV2, wave: string): object | undefined {
  const promotion = old.promotions.find((each) => each.wave === wave);
  if (promotion) {
    const revision = { ...assignmentFromV2(promotion.revision), via: "Promotion" };
    return { revision, sinceMs: promotion.atMs, soakSinceMs: promotion.soakSinceMs, isHalted: promotion.isHalted };
  }
  const [newest] = old.history;
  const reached = waveNames(old).find((name) => inForce(old, name)?.number !== newest?.number);
  if (!newest || reached !== wave) return undefined;
  const isRolledBack = old.rollbacks.some((each) => each.wave === wave && serialOf(each.revision) > serialOf(newest));
  if (isRolledBack) return undefined;
  return {
    revision: assignmentFromV2(newest, old.history),
    sinceMs: newest.atMs,
    soakSinceMs: old.soak?.wave === wave ? old.soak.sinceMs : undefined,
    isHalted: newest.outcome === "Halted",
  };
}

/** Version 2 could trim the stable revision or a released one from the history. Version 3 looks for them there. */
function withTrimmedReleases(old: ReleasesV2): RevisionV2[] {
  const known = new Set(old.history.map(({ number }) => number));
  const trimmed = [old.stable, ...old.released.map(({ revision }) => revision)].flatMap((assignment) => {
    if (!assignment || known.has(assignment.number)) return [];
    known.add(assignment.number);
    return {
      ...assignment,
      atMs: old.history.at(-1)?.atMs ?? 0,
      cause: "It was released at or before this time, and its cause was no longer kept",
      outcome: assignment === old.stable ? "Succeeded" : "Superseded",
      approvals: [],
    };
  });
  return [...old.history, ...trimmed].sort((a, b) => b.number - a.number);
}

function passedFromV2(old: ReleasesV2, { number, outcome, passedWaves = [] }: RevisionV2): "All" | string[] {
  if (outcome === "Succeeded" || (number === old.stable?.number && outcome !== "RolledBack")) return "All";
  const held = waveNames(old).filter((wave) => inForce(old, wave)?.number === number);
  return [...new Set([...passedWaves, ...held])];
}

/** Version 2 named who rolled back only in the revision's cause. */
const rolledBackBy = (cause: string): string =>
  /^Rollback to revision \d+ by (.*?)(, after .*)?$/s.exec(cause)?.[1] ?? "";

function revisionFromV2(old: ReleasesV2, revision: RevisionV2, index: number): object {
  const { planHash = "", spokes = 0 } = (index === 0 && old.leavingApproval) || {};
  return {
    ...revision,
    serial: serialOf(revision),
    passed: passedFromV2(old, revision),
    rollback: revision.rollback && { ...revision.rollback, by: rolledBackBy(revision.cause) },
    approvals: revision.approvals.map((approval) =>
      approval.subject === "LeavingSpokes" ? { ...approval, planId: planHash, spokes } : approval,
    ),
  };
}

export function releasesFromV2(stored: unknown): object {
  const old = releasesV2.parse(stored);
  const waveFromV2 = (wave: string): [string, object] => {
    const [released, rollback] = [releasedTo(old, wave), old.rollbacks.find((each) => each.wave === wave)];
    return [
      wave,
      {
        released: released && assignmentFromV2(released, old.history),
        incoming: incomingFromV2(old, wave),
        rollback: rollback && rollbackFromV2(rollback),
      },
    ];
  };
  return {
    history: withTrimmedReleases(old).map((revision, index) => revisionFromV2(old, revision, index)),
    trimmedContents: [],
    waves: Object.fromEntries(waveNames(old).map(waveFromV2)),
    spokeRollbacks: Object.fromEntries(
      old.rollbacks.flatMap((rollback) => (rollback.spoke ? [[rollback.spoke, rollbackFromV2(rollback)]] : [])),
    ),
    formerClusters: old.formerClusters.map((each) => ({
      ...each,
      revision: assignmentFromV2(each.revision, old.history),
    })),
  };
}
