import { createHmac } from "node:crypto";
import { gzipSync } from "node:zlib";
import { hashJson, hashPieces } from "../../shared/json/hash.ts";
import { stringifyJson } from "../../shared/json/json.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { ManifestError } from "../../shared/manifest/error.ts";
import { documentObjects, isSecretKind } from "../../shared/manifest/objects.ts";
import { decodeText, type SourceObject, unpackAll } from "../../shared/manifest/parse.ts";
import { countLines } from "../../shared/manifest/text.ts";
import { PATH_FILE, partKey } from "../../shared/manifest/tree/pushed.ts";
import { packWithinLimit } from "../../shared/manifest/tree/tree.ts";
import { isEncryptedWithSops } from "../../shared/manifest/unreadable.ts";
import { newTally, type Tally } from "../../shared/manifest/yaml.ts";
import { secretDigestsOf } from "../../shared/render/digests.ts";
import { readSopsFile } from "../../shared/sources/sops/formats.ts";
import type { LocalFile } from "../input/files.ts";
import type { LocalTree } from "../input/trees.ts";

/** An immutable ConfigMap or Secret that contains some of a Bundle's files. */
export interface Chunk {
  /** A hash of the content. A Secret's is salted before it is stored: see `saltedChunk`. */
  name: string;
  kind: "ConfigMap" | "Secret";
  /** Whether its objects are secret. Objects that only contain a digest of a secret are stored in a Secret too. */
  isSecret: boolean;
  /** Gzip, by key. */
  files: Map<string, Buffer>;
}

interface Passage {
  text: string;
  line: number;
  origin: string;
  isJson: boolean;
  isSecret: boolean;
}

interface Piece {
  key: string;
  text: string;
  gzip: Buffer;
  isSecret: boolean;
}

// The API server takes 1,048,576 bytes of data. Keys count against etcd's own limit, so they are charged too.
const MAX_CHUNK_BYTES = 1_000_000;
const NAME_DIGITS = 20;

/** Keeps each passage on its original line, padding with blank lines, so that line numbers match the user's file. */
function joinKeepingLines(passages: Passage[]): string {
  let line = 1;
  const parts = passages.map((passage) => {
    const gap = passage.line - line;
    line = passage.line + countLines(passage.text);
    return (passage.isJson || gap === 0 ? "\n".repeat(gap) : `${"\n".repeat(gap - 1)}---\n`) + passage.text;
  });
  return parts.join("");
}

function compressToFit(key: string, passages: Passage[]): Piece[] {
  const [first] = passages;
  if (!first) return [];
  const text = joinKeepingLines(passages);
  const gzip = gzipSync(text);
  if (gzip.length <= MAX_CHUNK_BYTES) return [{ key, text, gzip, isSecret: first.isSecret }];
  if (passages.length === 1) {
    throw new ManifestError(
      `${first.origin}: this object is over 1 MB even when compressed, too large to store. Split it.`,
    );
  }
  const half = passages.length >> 1;
  return [...compressToFit(key, passages.slice(0, half)), ...compressToFit(key, passages.slice(half))];
}

function piecesBySecrecy(key: string, passages: Passage[]): Piece[] {
  return [false, true].flatMap((isSecret) =>
    compressToFit(
      key,
      passages.filter((each) => each.isSecret === isSecret),
    ),
  );
}

function splitFile(
  { name, bytes }: Pick<LocalFile, "name" | "bytes">,
  key: string,
  tally: Tally,
): { pieces: Piece[]; objects: SourceObject[] } {
  // Its MAC covers all its documents, so an encrypted file is stored whole. Only the planner decrypts it.
  if (isEncryptedWithSops(bytes)) {
    readSopsFile(bytes, name);
    const whole = { text: decodeText(bytes, name), line: 1, origin: name, isJson: false, isSecret: true };
    return { pieces: compressToFit(key, [whole]), objects: [] };
  }
  const all: SourceObject[] = [];
  const passages: Passage[] = [];
  const ofLists: Piece[] = [];
  for (const { text, line, origin, json, value } of readDocuments(decodeText(bytes, name), name, tally)) {
    const objects = documentObjects(value, origin).map((each) => ({ ...each, isSecret: isSecretKind(each.manifest) }));
    for (const object of objects) all.push(object);
    const isSecret = objects.some((object) => object.isSecret);
    if (objects.length < 2 || (!isSecret && text.length < MAX_CHUNK_BYTES)) {
      passages.push({ text, line, origin, isJson: json !== undefined, isSecret });
      continue;
    }
    // A List that has to be divided becomes a file of its own, with one item on each line.
    const items = objects.map((item, at) => ({
      ...item,
      text: stringifyJson(item.manifest),
      line: at + 1,
      isJson: true,
    }));
    ofLists.push(...piecesBySecrecy(`${key}.list-at-${line}`, items));
  }
  return { pieces: [...piecesBySecrecy(key, passages), ...ofLists], objects: all };
}

