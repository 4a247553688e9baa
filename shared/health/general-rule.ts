import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import {
  because,
  conditionsOf,
  count,
  failedIfCurrent,
  field,
  findCondition,
  hasStatusTrue,
  isOutdated,
  isTrue,
  partsOf,
  plainWord,
} from "./status.ts";
import { failed, HEALTHY, type HealthVerdict, OUTDATED, PAUSED, progressing, worstOf } from "./verdict.ts";
import { type Tone, toneOf, wordsOf } from "./vocabulary.ts";

// The rule for a kind that has none of its own. It goes by Kubernetes' conventions and by plain English.

type Finding = HealthVerdict | undefined;

const PAUSE_FIELDS = ["paused", "pause", "suspend", "suspended"];
const STATE_FIELD = /^(phase|state|status|health)$|(Phase|State|Status|Health)$/;
const ERROR_FIELD = /^(error|err|failure)(s|Message|Msg|Reason|Description)?$/;
/** Conditions that summarise the whole object. They count even when `Ready` is True. */
const SUMMARIES = ["Ready", "Available", "Healthy", "Synced", "Reconciled", "Accepted", "Programmed", "Succeeded"];
/** Matches a count of healthy members, such as `readyReplicas`, and captures the noun. */
const COUNTER = /^(?:ready|available|updated|upToDate|healthy)([A-Z]\w*)?$/;

const name = (condition: JsonObject): string => plainWord(condition.type) ?? "a condition";

const isWrong = (tone: Tone | undefined): boolean => tone === "bad" || tone === "fatal";

function isPaused(object: JsonObject): boolean {
  const says = (text: Json | undefined): boolean => typeof text === "string" && toneOf(text) === "paused";
  const showsPause = (condition: JsonObject): boolean => {
    const tone = toneOf(String(condition.type));
    if (tone === "paused") return hasStatusTrue(condition);
    return says(condition.reason) && tone === (hasStatusTrue(condition) ? "busy" : "good");
  };
  return (
    PAUSE_FIELDS.some((key) => field(object, `spec.${key}`) === true) ||
    conditionsOf(object.status).some(showsPause) ||
    ["phase", "state"].some((key) => says(field(object, `status.${key}`)))
  );
}

function judgeCondition(object: JsonObject, condition: JsonObject, isReady: boolean): Finding {
  const type = String(condition.type);
  const [tone, reasonTone] = [toneOf(type), toneOf(String(condition.reason))];
  const isSummary = SUMMARIES.includes(type);
  if (isOutdated(object, condition)) {
    return isSummary ? progressing(`was ${type} only before its last change`) : undefined;
  }
  if (hasStatusTrue(condition)) {
    const message = `is ${name(condition)}${because(condition)}`;
    if (type === "Stalled") return failed(message);
    // As on a Deployment, Progressing may stay True, with a reason that says it is done.
    if (tone === "busy") return reasonTone === "good" && type !== "Reconciling" ? undefined : progressing(message);
    if (wordsOf(type).includes("warning") || /^(info|warning)$/i.test(String(condition.severity))) return undefined;
    if (tone === "fatal" && !isReady) return failedIfCurrent(object, message, condition);
    return isWrong(tone) ? progressing(message) : undefined;
  }
  const isWanted = tone === "good" && !/^(disabled|not(needed|required|configured))/i.test(String(condition.reason));
  const hasGoneWrong = !isWrong(tone) && isWrong(reasonTone);
  const isFalse = /^false$/i.test(String(condition.status));
  const matters = isSummary || (!isReady && isFalse && (isWanted || hasGoneWrong));
  return matters ? progressing(`is not ${name(condition)}${because(condition)}`) : undefined;
}

/** Judges a phase, or a flag such as `ready: false`. The message repeats only known words from the value. */
function judgeField(object: JsonObject, key: string, value: Json): Finding {
  const label = plainWord(key) ?? "a field";
  const isFlag = wordsOf(key).length === 1 && toneOf(key) === "good";
  if (isFlag && (value === false || value === "False" || value === "false")) return progressing(`is not ${label}`);
  if (typeof value !== "string" || !(isFlag || STATE_FIELD.test(key))) return undefined;
  const tone = toneOf(value);
  if (tone === undefined || tone === "good" || tone === "paused") return undefined;
  const known = wordsOf(value).filter((word) => toneOf(word) || /^(not|non|out)$/.test(word));
  const message = `has ${label}: ${known.join(" ")}`;
  const isOwnPhase = /^(phase|state|status)$/.test(key) && field(object, `status.${key}`) === value;
  return tone === "fatal" && isOwnPhase ? failedIfCurrent(object, message) : progressing(message);
}

/** Compares a count such as `readyMembers` with `members` or `desiredMembers`, in the spec or else beside it. */
function judgeCounter(part: JsonObject, spec: Json | undefined, key: string, value: Json): Finding {
  const match = COUNTER.exec(key);
  if (!match || typeof value !== "number") return undefined;
  const [, noun = "Replicas"] = match;
  const keys = [noun.toLowerCase(), `desired${noun}`, `expected${noun}`, `total${noun}`];
  const wanted = [spec, part]
    .flatMap((source) => keys.map((other) => field(source ?? null, other)))
    .find((number) => typeof number === "number");
  return wanted !== undefined && value < wanted ? progressing(`has ${key} ${value} of ${wanted}`) : undefined;
}

function judgePart(object: JsonObject, part: JsonObject, isReady: boolean): Finding[] {
  const spec = part === object.status ? object.spec : undefined;
  return [
    ...conditionsOf(part).map((condition) => judgeCondition(object, condition, isReady)),
    ...Object.entries(part).flatMap(([key, value]) => [
      judgeField(object, key, value),
      judgeCounter(part, spec, key, value),
    ]),
  ];
}

function judgeErrors(status: JsonObject): Finding {
  const isError = ([key, value]: [string, Json]): boolean =>
    key === "reason" ? isWrong(toneOf(String(value))) : ERROR_FIELD.test(key) && Object.keys(value ?? {}).length > 0;
  const [key] = Object.entries(status).find(isError) ?? [];
  return key === undefined ? undefined : progressing(`reports an error in status.${key}`);
}

/** A count of zero is often left out, and then only this shows that no replica is ready. */
function judgeUnavailable(status: JsonObject): Finding {
  const unavailable = count(status, "unavailableReplicas");
  return unavailable > 0 ? progressing(`has unavailableReplicas ${unavailable}`) : undefined;
}

export function generalRule(object: JsonObject): HealthVerdict {
  const { status } = object;
  if (isPaused(object)) return PAUSED;
  if (!isJsonObject(status)) return HEALTHY;
  const conditions = conditionsOf(status);
  const areAllOutdated = conditions.length > 0 && conditions.every((condition) => isOutdated(object, condition));
  if (areAllOutdated || isOutdated(object, status)) return OUTDATED;
  const isReady = isTrue(object, "Ready");
  // With a Ready condition, trust the controller about which parts matter. Only a member's own phase can override it.
  const details = findCondition(object, "Ready")
    ? partsOf(status, 1).map((member) => judgeField(object, "phase", member.phase ?? null))
    : [judgeErrors(status), ...partsOf(status).flatMap((part) => judgePart(object, part, false))];
  return worstOf([...judgePart(object, status, isReady), ...details, judgeUnavailable(status)]) ?? HEALTHY;
}
