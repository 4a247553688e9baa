import { createHash, hash } from "node:crypto";
import stableStringify from "fast-json-stable-stringify";
import { rawInteger } from "./json.ts";

/** Changes whenever the same manifest would hash differently. Hashes of different schemes cannot be compared. */
export const HASH_SCHEME = "v1";

// JSON.stringify must see the raw integer, and a function is the only value that the library passes to it untouched.
function asDigits(value: bigint): unknown {
  return { toJSON: () => Object.assign(() => {}, { toJSON: () => rawInteger(value) }) };
}

function withDigits(value: unknown): unknown {
  if (typeof value === "bigint") return asDigits(value);
  if (Array.isArray(value)) return value.map(withDigits);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withDigits(item)]));
}

/** JSON with sorted keys and no spaces. Undefined fields are dropped. */
export function canonicalJson(value: unknown): string {
  try {
    return stableStringify(value);
  } catch {
    // Only a bigint gets here, and few manifests have one.
    return stableStringify(withDigits(value));
  }
}

export function hashText(text: string): string {
  return `${HASH_SCHEME}:${hash("sha256", text)}`;
}

/** Equals `hashText` of the concatenated pieces. */
export function hashPieces(pieces: (string | Uint8Array)[]): string {
  return `${HASH_SCHEME}:${pieces.reduce((sum, piece) => sum.update(piece), createHash("sha256")).digest("hex")}`;
}

export function hashJson(value: unknown): string {
  return hashText(canonicalJson(value));
}