/** As near to the file's name as a ConfigMap's key can be. */
function configMapKey(shortName: string): string {
  const key = shortName.replace(/\.gz$/i, "").replace(/[^-\w.]/g, "_");
  return key.slice(-200).replace(/^\.+/, "_");
}

function chunkPrefix(bundle: string): string {
  return `${bundle.slice(0, 200).replace(/\.$/, "")}-`;
}

export function isChunkName(name: string, bundle: string): boolean {
  const prefix = chunkPrefix(bundle);
  return name.startsWith(prefix) && new RegExp(`^[0-9a-f]{${NAME_DIGITS}}$`).test(name.slice(prefix.length));
}

function buildChunk(bundle: string, pieces: Piece[], role: Pick<Chunk, "kind" | "isSecret">): Chunk {
  const files = new Map<string, Buffer>();
  for (const { key, gzip } of pieces) files.set(files.has(key) ? `${key}.${files.size}` : key, gzip);
  if (files.size < pieces.length) throw new Error("Two files would be stored under one key. Rename one of them.");
  // Named by the text, since gzip's bytes differ from one zlib to the next.
  const hash = hashJson([bundle, pieces.map(({ key, text }) => [key, text])]);
  return { name: chunkPrefix(bundle) + hash.slice(-NAME_DIGITS), ...role, files };
}

/** Salts a Secret chunk's name. Viewers see it in the Bundle, and a plain hash would confirm a guess at the content. */
export function saltedChunk(bundle: string, chunk: Chunk, salt: string): Chunk {
  if (chunk.kind !== "Secret") return chunk;
  const digest = createHmac("sha256", salt).update(chunk.name).digest("hex");
  return { ...chunk, name: chunkPrefix(bundle) + digest.slice(-NAME_DIGITS) };
}

function groupBySize(pieces: Piece[]): Piece[][] {
  const groups: Piece[][] = [];
  let roomBytes = 0;
  for (const piece of pieces) {
    const size = piece.gzip.length + piece.key.length;
    if (size > roomBytes) {
      groups.push([]);
      roomBytes = MAX_CHUNK_BYTES;
    }
    groups.at(-1)?.push(piece);
    roomBytes -= size;
  }
  return groups;
}

/** A chart's values and an overlay's generators may contain secrets, so each part is a Secret. */
export function packTrees(bundle: string, trees: LocalTree[]): Chunk[] {
  return trees.flatMap(({ kind, tree, path }, index) => {
    const packed = packWithinLimit(new Map(tree).set(PATH_FILE, Buffer.from(path)), `the ${kind}`);
    return Array.from({ length: Math.ceil(packed.length / MAX_CHUNK_BYTES) }, (_, part): Chunk => {
      const key = partKey(`${kind}-${index + 1}`, part);
      const bytes = packed.subarray(part * MAX_CHUNK_BYTES, (part + 1) * MAX_CHUNK_BYTES);
      const name = chunkPrefix(bundle) + hashPieces([`${bundle} ${key} `, bytes]).slice(-NAME_DIGITS);
      return { name, kind: "Secret", isSecret: true, files: new Map([[key, bytes]]) };
    });
  });
}

/** Secrets go into chunks of their own. @throws ManifestError for a file that cannot be read. */
export function pack(bundle: string, files: LocalFile[]): Chunk[] {
  const tally = newTally();
  const split = unpackAll(files).map((file) => splitFile(file, configMapKey(file.shortName), tally));
  const pieces = split.flatMap((each) => each.pieces);
  const objects = split.flatMap((each) => each.objects);
  // Viewers can read ConfigMaps, so objects with a generated Secret's name or checksum must be stored in Secrets.
  const { mask } = secretDigestsOf(objects);
  const hasDigests = objects.some(({ manifest, isSecret }) => !isSecret && mask(manifest) !== manifest);
  return [false, true].flatMap((isSecret) =>
    groupBySize(pieces.filter((piece) => piece.isSecret === isSecret)).map((group) =>
      buildChunk(bundle, group, { kind: isSecret || hasDigests ? "Secret" : "ConfigMap", isSecret }),
    ),
  );
}
