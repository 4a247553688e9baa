import { someNames } from "../api/some-names.ts";
import type { AlarmProblem } from "../model/alarms.ts";
import { waveFlag } from "../rollout/releases/waves.ts";
import type { WaveStatus } from "../rollout/scheduler/schedule.ts";
import { describeHeldWave } from "./holds.ts";

// The words for why a revision does not move on in a wave.

type Stopped = Extract<WaveStatus, { state: "Halted" | "Held" | "RolledBack" }>;

function describeAlarm({ name, state, cause }: AlarmProblem): string {
  if (state === "Firing") return `the alarm ${name} is in ALARM`;
  return `the alarm ${name} ${state === "Missing" ? "does not exist in the stack's account and region" : `cannot be read (${cause})`}`;
}

export function describeStop(bundle: string, status: Stopped): string {
  const { wave } = status;
  const promote = (revision: number | "N"): string =>
    `\`hashgate promote ${bundle} --revision ${revision} ${waveFlag(wave)}\``;
  if (status.state === "RolledBack") {
    const { revision, from, by, failure } = status.rollback;
    const cause = failure ? `after ${failure}` : `by ${by}`;
    return `it was rolled back from revision ${from} to ${revision.number} ${cause}. That holds until a push or ${promote("N")}`;
  }
  switch (status.reason) {
    case "TooManyFailures":
      return `${someNames(status.spokes)} failed (maxFailures is ${status.spokes[0]?.wave.maxFailures}): ${status.spokes[0]?.progress.detail}`;
    case "TooManyUnreachable":
      return `${someNames(status.spokes)} cannot be reached (maxUnreachable is ${wave.maxUnreachable})`;
    case "NoHealthySpoke":
      return "none of its spokes is healthy";
    case "EmptyWave":
      return `its spokeSelector matches none of the Bundle's spokes. Fix the selector or the labels, make the wave optional, or pass it once with \`hashgate approve ${bundle} ${waveFlag(wave)}\``;
    case "AlarmFiring":
    case "AlarmUnavailable":
      return describeAlarm(status.alarm);
    case "RolledBack":
      return `a rollback holds ${someNames(status.spokes)}, until a push or ${promote(status.revision.number)}`;
    default:
      return describeHeldWave(status.spokes, status.dueMs);
  }
}

export function isStopped(status: WaveStatus): status is Stopped {
  return status.state === "Halted" || status.state === "Held" || status.state === "RolledBack";
}
