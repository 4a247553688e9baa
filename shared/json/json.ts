/** An integer beyond 2^53 is a bigint, so that it stays exact. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isJsonObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The object's own field: `constructor` and `__proto__` are ordinary keys in a manifest. */
export function getField(value: Json | undefined, key: string): Json | undefined {
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function setField(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

// A reviver makes parsing ten times slower, so it runs only on text that may need it.
const LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16,}\s*(?:[,\]}]|$)/;

function keepExact(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  return context?.source && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

export function parseJson(text: string): Json {
  return LONG_INTEGER.test(text) ? JSON.parse(text, keepExact) : JSON.parse(text);
}

/** A value that JSON.stringify writes as bare digits. TypeScript's library does not declare rawJSON yet. */
export function rawInteger(value: bigint): unknown {
  return (JSON as unknown as { rawJSON(text: string): unknown }).rawJSON(String(value));
}

function exactText(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    // Only a bigint gets here, and few manifests have one.
    return JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? rawInteger(item) : item), indent);
  }
}

// The API server reads an apply body as YAML, which refuses these characters or takes them for line breaks.
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function stringifyJson(value: unknown, indent?: number): string {
  return exactText(value, indent).replace(
    UNSAFE_IN_YAML,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
