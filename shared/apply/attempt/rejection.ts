import type { Json } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import { type ApiStatusError, hasStatus, missingRight, type Status } from "../../kubernetes/resources.ts";
import { groupKind } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/renderer.ts";
import { MASK, type MaskedObject, secretKeys } from "../../render/secret-keys.ts";
import { leafPaths } from "../fields/differences.ts";

const MAX_MESSAGE_LENGTH = 500;
/** The manifest does not fit the schema, or has a quantity, base64, time or number that cannot be decoded. */
const INVALID_MANIFEST =
  /^failed to (?:create typed patch object(?: \(.*?Kind=\w+\))?|convert new object .*?unable to convert unstructured object to .*?Kind=\w+): /;
const VERSION_MISMATCH =
  /field not declared in schema|: expected \w+.*, got |invalid group\/version|^failed to (prune fields|create typed live object)/;
const IMMUTABLE =
  /(field is immutable( when `immutable` is set)?|is immutable|may not change once set|cannot change roleRef|updates to \w+ are forbidden\.)$|^Forbidden: (updates to statefulset spec for fields other than|spec is immutable after creation|pod updates may not change fields)/i;

/** What is known of the object that the server rejected. */
export type RejectedObject = Pick<RenderedObject, "ref" | "isSecret"> & MaskedObject & { origin?: string };

export interface Rejection {
  code: number;
  status: Status;
}

/** Whether every cause is a known "immutable" message. One is not enough: an invalid, changed Job gets it too. */
export function isOnlyImmutable({ code, status }: Rejection): boolean {
  const causes = status.details?.causes ?? [];
  return (
    code === 422 &&
    causes.length > 0 &&
    causes.every(({ field = "", message = "" }) => !field.startsWith("metadata.") && IMMUTABLE.test(message))
  );
}

/**
 * Whether a rejection could mean an immutable field, whatever its wording. This excludes a policy's or webhook's
 * denial, which may depend on the caller or the time, and a port or IP address that is already allocated.
 */
export function mayBeImmutable({ code, status }: Rejection): boolean {
  const causes = status.details?.causes ?? [];
  const isWebhook = status.message?.startsWith("admission webhook");
  const isAboutField = ({ field = "", message = "" }): boolean =>
    field !== "" &&
    !/^metadata\.|nodePort$/i.test(field) &&
    !/failed to allocate|already allocated/.test(message) &&
    (!isWebhook || /immutable/i.test(message));
  return code === 422 && causes.length > 0 && causes.every(isAboutField);
}

/** A validation error, as opposed to the denial of a policy, which has the same code but names no field. */
export function isAboutFields(error: unknown): error is ApiStatusError {
  return hasStatus(error, 422) && (error.status.details?.causes ?? []).some(({ field }) => field);
}

const serverFault = (error: unknown): string => (hasStatus(error, 500) && error.status.message) || "";

/** Whether the only problem is a duplicate list key, such as an `env` name. Only server-side apply rejects that. */
export function hasRepeatedKeys(error: unknown): error is ApiStatusError {
  const message = serverFault(error);
  const faults = message.replace(INVALID_MANIFEST, "").replace(/^errors:\n/, "");
  return (
    INVALID_MANIFEST.test(message) && faults.split("\n").every((line) => line.includes(": duplicate entries for key "))
  );
}

/** The manifest is fine, but the live object does not fit a version that its `managedFields` name. */
export function hasVersionMismatch(error: unknown): error is ApiStatusError {
  return !INVALID_MANIFEST.test(serverFault(error)) && VERSION_MISMATCH.test(serverFault(error));
}

const QUOTED = String.raw`"(?:\\.|[^"\\])*"`;
const QUOTING = new RegExp(
  String.raw`\b(Invalid value|Unsupported value|Duplicate value|Not found|Too many): (?:${QUOTED}|[\w.&\[\]*]*[{[].*[}\]](?=: |$)|[^:]*)`,
  "gs",
);

