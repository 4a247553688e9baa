import { canonicalJson, hashPieces } from "../json/hash.ts";
import type { Json } from "../json/json.ts";
import { sizeOf } from "./size.ts";

type Piece = string | Buffer;

/** From this length on, joining and encoding a text for each copy costs more than hashing it. */
const LONG_TEXT = 1024;

/** A smaller part is serialised again, which costs less than remembering it. */
const SMALL_PART_BYTES = 128;

function append(pieces: Piece[], piece: Piece): void {
  const last = pieces.at(-1);
  if (typeof last === "string" && typeof piece === "string") pieces[pieces.length - 1] = last + piece;
  else pieces.push(piece);
}

function serialize(node: Json): Piece {
  const text = canonicalJson(node);
  return text.length < LONG_TEXT ? text : Buffer.from(text);
}

/** Computes `hashJson` for many copies of one template, serialising the parts that they share only once. */
export class SharingHasher {
  readonly #shared = new WeakMap<object, Piece | undefined>();

  /** Notes the parts of a template, which must never be mutated afterwards. */
  share(node: Json): void {
    if (typeof node !== "object" || node === null || this.#shared.has(node)) return;
    if (sizeOf(node).bytes < SMALL_PART_BYTES) return;
    this.#shared.set(node, undefined);
    for (const child of Object.values(node)) this.share(child);
  }

  readonly hash = (value: Json): string => {
    const pieces: Piece[] = [];
    this.#write(value, pieces);
    return hashPieces(pieces);
  };

  #write(node: Json, pieces: Piece[]): void {
    if (typeof node !== "object" || node === null) {
      append(pieces, typeof node === "bigint" ? String(node) : JSON.stringify(node));
    } else if (this.#shared.has(node)) {
      const piece = this.#shared.get(node) ?? serialize(node);
      this.#shared.set(node, piece);
      append(pieces, piece);
    } else if (Array.isArray(node)) {
      append(pieces, "[");
      for (const [index, item] of node.entries()) {
        if (index > 0) append(pieces, ",");
        this.#write(item, pieces);
      }
      append(pieces, "]");
    } else {
      append(pieces, "{");
      for (const [index, key] of Object.keys(node).sort().entries()) {
        append(pieces, `${index > 0 ? "," : ""}${JSON.stringify(key)}:`);
        this.#write(node[key] as Json, pieces);
      }
      append(pieces, "}");
    }
  }
}
