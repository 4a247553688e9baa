import {
  type AliasEvent,
  COLLECTION_STYLE,
  EVENT_ID,
  type Event,
  getScalarValue,
  SCALAR_STYLE,
  type ScalarEvent,
} from "js-yaml";
import { isJsonObject, type Json, type JsonObject, setField } from "../json/json.ts";
import { MAX_ALIAS_BYTES, MAX_DEPTH, MAX_OBJECT_BYTES, MAX_VALUES, MIB, TOO_MANY_VALUES } from "./limits.ts";
import { listSlices } from "./list-slices.ts";
import { countLines } from "./text.ts";
import { parseYamlEvents, TOO_DEEP, YamlFault } from "./yaml-events.ts";

export interface Scalar {
  text: string;
  /** Between the quotes, before escapes are undone. Only for a double-quoted scalar. */
  escaped?: string;
  style: ScalarEvent["style"];
  /** As written, or "". */
  tag: string;
}

/** What scalars and tags mean. Each function calls `refuse` with the cause when it has no answer. */
export interface Schema {
  value(scalar: Scalar, refuse: (cause: string) => never): Json;
  key(scalar: Scalar, refuse: (cause: string) => never): string;
  keepsCollectionTags: boolean;
}

/** Running totals for the limits. All documents of a Bundle share them, so many small ones cannot evade a limit. */
export interface Tally {
  aliasBytes: number;
  values: number;
}

export const newTally = (): Tally => ({ aliasBytes: 0, values: 0 });

type Anchors = Map<string, { value?: Json; scalar?: Scalar }>;

interface AliasCost {
  bytes: number;
  depth: number;
}

export interface YamlDocument {
  value: Json;
  /** Lines, counted from 0, on which a key repeats an earlier one. */
  repeatedKeyLines: number[];
}

const MAX_REPEATS_REPORTED = 20;
/** As in `[?a]` and `{a:}`, where kubectl and the standard see different keys. */
const READ_TWO_WAYS = /^[?:]|:[,\]}]$/;

/** js-yaml drops the blank lines after an escaped line break, which kubectl keeps. They become `\n` escapes first. */
function unescaped(escaped: string, event: ScalarEvent): string {
  const text = escaped.replace(/\\(?:\n((?:[ \t]*\n)+)[ \t]*|.)/gs, (match, blankLines?: string) =>
    blankLines ? "\\n".repeat(countLines(blankLines)) : match,
  );
  return getScalarValue(text, { ...event, valueStart: 0, valueEnd: text.length });
}

/** js-yaml parses; values are built here because its merge keys follow the standard and kubectl's do not. */
class Builder {
  readonly repeatedKeyLines: number[] = [];
  readonly #anchors: Anchors;
  readonly #costs = new Map<Json, AliasCost>();
  readonly #text: string;
  readonly #events: Event[];
  readonly #schema: Schema;
  readonly #tally: Tally;
  #next = 1;
  #position = 0;
  #isInBrackets = false;