/** The server repeats the offending value in a few fixed phrasings. */
function withoutValues(text: string): string {
  return text
    .replace(QUOTING, "$1")
    .replace(/, got .*/g, "")
    .replace(/(invalid character) '.*/g, "$1")
    .replace(/(parsing time) ".*/g, "$1: expected a time such as 2031-05-06T12:30:45Z")
    .replace(/(cannot unmarshal \w+) \S+ into/g, "$1 into")
    .replace(/^errors:\n\s*/, "")
    .split(/\n(?! {2}\.)/, 1)
    .join("")
    .replaceAll("\n ", ";");
}

function secretsIn({ manifest, ref }: RejectedObject): string[] {
  const known: (Json | undefined)[] = [ref.apiVersion, ref.kind, ref.name, ref.namespace];
  const values = leafPaths(manifest).map((path) => valueAt(manifest, path));
  const texts = values.filter((value) => !known.includes(value)).map(String);
  const decoded = groupKind(ref) === "Secret" ? texts.map((text) => Buffer.from(text, "base64").toString()) : [];
  const lines = [...texts, ...decoded].flatMap((text) => text.split("\n"));
  return lines.filter((line) => Buffer.byteLength(line) > 3).sort((a, b) => b.length - a.length);
}

function withoutSecrets(text: string, wanted: RejectedObject): string {
  // A webhook's or policy's message can contain the secret in any encoding, so none of it is shown.
  const [denial] = /^.*?(admission webhook "[^"]*"|ValidatingAdmissionPolicy '[^']*').*? denied/.exec(text) ?? [];
  if (denial) return `${denial} it. Its message is withheld, because the object contains a secret`;
  const names = [wanted.ref.name, wanted.ref.namespace].map((name) => `"${name}"`);
  const unquoted = text.replace(new RegExp(QUOTED, "g"), (quoted) => (names.includes(quoted) ? quoted : '"…"'));
  return secretsIn(wanted).reduce((rest, secret) => rest.replaceAll(secret, "…"), unquoted);
}

/** A short key is masked only as a whole word, since it is also part of many other words. */
function withoutKeys(text: string, keys: string[]): string {
  const spellings = keys.flatMap((key) => [key, JSON.stringify(key).slice(1, -1), ...key.split("\n")]).filter(Boolean);
  return spellings
    .sort((a, b) => b.length - a.length)
    .reduce((rest, key) => {
      const literal = key.replace(/[^\w\s]/g, "\\$&");
      return rest.replaceAll(key.length > 5 ? key : new RegExp(`(?<![a-z0-9])${literal}(?![a-z0-9])`, "gi"), MASK);
    }, text);
}

/** The server's reason, without any value from the manifest. */
export function describeRejection({ code, status }: Rejection, wanted?: RejectedObject): string {
  const right = code === 403 ? missingRight(status) : undefined;
  if (right) return right;
  const keys = wanted ? secretKeys(wanted) : [];
  const cleaned = (text: string): string => withoutValues(withoutKeys(text, keys));
  const causes = code === 422 ? (status.details?.causes ?? []) : [];
  const parts = causes.map(
    ({ field, message = "" }) => `${field ? `${withoutKeys(field, keys)}: ` : ""}${cleaned(message)}`,
  );
  const whole = typeof status.message === "string" ? status.message.replace(INVALID_MANIFEST, "") : `HTTP ${code}`;
  const text = [...new Set(parts)].join("; ") || cleaned(whole);
  return (wanted?.isSecret ? withoutSecrets(text, wanted) : text).slice(0, MAX_MESSAGE_LENGTH);
}

/** Whether trying again soon could help. */
export function isTransient({ code, status }: Rejection): boolean {
  const message = status.message ?? "";
  if (code === 403) return /being terminated|is terminating|quota|not found|not yet ready/.test(message);
  // The API server reports some invalid manifests as a 500.
  if (code >= 500) return !INVALID_MANIFEST.test(message) && !/too large|larger than max/.test(message);
  return [401, 404, 408, 409, 410, 429].includes(code);
}
