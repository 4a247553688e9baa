import type { Json } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import {
  MAX_DEPTH,
  MAX_OBJECT_BYTES,
  MAX_RENDERED_BYTES,
  MAX_VALUES,
  MIB,
  TOO_MANY_VALUES,
} from "../manifest/limits.ts";
import { TOO_DEEP } from "../manifest/yaml-events.ts";

/** How large a value is once it is written out as JSON, escapes aside. */
export interface Size {
  bytes: number;
  values: number;
  depth: number;
}

const REMEDY = "Look for a patch, value or rule that multiplies it";
const WORTH_REMEMBERING = 256;

// Rendering shares parts, so a value that is small in memory can be gigabytes as JSON. Caching the sizes of large parts
// keeps the time to measure proportional to the size in memory.
const known = new WeakMap<object, Size>();

const scalarBytes = (value: unknown): number =>
  typeof value === "string" ? Buffer.byteLength(value) + 2 : String(value).length;

function measure(node: object, level: number): Size {
  const remembered = known.get(node);
  if (remembered) return remembered;
  // Only a value from a spec can be this deep. Going on would overflow the stack.
  if (level > 4 * MAX_DEPTH) return { bytes: 0, values: 0, depth: Number.POSITIVE_INFINITY };
  const size = { bytes: 1, values: 1, depth: 1 };
  if (!Array.isArray(node)) for (const key of Object.keys(node)) size.bytes += scalarBytes(key) + 1;
  for (const child of Array.isArray(node) ? node : Object.values(node)) {
    const inner = typeof child === "object" && child !== null ? measure(child, level + 1) : undefined;
    size.bytes += (inner?.bytes ?? scalarBytes(child)) + 1;
    size.values += inner?.values ?? 1;
    size.depth = Math.max(size.depth, (inner?.depth ?? 0) + 1);
    // Past every limit, the exact figure is of no use.
    if (size.bytes > MAX_RENDERED_BYTES) break;
  }
  if (size.values + size.bytes / 64 >= WORTH_REMEMBERING) known.set(node, size);
  return size;
}

export function sizeOf(value: Json | object): Size {
  return typeof value === "object" && value !== null
    ? measure(value, 0)
    : { bytes: scalarBytes(value), values: 1, depth: 0 };
}

/** A rough figure in bytes, for bounding caches. */
export const memoryFor = ({ bytes, values }: Size): number => bytes + 32 * values;

export function larger(a: Size, b: Size): Size {
  return { bytes: Math.max(a.bytes, b.bytes), values: Math.max(a.values, b.values), depth: Math.max(a.depth, b.depth) };
}

export function checkObjectSize({ bytes, depth }: Pick<Size, "bytes" | "depth">, place: string): void {
  if (depth > MAX_DEPTH) throw new ManifestError(`${place}: ${TOO_DEEP}`);
  if (bytes <= MAX_OBJECT_BYTES) return;
  throw new ManifestError(
    `${place}: the result passes the limit of ${MAX_OBJECT_BYTES / MIB} MiB for one object. ${REMEDY}, or split it.`,
  );
}

/** Adds up a Bundle's objects as they are made, and refuses the first that does not fit. */
export class BundleSize {
  #bytes: number;
  #values: number;

  constructor({ bytes, values } = { bytes: 0, values: 0 }) {
    this.#bytes = bytes;
    this.#values = values;
  }

  add({ bytes, values }: Size, origin: string): void {
    this.#bytes += bytes;
    this.#values += values;
    if (this.#values > MAX_VALUES) throw new ManifestError(`${origin}: with this object ${TOO_MANY_VALUES}`);
    if (this.#bytes <= MAX_RENDERED_BYTES) return;
    const limit = `the limit of ${MAX_RENDERED_BYTES / MIB} MiB`;
    throw new ManifestError(`${origin}: with this object the rendered Bundle passes ${limit}. ${REMEDY}, or split it.`);
  }
}