  constructor(source: string, schema: Schema, tally: Tally, anchors: Anchors) {
    if (source.length > MAX_OBJECT_BYTES) {
      const limit = `the limit of ${MAX_OBJECT_BYTES / MIB} MiB for one object`;
      throw new YamlFault(0, `this passes ${limit}. If it is a List, make it valid JSON or start each item with "- ".`);
    }
    ({ text: this.#text, events: this.#events } = parseYamlEvents(source));
    this.#schema = schema;
    this.#tally = tally;
    this.#anchors = anchors;
  }

  document(): Json {
    if (this.#events.length === 0) return null;
    const value = this.#node(0);
    // kubectl would silently drop the rest.
    const rest = this.#events.slice(this.#next).find((event) => "start" in event || "valueStart" in event);
    if (!rest) return value;
    this.#moveTo(rest);
    return this.#refuse("a second document starts without a --- line. Add one.");
  }

  readonly #refuse = (cause: string): never => {
    throw new YamlFault(countLines(this.#text, 0, this.#position), cause);
  };

  #moveTo(event: Event): void {
    if (event.type === EVENT_ID.SCALAR) this.#position = Math.max(event.valueStart, this.#position);
    else if (event.type === EVENT_ID.ALIAS) this.#position = event.anchorStart;
    else if ("start" in event) this.#position = event.start;
  }

  #take(): Event {
    const event = this.#events[this.#next++] as Event;
    this.#moveTo(event);
    return event;
  }

  #isAtEnd(): boolean {
    const isEnd = this.#events[this.#next]?.type === EVENT_ID.POP;
    if (isEnd) this.#next++;
    return isEnd;
  }

  #node(depth: number): Json {
    const event = this.#take();
    if (++this.#tally.values > MAX_VALUES) this.#refuse(TOO_MANY_VALUES);
    if (event.type === EVENT_ID.SCALAR) return this.#schema.value(this.#scalar(event), this.#refuse);
    if (event.type === EVENT_ID.ALIAS) return this.#aliased(event, depth);
    if (!("start" in event)) return null;
    if (depth >= MAX_DEPTH) this.#refuse(TOO_DEEP);
    const anchor: { value?: Json } = {};
    if (event.anchorStart >= 0) this.#anchors.set(this.#text.slice(event.anchorStart, event.anchorEnd), anchor);
    const wasInBrackets = this.#isInBrackets;
    this.#isInBrackets = event.style === COLLECTION_STYLE.FLOW;
    const value = event.type === EVENT_ID.MAPPING ? this.#mapping(depth + 1) : this.#sequence(depth + 1);
    this.#isInBrackets = wasInBrackets;
    const isTagKept = event.tagStart >= 0 && this.#schema.keepsCollectionTags;
    anchor.value = isTagKept ? [this.#text.slice(event.tagStart, event.tagEnd), value] : value;
    return anchor.value;
  }

  #scalar(event: ScalarEvent): Scalar {
    if (this.#isInBrackets && event.style === SCALAR_STYLE.PLAIN && event.valueStart >= 0) {
      const withFollower = this.#text.slice(event.valueStart, event.valueEnd + 2);
      if (READ_TWO_WAYS.test(withFollower))
        this.#refuse("YAML readers disagree about this : or ? in brackets. Quote the text.");
    }
    const hasEscapes = event.style === SCALAR_STYLE.DOUBLE_QUOTED && !event.fast;
    const escaped = hasEscapes ? this.#text.slice(event.valueStart, event.valueEnd) : undefined;
    const scalar = {
      text: escaped === undefined ? getScalarValue(this.#text, event) : unescaped(escaped, event),
      escaped,
      style: event.style,
      tag: event.tagStart < 0 ? "" : this.#text.slice(event.tagStart, event.tagEnd),
    };
    if (event.anchorStart >= 0) this.#anchors.set(this.#text.slice(event.anchorStart, event.anchorEnd), { scalar });
    return scalar;
  }

  #findAnchor(event: AliasEvent): { value?: Json; scalar?: Scalar } {
    const anchor = this.#anchors.get(this.#text.slice(event.anchorStart, event.anchorEnd));
    return anchor ?? this.#refuse("an alias names no anchor of this document. Quote text that starts with *.");
  }

  #aliased(event: AliasEvent, depth: number): Json {
    const { scalar, value: collection } = this.#findAnchor(event);
    const value = scalar ? this.#schema.value(scalar, this.#refuse) : collection;
    if (value === undefined) return this.#refuse("an alias is inside its own anchor. Remove it.");
    this.#charge(value, depth);
    return value;
  }

