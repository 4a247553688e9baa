import * as z from "zod";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** As Kubernetes writes times: to the second. */
export const kubernetesTime = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");

const DURATION = /^(?:([0-9]{1,4})h)?(?:([0-9]{1,5})m)?(?:([0-9]{1,6})s)?$/;

export const duration = z.string().min(2).regex(DURATION, "expected a duration such as 90s, 10m or 1h30m");

export function durationMs(text: string): number {
  const [, hours = 0, minutes = 0, seconds = 0] = DURATION.exec(text) ?? [];
  return Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS;
}

export const countOrPercent = z.union([
  z.int().min(0),
  z.string().regex(/^(100|[1-9]?[0-9])%$/, "expected a whole number, or a percentage such as 25%"),
]);

export type CountOrPercent = z.infer<typeof countOrPercent>;

/** A percentage is rounded down, so that a budget is never exceeded. */
export function resolveCount(amount: number | string, total: number): number {
  return typeof amount === "number" ? amount : Math.floor((Number.parseInt(amount, 10) * total) / 100);
}

/** The first of these times. Undefined if none is given. */
export function earliest(times: (number | undefined)[]): number | undefined {
  const first = times.reduce<number>((least, ms) => Math.min(least, ms ?? least), Number.POSITIVE_INFINITY);
  return Number.isFinite(first) ? first : undefined;
}
