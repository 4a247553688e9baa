import { timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

// Any web page can send requests to loopback, and so can the machine's other users.

const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d{1,5})?$/;

export const SECURITY_HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** Checking `Host` prevents DNS rebinding. Any port is accepted, because an SSH tunnel may use a different one. */
export function whyForeign({ host = "", origin }: IncomingHttpHeaders): string | undefined {
  if (!LOOPBACK_HOST.test(host)) return "The console answers only to 127.0.0.1 and localhost.";
  return origin === undefined || origin === `http://${host}` ? undefined : "The console answers only its own pages.";
}

export function isSameSecret(given: string | undefined, secret: string): boolean {
  const [a, b] = [Buffer.from(given ?? ""), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}
