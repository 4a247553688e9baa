import { Cron } from "croner";
import type { WindowRule } from "../../api/delivery-window.ts";
import { errorMessage } from "../../api/error-message.ts";
import { type Labels, selects } from "../../api/selector.ts";
import { durationMs } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import type { Json } from "../../json/json.ts";
import type { StoredWindow } from "../../model/holds.ts";
import { fillText } from "../../render/placeholders.ts";
import { missingValue, resolve, type SpokeFacts } from "../../render/values.ts";
/** Why a spoke may not be written to now. */
export type ClosedWindow =
  /** Without `opensMs`, only an edit can open it. With `mayStayClosed`, that is only when to look again. */
  | { name: string; opensMs?: number; mayStayClosed?: boolean }
  /** A window is invalid, or the windows could not be read. */
  | { fault: string; opensMs?: undefined };

export type WindowCheck = (spoke: SpokeFacts & { ownerWindows?: StoredWindow[] }) => ClosedWindow | undefined;

/** Windows may close each other's openings for a long time. After this many, the search goes on when it is due. */
const MAX_STEPS = 200;

/** A window that can be read, in one time zone. */
interface Schedule {
  name: string;
  type: WindowRule["type"];
  /** The first of its periods that ends after that time. */
  periodAfter(ms: number): { startMs: number; endMs: number } | undefined;
}

class InvalidWindow extends Error {}

function readSchedule(name: string, rule: WindowRule, zone: string): Schedule {
  const { type, schedule, duration = "", from = "", until = "" } = rule;
  if (schedule === undefined) {
    const period = { startMs: Date.parse(from), endMs: Date.parse(until) };
    if (!(period.startMs < period.endMs)) throw new Error("until is not after from");
    return { name, type, periodAfter: (ms) => (period.endMs > ms ? period : undefined) };
  }
  const lengthMs = durationMs(duration);
  if (lengthMs === 0) throw new Error("its duration is zero");
  if (schedule.trim().split(/\s+/).length !== 5 || schedule.includes(":"))
    throw new Error("its schedule needs five fields");
  const cron = new Cron(schedule, {
    timezone: new Intl.DateTimeFormat("en", { timeZone: zone }).resolvedOptions().timeZone,
  });
  const periodAfter: Schedule["periodAfter"] = (ms) => {
    const startMs = cron.nextRun(new Date(ms - lengthMs))?.getTime();
    return startMs === undefined ? undefined : { startMs, endMs: startMs + lengthMs };
  };
  return { name, type, periodAfter };
}

function orInvalid<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new InvalidWindow(`DeliveryWindow ${name} is invalid, and so closed: ${errorMessage(error)}`);
  }
}

/** Which windows keep a spoke closed at that time, and when that may first change. Undefined if it is open. */
function closureAt(schedules: Schedule[], ms: number): { name: string; untilMs: number } | undefined {
  const periods = schedules.map((schedule) => ({
    ...schedule,
    startMs: Infinity,
    endMs: Infinity,
    ...schedule.periodAfter(ms),
  }));
  const deny = periods.find(({ type, startMs }) => type === "Deny" && startMs <= ms);
  if (deny) return { name: deny.name, untilMs: deny.endMs };
  const [next] = periods.filter(({ type }) => type === "Allow").sort((a, b) => a.startMs - b.startMs);
  return next && next.startMs > ms ? { name: next.name, untilMs: next.startMs } : undefined;
}

function findOpening(schedules: Schedule[], nowMs: number): ClosedWindow | undefined {
  const closure = closureAt(schedules, nowMs);
  if (!closure) return undefined;
  const { name } = closure;
  let opensMs = closure.untilMs;
  for (let steps = 0; Number.isFinite(opensMs); steps++) {
    const next = closureAt(schedules, opensMs);
    if (!next || steps === MAX_STEPS) return { name, opensMs, mayStayClosed: next !== undefined };
    opensMs = next.untilMs;
  }
  return { name };
}

function ruleFor({ name, rule }: StoredWindow, spoke: SpokeFacts): { name: string; rule: WindowRule; zone: string } {
  if ("unread" in rule) throw new InvalidWindow(rule.unread);
  return orInvalid(name, () => {
    if ("fault" in rule) throw new Error(rule.fault);
    const lookUp = (placeholder: string): Json => {
      const definition = resolve(placeholder, {}, spoke);
      if (!definition) throw missingValue(placeholder, "timeZone", spoke.name);
      return definition.value;
    };
    return { name, rule, zone: fillText(rule.timeZone ?? "UTC", lookUp, "timeZone") };
  });
}

/**
 * An owner's windows, as sets that must each be open. A team chooses its Bundles' labels, so it is held as the owner's
 * most restricted Bundle would be: by every Deny, and by no Allow that is only for some Bundles, unless there is no other.
 */
function setsForTeam(windows: StoredWindow[]): StoredWindow[][] {
  const allows = windows.filter(({ rule }) => "type" in rule && rule.type === "Allow");
  const others = windows.filter((window) => !allows.includes(window));
  const general = allows.filter(
    ({ bundleSelector: { matchLabels = {}, matchExpressions = [] } }) =>
      Object.keys(matchLabels).length + matchExpressions.length === 0,
  );
  if (general.length > 0 || allows.length === 0) return [[...others, ...general]];
  return [...Map.groupBy(allows, ({ bundleSelector }) => hashJson(bundleSelector)).values()].map((set) => [
    ...others,
    ...set,
  ]);
}

/** Judges one Bundle's spokes at one time. Spokes with the same windows and time zones share the answer. */
export function windowCheck(windows: StoredWindow[], bundleLabels: Labels, nowMs: number): WindowCheck {
  const ofBundle = windows.filter(({ bundleSelector }) => selects(bundleSelector, bundleLabels));
  const answers = new Map<string, ClosedWindow | undefined>();
  function judge(set: StoredWindow[], spoke: SpokeFacts): ClosedWindow | undefined {
    try {
      const rules = set.map((window) => ruleFor(window, spoke));
      const key = JSON.stringify(rules);
      if (answers.has(key)) return answers.get(key);
      const schedules = rules.map(({ name, rule, zone }) => orInvalid(name, () => readSchedule(name, rule, zone)));
      return answers.set(key, findOpening(schedules, nowMs)).get(key);
    } catch (error) {
      if (error instanceof InvalidWindow) return { fault: error.message };
      throw error;
    }
  }
  return (spoke) => {
    const own = ofBundle.filter(({ spokeSelector }) => selects(spokeSelector, spoke.labels));
    const sets = [...(spoke.ownerWindows ? setsForTeam(spoke.ownerWindows) : []), own];
    return sets.map((set) => judge(set, spoke)).find(Boolean);
  };
}
