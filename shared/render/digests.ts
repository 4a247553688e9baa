import type { JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { MASK } from "./secret-keys.ts";

// Kustomize and charts put digests of secret values into names and annotations. A digest lets anyone test guesses at
// the value, so digests are hidden from viewers and kept off the hub, which viewers can read.

/** Kustomize's suffix, or a checksum in hex. */
const NAME_DIGEST = /(?<=-)(?:[2456789bcdfghkmt]{10}|[0-9a-f]{7,})(?![a-z0-9])/g;
/** The name in `Job.batch/shop/migrate`, `ClusterRole.rbac.authorization.k8s.io/reader` or a server's `secret "db"`. */
const NAME_IN_MESSAGE = /(?<![\w./-])(?:[A-Z][\w.]*\/[\w-]+\/|[A-Z]\w*\.[\w.]+\/|[sS]ecrets? ")([\w.:-]+)/g;
/** An S3 key ends in a hash of the object's content. */
const HASH_IN_KEY = /(?<=\/\d+-v\d+-)[0-9a-f]{64}/g;
const SHA_256 = /^[0-9a-f]{64}$/;
const CHECKSUM_KEY = /checksum|digest|hash|sha\d/i;
const SHORT_CHECKSUM = /^[0-9a-f]{7,}$/;

const digestsInName = (name: string): string[] => name.match(NAME_DIGEST) ?? [];

export const withoutNameDigests = (name: string): string => name.replace(NAME_DIGEST, MASK);

const withoutAll = (text: string, digests: string[]): string =>
  digests.reduce((rest, digest) => rest.replaceAll(digest, MASK), text);

/** Maps every string, including keys. Unchanged parts are shared with the original. */
function mapStrings<T>(value: T, change: (text: string, key: string) => string, key = ""): T {
  if (typeof value === "string") return change(value, key) as T;
  if (typeof value !== "object" || value === null) return value;
  const before = Object.entries(value);
  const after = before.map(([name, child]) => [change(name, ""), mapStrings(child, change, name)]);
  if (after.every(([name, child], index) => name === before[index]?.[0] && child === before[index]?.[1])) return value;
  return (Array.isArray(value) ? after.map(([, child]) => child) : Object.fromEntries(after)) as T;
}

/** Masks the digest in every object name in a message, where it is not known which objects are secret. */
export function withoutDigestsInMessages<T>(value: T): T {
  return mapStrings(value, (text) => {
    const digests = [...text.matchAll(NAME_IN_MESSAGE)].flatMap(([, name = ""]) => digestsInName(name));
    return withoutAll(text.replace(HASH_IN_KEY, MASK), digests);
  });
}

/** Masks whatever may be a digest of a secret value in one spoke's objects. */
export interface SecretDigests {
  /** A cache key: instances with the same id mask the same things. */
  id: string;
  /** Returns the same value, not a copy, if it contains no digest. */
  mask<T>(value: T): T;
}

export function secretDigestsOf(objects: { manifest: JsonObject; isSecret: boolean }[]): SecretDigests {
  const names = objects
    .filter(({ isSecret }) => isSecret)
    .map(({ manifest }) => String(valueAt(manifest, ["metadata", "name"])));
  if (names.length === 0) return { id: "none", mask: (value) => value };
  const digests = names.flatMap(digestsInName);
  const maskText = (text: string, key: string): string =>
    SHA_256.test(text) || (CHECKSUM_KEY.test(key) && SHORT_CHECKSUM.test(text)) ? MASK : withoutAll(text, digests);
  return { id: digests.join(), mask: (value) => mapStrings(value, maskText) };
}
