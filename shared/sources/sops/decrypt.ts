import { createDecipheriv, createHash, type Hash, hash } from "node:crypto";
import type { Json, JsonObject } from "../../json/json.ts";
import { type Path, toPointer } from "../../json/pointer.ts";
import { ManifestError } from "../../manifest/error.ts";
import { type SopsFile, type SopsMetadata, type SopsNode, writePlain } from "./formats.ts";

export interface PlainFile {
  bytes: Buffer;
  /** For each document, JSON Pointers to the values that were encrypted. */
  secretPaths: string[][];
}

const ENCRYPTED = /^ENC\[AES256_GCM,data:(.*),iv:(.+),tag:(.+),type:(\w+)\]$/;
const WITHOUT_EXPONENT = { useGrouping: false, maximumSignificantDigits: 21 };

/** Undefined for a value that is not encrypted. @throws if it has been changed, or moved to another key */
function openValue(
  node: SopsNode,
  dataKey: Uint8Array,
  associatedData: string,
): { bytes: Buffer; type: string } | undefined {
  const [, data, iv = "", tag = "", type = ""] = (typeof node === "string" && ENCRYPTED.exec(node)) || [];
  if (data === undefined) return undefined;
  const decipher = createDecipheriv("aes-256-gcm", dataKey, Buffer.from(iv, "base64"), { authTagLength: 16 });
  decipher.setAuthTag(Buffer.from(tag, "base64")).setAAD(Buffer.from(associatedData));
  return { bytes: Buffer.concat([decipher.update(data, "base64"), decipher.final()]), type };
}

function typedValue(text: string, type: string): Json {
  if (type === "bool") return /^t/i.test(text);
  if (type === "int") return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  return type === "float" ? Number(text) : text;
}

/** A plain value as SOPS feeds it to the MAC. */
function macText(value: string | number | bigint | boolean): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  return typeof value === "number" ? value.toLocaleString("en-US", WITHOUT_EXPONENT) : String(value);
}

/** Decrypts the documents of one file, in order, and works out its MAC on the way. */
class Opening {
  readonly #dataKey: Uint8Array;
  readonly #coversPlainValues: boolean;
  readonly #mac: Hash = createHash("sha512");
  /** The last value that was decrypted, which for the binary format is the whole file. */
  lastBytes: Buffer = Buffer.alloc(0);

  constructor(dataKey: Uint8Array, { mac_only_encrypted }: SopsMetadata) {
    this.#dataKey = dataKey;
    this.#coversPlainValues = !mac_only_encrypted;
    if (mac_only_encrypted) this.#mac.update(hash("sha256", "sops", "buffer"));
  }

  get mac(): string {
    return this.#mac.copy().digest("hex").toUpperCase();
  }

  /** Undefined for a comment. A value is bound to the keys above it, and not to its place in a list. */
  open(node: SopsNode, path: Path, secretPaths: string[]): Json | undefined {
    if (node instanceof Map) {
      const entries = [...node].map(([key, child]) => [
        String(key),
        this.open(child, [...path, String(key)], secretPaths),
      ]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    }
    if (Array.isArray(node)) {
      const items: Json[] = [];
      for (const child of node) {
        const item = this.open(child, [...path, items.length], secretPaths);
        if (item !== undefined) items.push(item);
      }
      return items;
    }
    if (node === null) return null;
    const keys = path.filter((step) => typeof step === "string");
    const opened = openValue(node, this.#dataKey, `${keys.join(":")}:`);
    if (!opened) {
      if (this.#coversPlainValues) this.#mac.update(macText(node));
      return node;
    }
    if (opened.type === "comment") return undefined;
    this.#mac.update(opened.bytes);
    this.lastBytes = opened.bytes;
    secretPaths.push(toPointer(path));
    return typedValue(String(opened.bytes), opened.type);
  }
}

function verified({ format, documents, metadata }: SopsFile, dataKey: Uint8Array): PlainFile | undefined {
  const opening = new Opening(dataKey, metadata);
  const secretPaths = documents.map((): string[] => []);
  const plain = documents.map((document, index) => opening.open(document, [], secretPaths[index] ?? []) as JsonObject);
  if (String(openValue(metadata.mac, dataKey, metadata.lastmodified)?.bytes) !== opening.mac) return undefined;
  return { bytes: format === "binary" ? opening.lastBytes : Buffer.from(writePlain(format, plain)), secretPaths };
}

/** @throws ManifestError, which quotes nothing of the file */
export function decryptSopsFile(file: SopsFile, dataKey: Uint8Array, name: string): PlainFile {
  let plain: PlainFile | undefined;
  try {
    plain = verified(file, dataKey);
  } catch {
    // A value that fails its own check has been changed too.
  }
  if (plain) return plain;
  throw new ManifestError(
    `${name}: its SOPS MAC does not match, so it was changed after it was encrypted. Edit it with sops.`,
  );
}