  #costOf(value: Json): AliasCost {
    if (typeof value === "string") return { bytes: value.length + 10, depth: 0 };
    if (typeof value !== "object" || value === null) return { bytes: 10, depth: 0 };
    const cost =
      this.#costs.get(value) ??
      (Array.isArray(value) ? value : Object.entries(value).flat())
        .map((item) => this.#costOf(item))
        .reduce((sum, { bytes, depth }) => ({ bytes: sum.bytes + bytes, depth: Math.max(sum.depth, depth + 1) }), {
          bytes: 10,
          depth: 1,
        });
    this.#costs.set(value, cost);
    return cost;
  }

  #charge(value: Json, depth: number): void {
    const cost = this.#costOf(value);
    this.#tally.aliasBytes += cost.bytes;
    if (this.#tally.aliasBytes > MAX_ALIAS_BYTES) {
      this.#refuse(`aliases expand past the limit of ${MAX_ALIAS_BYTES / MIB} MiB. Use fewer of them.`);
    }
    if (depth + cost.depth > MAX_DEPTH) this.#refuse(TOO_DEEP);
  }

  #sequence(depth: number): Json[] {
    const items: Json[] = [];
    while (!this.#isAtEnd()) items.push(this.#node(depth));
    // A grown array keeps spare capacity for 16 more items. Copying it frees that memory.
    return items.slice();
  }

  #keyScalar(): Scalar {
    const event = this.#take();
    if (event.type === EVENT_ID.SCALAR) return this.#scalar(event);
    const scalar = event.type === EVENT_ID.ALIAS ? this.#findAnchor(event).scalar : undefined;
    if (!scalar) return this.#refuse("a key is a list or a map. If this is a {{ template }}, render or quote it.");
    this.#charge(scalar.text, 0);
    return scalar;
  }

  #mapping(depth: number): JsonObject {
    const object: JsonObject = {};
    let merged: Set<string> | undefined;
    while (!this.#isAtEnd()) {
      const scalar = this.#keyScalar();
      if (scalar.text === "<<" && (scalar.tag ? scalar.tag === "!!merge" : scalar.style === SCALAR_STYLE.PLAIN)) {
        merged ??= new Set();
        this.#merge(object, this.#node(depth - 1), merged);
        continue;
      }
      const key = this.#schema.key(scalar, this.#refuse);
      if (Object.hasOwn(object, key) && !merged?.delete(key) && this.repeatedKeyLines.length < MAX_REPEATS_REPORTED) {
        this.repeatedKeyLines.push(countLines(this.#text, 0, this.#position));
      }
      setField(object, key, this.#node(depth));
    }
    return object;
  }

  /** A merge overwrites the keys above it. Within a list of maps the first wins. */
  #merge(object: JsonObject, sources: Json, merged: Set<string>): void {
    for (const source of Array.isArray(sources) ? sources.toReversed() : [sources]) {
      if (!isJsonObject(source)) this.#refuse("a << key takes a map or a list of maps. Quote it if it is a plain key.");
      for (const [key, value] of Object.entries(source as JsonObject)) {
        setField(object, key, value);
        merged.add(key);
      }
    }
  }
}

function joinSlices(earlier: Json, next: Json): Json {
  if (!isJsonObject(earlier) || !isJsonObject(next)) return next;
  return { ...earlier, ...next, items: [earlier.items ?? [], next.items ?? []].flat() };
}

/** Reads the text between two separators. Aliased values are shared, not copied. @throws YamlFault */
export function readYaml(whole: string, schema: Schema, tally: Tally): YamlDocument {
  const document: YamlDocument = { value: null, repeatedKeyLines: [] };
  const anchors: Anchors = new Map();
  for (const { text, line } of listSlices(whole)) {
    try {
      const builder = new Builder(text, schema, tally, anchors);
      document.value = joinSlices(document.value, builder.document());
      document.repeatedKeyLines.push(...builder.repeatedKeyLines.map((within) => line + within));
    } catch (error) {
      throw error instanceof YamlFault ? new YamlFault(line + error.line, error.message) : error;
    }
  }
  return document;
}
