import type { IncomingHttpHeaders } from "node:http";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../api/units.ts";

interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** Retry-After has seconds or a date. GitHub's and GitLab's own headers have seconds since 1970. */
function askedWaitMs(headers: IncomingHttpHeaders, nowMs: number): number {
  const after = headers["retry-after"]?.trim();
  if (after) return /^\d+$/.test(after) ? Number(after) * SECOND_MS : Date.parse(after) - nowMs;
  const isUsedUp = (headers["x-ratelimit-remaining"] ?? headers["ratelimit-remaining"]) === "0";
  return isUsedUp ? Number(headers["x-ratelimit-reset"] ?? headers["ratelimit-reset"]) * SECOND_MS - nowMs : Number.NaN;
}

/** GitHub also answers 403 for a rate limit, and may say so only in the body. */
export function isRateLimited({ status, headers, body }: Answer): boolean {
  if (status !== 403) return status === 429;
  return !Number.isNaN(askedWaitMs(headers, 0)) || /\brate limit/i.test(body.toString("utf8", 0, 1000));
}

/** How long the host wants to be left alone. Undefined if it did not say. */
export function retryAfterMs({ status, headers }: Answer, nowMs: number): number | undefined {
  const askedMs = askedWaitMs(headers, nowMs);
  // For a 403 that names no time, GitHub asks for a minute.
  if (Number.isNaN(askedMs)) return status === 403 ? MINUTE_MS : undefined;
  return Math.min(Math.max(askedMs, 0), HOUR_MS);
}
