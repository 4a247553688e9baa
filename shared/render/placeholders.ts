import { type Json, parseJson, stringifyJson } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { refuseUnreadableValue } from "../manifest/unreadable.ts";
import { checkObjectSize, sizeOf } from "./size.ts";

/** Gives the value of a placeholder such as `values.tag`, or throws. */
export type Lookup = (placeholder: string) => Json;

const OPENING = "${hashgate:";
const PLACEHOLDER = /\$\$\{hashgate:|\$\{hashgate:([^{}]*\}?)/g;
const WHOLE = /^\$\{hashgate:([^{}]*\})$/;
const FORM =
  /^(spoke\.(name|kubernetesVersion)|(values|spoke\.labels|spoke\.values)\.[^\s}]{1,320})(:-[^}]{0,320})?\}$/;

// Manifests are never mutated, so the answer can be cached. Rendering the next spoke then visits only what changes.
const known = new WeakMap<object, boolean>();
/** An answer that took fewer steps than this is not worth caching. */
const WORTH_REMEMBERING = 16;
let steps = 0;

function scan(value: Json): boolean {
  steps += typeof value === "string" ? 1 + (value.length >> 8) : 1;
  if (typeof value === "string") return value.includes(OPENING);
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some(scan);
  return Object.keys(value).some((key) => key.includes(OPENING) || scan(value[key] as Json));
}

function hasPlaceholder(value: Json): boolean {
  if (typeof value !== "object" || value === null) return scan(value);
  steps = 0;
  const answer = known.get(value) ?? scan(value);
  if (steps >= WORTH_REMEMBERING) known.set(value, answer);
  return answer;
}

function placeholderName(body: string, origin: string): string {
  if (FORM.test(body)) return body.slice(0, -1);
  throw new ManifestError(
    `${origin}: a \${hashgate:…} placeholder is malformed. Use values.KEY, spoke.name, spoke.labels.KEY, ` +
      "spoke.values.KEY or spoke.kubernetesVersion, or write $${hashgate:…} for the text itself.",
  );
}

/** Wraps a lookup for one object. It rejects ciphertext, and stops before the values exceed the object size limit. */
export function limited(lookup: Lookup, origin: string): Lookup {
  let bytes = 0;
  return (name) => {
    const value = lookup(name);
    const size = sizeOf(value);
    const place = `${origin}: \${hashgate:${name}}`;
    bytes += size.bytes;
    checkObjectSize({ bytes, depth: size.depth }, place);
    refuseUnreadableValue(value, place);
    // Decoding a ConfigMap's or Secret's key puts this character in place of each byte that is not UTF-8.
    if (typeof value === "string" && value.includes("\ufffd"))
      throw new ManifestError(`${place} is not UTF-8 text. Store it in base64, and use that in a Secret's data.`);
    return value;
  };
}

/** Always gives text, even when the placeholder is the whole string. */
export function fillText(text: string, lookup: Lookup, origin: string): string {
  return text.includes(OPENING) ? filledText(text, limited(lookup, origin), origin) : text;
}

function filledText(text: string, lookup: Lookup, origin: string): string {
  if (!text.includes(OPENING)) return text;
  return text.replace(PLACEHOLDER, (_match, body: string | undefined) => {
    if (body === undefined) return OPENING;
    const name = placeholderName(body, origin);
    const value = lookup(name);
    if (typeof value !== "object") return String(value);
    throw new ManifestError(
      `${origin}: \${hashgate:${name}} is a list, a map or null, so it cannot be part of a text. Let it stand alone.`,
    );
  });
}

/** A copy that shares every part without a placeholder. What is filled in is not searched for placeholders again. */
export function fill(value: Json, lookup: Lookup, origin: string): Json {
  return filled(value, limited(lookup, origin), origin);
}

function filled(value: Json, lookup: Lookup, origin: string): Json {
  if (!hasPlaceholder(value)) return value;
  if (typeof value === "string") {
    const body = WHOLE.exec(value)?.[1];
    return body ? lookup(placeholderName(body, origin)) : filledText(value, lookup, origin);
  }
  if (Array.isArray(value)) return value.map((item) => filled(item, lookup, origin));
  const entries = Object.entries(value as object);
  return Object.fromEntries(
    entries.map(([key, item]) => [filledText(key, lookup, origin), filled(item, lookup, origin)]),
  );
}

/** Escapes placeholders, so that `fill` returns the original value. */
export function escaped<T extends Json>(value: T): T {
  return hasPlaceholder(value)
    ? (parseJson(stringifyJson(value).replaceAll(OPENING, () => `$${OPENING}`)) as T)
    : value;
}

/** The names, without their defaults, of what looks like a placeholder in text that has not been parsed. */
export function placeholdersInText(text: string): string[] {
  return [...text.matchAll(/\$\{hashgate:([^\s{}]{1,340}?)(?::-|\})/g)].map(([, name]) => name as string);
}

export function placeholdersIn(value: Json, origin: string): string[] {
  const names = new Set<string>();
  filled(value, (name) => names.add(name).size, origin);
  return [...names].sort();
}

/** Fills in a path. A value must stay within one path segment, or it could reach files meant for other spokes. */
export function fillPath(written: string, fillName: (text: string) => string, origin: string): string {
  // A label key may contain a slash, so slashes inside a placeholder are not separators.
  const names = written.split(/\/(?![^{}]*\})/);
  const filledName = (name: string): string => {
    const text = fillName(name);
    if (text === name || !/^\.{0,2}$|[/\\\p{Cc}]/u.test(text)) return text;
    throw new ManifestError(
      `${origin}: ${name} gives ${JSON.stringify(text.slice(0, 100))}, which is not the name of one file or folder. Correct the value.`,
    );
  };
  return names.map(filledName).join("/");
}
