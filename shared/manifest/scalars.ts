import type { Json } from "../json/json.ts";

// kubectl reads YAML with go-yaml 2, whose scalars follow neither YAML 1.1 nor 1.2. These are its rules.

const spellings = (value: Json, words: string): [string, Json][] => words.split(" ").map((word) => [word, value]);

const WORDS = new Map([
  ...spellings(true, "y Y yes Yes YES true True TRUE on On ON"),
  ...spellings(false, "n N no No NO false False FALSE off Off OFF"),
  ...spellings(null, " ~ null Null NULL"),
  ...spellings(Number.NaN, ".nan .NaN .NAN"),
  ...spellings(Number.POSITIVE_INFINITY, ".inf .Inf .INF +.inf +.Inf +.INF"),
  ...spellings(Number.NEGATIVE_INFINITY, "-.inf -.Inf -.INF"),
]);

const INTEGER = /^([-+]?)(0x[0-9a-f]+|0b[01]+|0o?[0-7]+|0|[1-9][0-9]*)$/i;
const SIGNED_BINARY = /^0b([-+])([01]+)$/;
const FLOAT = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$/;
const FRACTION = /^\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?$/;
const INT64_LIMIT = 2n ** 63n;

function isInt64(value: bigint): boolean {
  return value >= -INT64_LIMIT && value < INT64_LIMIT;
}

function parseGoInteger(digits: string): bigint | undefined {
  const [, sign, magnitude] = INTEGER.exec(digits.replace(SIGNED_BINARY, "$10b$2")) ?? [];
  if (magnitude === undefined) return undefined;
  const value = BigInt(magnitude.replace(/^0(?=[0-7])/, "0o")) * (sign === "-" ? -1n : 1n);
  return isInt64(value) || (/^[0-9]/.test(digits) && value >= 0n && value < 2n * INT64_LIMIT) ? value : undefined;
}

function parseGoFloat(digits: string): number | undefined {
  const value = FLOAT.test(digits) ? Number(digits) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

/** What an unquoted scalar means. Every integer is a bigint here, so that it can be told from a float. */
export function resolvePlain(text: string): Json {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.0-9]/.test(text)) return text;
  const digits = text.replaceAll("_", "");
  if (text.startsWith(".")) return (FRACTION.test(text) ? parseGoFloat(digits) : undefined) ?? text;
  return parseGoInteger(digits) ?? parseGoFloat(digits) ?? text;
}

/** Kubernetes keeps 64-bit integers exact, and rounds larger ones. It has no negative zero. */
export function asStored(value: Json): Json {
  if (typeof value !== "bigint") return value === 0 ? 0 : value;
  return isInt64(value) && !Number.isSafeInteger(Number(value)) ? value : Number(value);
}

/** Go's shortest `%g` of a 32-bit float. */
function floatKey(value: number): string {
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? ".nan" : `${single < 0 ? "-" : ""}.inf`;
  if (Object.is(single, -0)) return "-0";
  let decimals = 0;
  while (Math.fround(Number(single.toExponential(decimals))) !== single) decimals++;
  const shortest = single.toExponential(decimals);
  const exponent = Number(shortest.split("e")[1]);
  return exponent < -4 || exponent >= 6 ? shortest.replace(/e([-+])(\d)$/, "e$10$2") : String(Number(shortest));
}

/** Undefined if the resolved scalar cannot be a JSON key. */
export function asKey(value: Json): string | undefined {
  if (typeof value === "number") return floatKey(value);
  if (typeof value === "object" || (typeof value === "bigint" && !isInt64(value))) return undefined;
  return String(value);
}

const TAGGED_TYPES = new Map([
  ["int", ["bigint"]],
  ["float", ["bigint", "number"]],
  ["bool", ["boolean"]],
  ["null", ["object"]],
  ["timestamp", []],
]);

/** Undefined when the text does not fit its tag. An unknown tag leaves the text as it is. */
export function resolveTagged(text: string, tag: string): Json | undefined {
  const name = /^(?:!!|!<tag:yaml\.org,2002:)(\w+)>?$/.exec(tag)?.[1] ?? "";
  if (name === "binary") {
    const bytes = Buffer.from(text, "base64");
    return bytes.toString("base64") === text.replaceAll("\n", "") ? bytes.toString() : undefined;
  }
  const types = TAGGED_TYPES.get(name);
  if (!types) return text;
  const value = resolvePlain(text);
  if (!types.includes(typeof value)) return undefined;
  if (name !== "float") return value;
  return typeof value === "bigint" && !isInt64(value) ? undefined : Number(value);
}
