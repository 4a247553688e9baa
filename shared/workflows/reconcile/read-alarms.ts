import { errorMessage } from "../../api/error-message.ts";
import type { AlarmProblem } from "../../model/alarms.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { alarmsToRead, withAlarmReading } from "../../rollout/scheduler/alarms.ts";
import type { Ports } from "../ports.ts";

async function findProblems(ports: Ports, names: string[]): Promise<AlarmProblem[]> {
  try {
    const states = await ports.describeAlarms(names);
    return names.flatMap((name): AlarmProblem[] => {
      if (!states.has(name)) return [{ name, state: "Missing" }];
      return states.get(name) === "ALARM" ? [{ name, state: "Firing" }] : [];
    });
  } catch (error) {
    const cause = error instanceof Error ? error.name : "Error";
    ports.log("warn", "alarms could not be read", { error: errorMessage(error) });
    return names.map((name) => ({ name, state: "Unreadable", cause }));
  }
}

/** The Bundle's state with what its alarms say now. The step commits that along with what it decides. */
export async function readAlarms(ports: Ports, bundle: BundleState): Promise<BundleState> {
  const names = alarmsToRead(bundle);
  if (names.length === 0) return bundle.alarms ? { ...bundle, alarms: undefined } : bundle;
  return withAlarmReading(bundle, await findProblems(ports, names), ports.now());
}
