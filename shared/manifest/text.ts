import { gunzipSync } from "node:zlib";
import { ManifestError } from "./error.ts";
import { MAX_SOURCE_BYTES, MIB } from "./limits.ts";

export function encodingFromBom([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** UTF-8, or UTF-16 with a byte order mark: the same that kubectl takes. */
export function decodeText(bytes: Uint8Array, name = "input"): string {
  const encoding = encodingFromBom(bytes);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new ManifestError(`${name}: the file is not valid ${encoding.toUpperCase()} text. Save it as UTF-8.`);
  }
  if (!text.includes("\0")) return text;
  throw new ManifestError(
    `${name}: the file has NUL bytes, so it is binary, UTF-32, or UTF-16 without a byte order mark. Save it as UTF-8.`,
  );
}

export function tooLarge(name: string): ManifestError {
  return new ManifestError(
    `${name}: the sources pass the limit of ${MAX_SOURCE_BYTES / MIB} MiB, uncompressed. Split them over several Bundles.`,
  );
}

/** Decompresses the bytes if they are gzip. It stops as soon as the result exceeds `roomBytes`. */
export function unpack(bytes: Uint8Array, name: string, roomBytes: number): Uint8Array {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  let plain = bytes;
  try {
    if (isGzip) plain = gunzipSync(bytes, { maxOutputLength: roomBytes + 1 });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(name);
    throw new ManifestError(`${name}: the gzip data is damaged or cut short. Store the file again.`);
  }
  if (plain.length > roomBytes) throw tooLarge(name);
  return plain;
}

export function countLines(text: string, from = 0, to = text.length): number {
  let count = 0;
  for (let at = text.indexOf("\n", from); at !== -1 && at < to; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
