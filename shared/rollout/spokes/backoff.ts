import type { Health } from "../../api/bundle-policy.ts";
import { durationMs, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../api/units.ts";
import {
  type Delivery,
  type DeliveryError,
  errorFor,
  type HealthResult,
  type Intent,
  isLeased,
  type LastError,
  type Wait,
  waitFor,
} from "../../model/delivery.ts";
import type { WaitReason } from "../../model/reasons.ts";
import { mustBeHealthy } from "./must-be-healthy.ts";

/** Takes about a minute, which lets a webhook restart without rolling a fleet back. */
const TRANSIENT_ATTEMPTS_BEFORE_FAILURE = 5;
/** After these, Bundles stop retrying on their own, and the sweep probes the spoke once for all of them. */
const UNREACHABLE_ATTEMPTS = 6;

const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

function retryDelayMs({ kind, reason }: DeliveryError, attempts: number): number | undefined {
  const doubling = 2 ** (attempts - 1);
  const isFaultOfContent = kind === "Persistent" && (reason === "RenderFailed" || reason === "HookFailed");
  if (kind === "Waiting" || isFaultOfContent) return undefined;
  if (kind === "Persistent") return Math.min(10 * MINUTE_MS * doubling, 6 * HOUR_MS);
  if (kind === "Unreachable" && reason !== "Interrupted" && attempts > UNREACHABLE_ATTEMPTS) return 6 * HOUR_MS;
  return Math.min(2 * SECOND_MS * doubling, HOUR_MS);
}

/** Adds to an attempt's error when to retry, and whether it counts against `maxFailures`. */
export function withBackoff(
  error: DeliveryError,
  delivery: Delivery,
  { intent, settingsHash, nowMs }: { intent: Intent; settingsHash: string; nowMs: number },
): LastError {
  const earlier = errorFor(delivery, intent);
  const attempts = earlier?.settingsHash === settingsHash && earlier.kind === error.kind ? earlier.attempts + 1 : 1;
  const delayMs = retryDelayMs(error, attempts);
  const countsAsFailure =
    error.kind === "Persistent" ||
    (error.kind === "Transient" && attempts > TRANSIENT_ATTEMPTS_BEFORE_FAILURE) ||
    // A spoke that rejected this content and then stopped responding has still rejected it.
    (error.kind !== "Waiting" && earlier?.countsAsFailure === true);
  return {
    ...error,
    intent,
    settingsHash,
    attempts,
    countsAsFailure,
    atMs: nowMs,
    retryMs: delayMs && nowMs + delayMs,
  };
}

/** The longer a spoke has been in one health state, the less often it is checked. */
export function nextHealthCheckMs(
  { state, sinceMs, checkedMs }: Pick<HealthResult, "state" | "sinceMs" | "checkedMs">,
  timeoutMs: number,
): number {
  const lastedMs = checkedMs - sinceMs;
  if (state === "Failed") return checkedMs + clamp(lastedMs / 2, 5 * SECOND_MS, HOUR_MS);
  const timeLeftMs = Math.max(timeoutMs - lastedMs, 0);
  return checkedMs + Math.min(clamp(lastedMs / 4, 2 * SECOND_MS, 30 * SECOND_MS), timeLeftMs);
}

/** Starts or continues the clock of a wait. It fails after `timeout`, if there is one, and stays failed while at that step. */
export function timedWait(
  { isFailed, ...found }: Pick<Wait, "reason" | "message" | "step"> & { isFailed: boolean },
  delivery: Delivery,
  { intent, timeout, nowMs }: { intent: Intent; timeout: string | undefined; nowMs: number },
): Wait {
  const earlier = waitFor(delivery, intent);
  const same = earlier?.step === found.step ? earlier : undefined;
  const wait: Wait = { ...found, intent, state: "Progressing", sinceMs: same?.sinceMs ?? nowMs, checkedMs: nowMs };
  if (timeout === undefined) return wait;
  if (isFailed) return { ...wait, state: "Failed" };
  if (nowMs - wait.sinceMs >= durationMs(timeout)) {
    return { ...wait, state: "Failed", message: `still waiting after ${timeout}: ${wait.message}` };
  }
  return { ...wait, state: same?.state ?? "Progressing" };
}

/** A wait without a timeout may last for ever, so it backs off as far as a failed one. */
export function nextWaitCheckMs(wait: Wait, timeout: string | undefined): number {
  if (timeout !== undefined && wait.state === "Progressing") return nextHealthCheckMs(wait, durationMs(timeout));
  return wait.checkedMs + clamp((wait.checkedMs - wait.sinceMs) / 2, 2 * SECOND_MS, HOUR_MS);
}

/** Hooks and phases always have a timeout. A deletion has one only where health is checked. */
export function waitTimeout(
  reason: WaitReason,
  intent: Intent,
  health: Health,
  delivery: Delivery,
): string | undefined {
  if (intent.action === "remove") return undefined;
  return reason !== "AwaitingRemoval" || mustBeHealthy(health, delivery, intent.hash) ? health.timeout : undefined;
}

/** For something that has been watched since `sinceMs`. What goes wrong mostly does so early, so polls start close together. */
export function nextPollMs(sinceMs: number, lastMs: number, maxIntervalMs: number): number {
  return Math.max(sinceMs, lastMs) + clamp((lastMs - sinceMs) / 4, 5 * SECOND_MS, maxIntervalMs);
}

/** When to look again at a delivery that another worker holds. Undefined if none does. */
export function nextLeaseCheckMs(delivery: Delivery | undefined, nowMs: number): number | undefined {
  if (!delivery?.lease || !isLeased(delivery, nowMs)) return undefined;
  const { sinceMs, untilMs } = delivery.lease;
  return Math.min(untilMs, nowMs + clamp((nowMs - sinceMs) / 4, SECOND_MS, 15 * SECOND_MS));
}
