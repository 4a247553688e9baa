import { MIB } from "./limits.ts";
import { countLines } from "./text.ts";

const SLICE_LENGTH = MIB / 4;
/** The key, and the indentation of the first item. */
const ITEMS = /^items:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*( *)-\s/m;

/** A YAML document by itself. Its line 0 corresponds to `line` in the original. */
export interface Slice {
  text: string;
  line: number;
}

/** Cuts a long List between its items, because parsing YAML takes many times the memory of the text. */
export function* listSlices(text: string): Generator<Slice> {
  const found = text.length > MIB ? ITEMS.exec(text) : null;
  let [start, line] = [0, 0];
  const sliceTo = (end?: number): Slice =>
    start === 0 ? { text: text.slice(0, end), line } : { text: `items:\n${text.slice(start, end)}`, line: line - 1 };
  if (found) {
    const itemOrNextKey = new RegExp(String.raw`\n(?:(${found[1]}-)(?=\s)|["']?\w+["']?:\s)`, "g");
    itemOrNextKey.lastIndex = found.index + found[0].length;
    for (let match = itemOrNextKey.exec(text); match?.[1]; match = itemOrNextKey.exec(text)) {
      const end = match.index + 1;
      if (end - start < SLICE_LENGTH) continue;
      yield sliceTo(end);
      [start, line] = [end, line + countLines(text, start, end)];
    }
  }
  yield sliceTo();
}
