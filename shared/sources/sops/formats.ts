import { CORE_SCHEMA, intCoreTag, loadAll, realMapTag } from "js-yaml";
import * as z from "zod";
import { getField, type Json, type JsonObject, stringifyJson } from "../../json/json.ts";
import { withValue } from "../../json/pointer.ts";
import { ManifestError } from "../../manifest/error.ts";
import { formatYaml } from "../../manifest/format-yaml.ts";
import { decodeText } from "../../manifest/text.ts";
import { SOPS_CAUSE } from "../../manifest/unreadable.ts";

// Reads and writes the forms in which SOPS keeps a file: YAML, JSON, dotenv, and JSON around any other bytes.

/** Maps keep the order of their keys, on which the MAC depends. */
export type SopsNode = Map<unknown, SopsNode> | SopsNode[] | string | number | bigint | boolean | null;

const metadataSchema = z.object({
  age: z.array(z.object({ recipient: z.string(), enc: z.string() })).nullish(),
  kms: z
    .array(z.object({ arn: z.string(), enc: z.string(), context: z.record(z.string(), z.string()).nullish() }))
    .nullish(),
  key_groups: z.array(z.unknown()).nullish(),
  lastmodified: z.string(),
  mac: z.string(),
  mac_only_encrypted: z.stringbool().or(z.boolean()).optional(),
});

export type SopsMetadata = z.infer<typeof metadataSchema>;

export interface SopsFile {
  format: "yaml" | "json" | "dotenv" | "binary";
  /** Without their `sops` blocks. */
  documents: Map<unknown, SopsNode>[];
  metadata: SopsMetadata;
}

const SCHEMA = CORE_SCHEMA.withTags(realMapTag, {
  ...intCoreTag,
  resolve: (text, ...rest) => (/^-?\d{16,}$/.test(text) ? BigInt(text) : intCoreTag.resolve(text, ...rest)),
});

export function asJson(node: SopsNode | undefined): Json {
  if (node instanceof Map) return Object.fromEntries([...node].map(([key, child]) => [String(key), asJson(child)]));
  return Array.isArray(node) ? node.map(asJson) : (node ?? null);
}

/** dotenv has the `sops` block flattened, as in `sops_age__list_0__map_enc`. */
function readDotenv(text: string): { documents: SopsFile["documents"]; metadata: Json } {
  const lines = text.split(/\r?\n/).filter((line) => line !== "" && !line.startsWith("#"));
  const pairs = lines.map(
    (line) => [line.slice(0, line.indexOf("=")), line.slice(line.indexOf("=") + 1).replaceAll("\\n", "\n")] as const,
  );
  let metadata: Json = {};
  for (const [key, value] of pairs.filter(([key]) => key.startsWith("sops_"))) {
    metadata = withValue(metadata, key.slice("sops_".length).split(/__(?:map|list)_/), value);
  }
  const lists = ["age", "kms", "key_groups"].map((field) => [field, Object.values(getField(metadata, field) ?? {})]);
  return {
    documents: [new Map(pairs.filter(([key]) => !key.startsWith("sops_")))],
    metadata: { ...(metadata as JsonObject), ...Object.fromEntries(lists) },
  };
}

function readYamlOrJson(text: string): { documents: SopsFile["documents"]; metadata: Json } {
  // SOPS writes no aliases.
  const documents = loadAll(text, { schema: SCHEMA, maxAliases: 0 }).filter((document) => document instanceof Map);
  const metadata = asJson(documents[0]?.get("sops"));
  for (const document of documents) document.delete("sops");
  return { documents, metadata };
}

/** @throws ManifestError */
export function readSopsFile(bytes: Uint8Array, name: string): SopsFile {
  const text = decodeText(bytes, name);
  if (/^\[sops\]\r?$/m.test(text))
    throw new ManifestError(`${name}: SOPS's INI format is not read. Encrypt the file with --input-type binary.`);
  const isDotenv = /^sops_mac=/m.test(text);
  let read: ReturnType<typeof readYamlOrJson>;
  try {
    read = isDotenv ? readDotenv(text) : readYamlOrJson(text);
  } catch {
    throw new ManifestError(`${name}: this is encrypted with SOPS, and is not valid YAML or JSON. Encrypt it again.`);
  }
  const { documents } = read;
  const metadata = metadataSchema.safeParse(read.metadata).data;
  if (!metadata) throw new ManifestError(`${name}: ${SOPS_CAUSE}`);
  const isJson = text.trimStart().startsWith("{");
  const isBinary = isJson && !name.endsWith(".json") && [...(documents[0]?.keys() ?? [])].join() === "data";
  return { format: isDotenv ? "dotenv" : isBinary ? "binary" : isJson ? "json" : "yaml", documents, metadata };
}

/** As `sops --decrypt` would, but for comments. */
export function writePlain(format: Exclude<SopsFile["format"], "binary">, documents: JsonObject[]): string {
  const [first = {}] = documents;
  if (format === "json") return `${stringifyJson(first, 2)}\n`;
  if (format === "yaml") return documents.map((each) => formatYaml(each, { sortKeys: false, indent: 4 })).join("---\n");
  return Object.entries(first)
    .map(([key, value]) => `${key}=${String(value).replaceAll("\n", "\\n")}\n`)
    .join("");
}
