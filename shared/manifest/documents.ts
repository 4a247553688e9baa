import { type Json, parseJson } from "../json/json.ts";
import { ManifestError } from "./error.ts";
import { KUBECTL_SCHEMA } from "./kubectl-schema.ts";
import { MAX_DEPTH, MAX_VALUES, TOO_MANY_VALUES } from "./limits.ts";
import { countLines } from "./text.ts";
import { newTally, readYaml, type Tally } from "./yaml.ts";
import { YamlFault } from "./yaml-events.ts";

/** A part of a file that contains at most one document. */
export interface Section {
  text: string;
  /** The line on which the text starts, from 1. */
  line: number;
  /** Present when the file is a stream of JSON objects. */
  json?: Json;
}

export interface Document extends Section {
  value: Json;
  /** `file:line` of the document's first line that is not a comment. */
  origin: string;
  /** `file:line` of each key that repeats an earlier one. */
  repeatedKeys: string[];
}

/** Finds the end of the JSON object at `start` and estimates its number of values. JSON.parse validates it later. */
function scanObject(text: string, start: number): { end: number; values: number } | undefined {
  let depth = 0;
  let values = 1;
  let isInString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') isInString = !isInString;
    else if (isInString) at += char === "\\" ? 1 : 0;
    else if (char === ",") values++;
    else if (char === "{" || char === "[") {
      depth++;
      if (text[at + 1] !== "}" && text[at + 1] !== "]") values++;
    } else if ((char === "}" || char === "]") && --depth === 0) return { end: at + 1, values };
    // Reading it as YAML then reports the depth, with its line.
    if (depth > MAX_DEPTH) return undefined;
  }
  return undefined;
}

/** Undefined unless the whole text is JSON objects, one after another. */
function jsonSections(text: string, name: string, tally: Tally): Section[] | undefined {
  let { values } = tally;
  const sections: Section[] = [];
  const nonSpace = /[^ \t\r\n]/g;
  let line = 1;
  let previous = 0;
  for (let match = nonSpace.exec(text); match; match = nonSpace.exec(text)) {
    const scanned = match[0] === "{" ? scanObject(text, match.index) : undefined;
    if (!scanned) return undefined;
    line += countLines(text.slice(previous, match.index));
    values += scanned.values;
    if (values > MAX_VALUES) throw new ManifestError(`${name}:${line}: ${TOO_MANY_VALUES}`);
    const objectText = text.slice(match.index, scanned.end);
    try {
      sections.push({ text: objectText, line, json: parseJson(objectText) });
    } catch {
      return undefined;
    }
    previous = match.index;
    nonSpace.lastIndex = scanned.end;
  }
  tally.values = values;
  return sections;
}

/** kubectl cuts at every line that starts with `---`, before it parses anything. */
function* yamlSections(text: string, name: string): Generator<Section> {
  let line = 1;
  let start = 0;
  for (const separator of text.matchAll(/(?<=^|\n)---([^\n]*)\n?/g)) {
    const section = { text: text.slice(start, separator.index), line };
    line += countLines(section.text);
    if (!/^\s*(#|$)/.test(separator[1] ?? "")) {
      throw new ManifestError(`${name}:${line}: only a comment may follow ---. Move the rest to the next line.`);
    }
    yield section;
    line++;
    start = separator.index + separator[0].length;
  }
  yield { text: text.slice(start), line };
}

export function splitSections(source: string, name: string, tally: Tally): Iterable<Section> {
  const text = source.replaceAll(source.includes("\n") ? "\r\n" : "\r", "\n");
  return jsonSections(text, name, tally) ?? yamlSections(text, name);
}

function readSection(section: Section, name: string, tally: Tally): Document | undefined {
  if (section.json !== undefined) {
    return { ...section, value: section.json, origin: `${name}:${section.line}`, repeatedKeys: [] };
  }
  const text = section.text.replace(/^\ufeff/, "");
  const start = text.search(/^[ \t]*[^#\s]/m);
  if (start < 0) return undefined;
  const oddBreak = text.search(/[\u0085\u2028\u2029]/);
  if (oddBreak >= 0) {
    const cause = 'kubectl takes U+0085, U+2028 and U+2029 for line breaks. Escape the character, as in "\\u2028".';
    throw new YamlFault(countLines(text, 0, oddBreak), cause);
  }
  if (text[start] === "%")
    throw new YamlFault(countLines(text, 0, start), "kubectl does not accept % directives. Remove it.");
  if (text.startsWith("//", start))
    throw new YamlFault(countLines(text, 0, start), "// does not start a comment. Use #.");
  const { value, repeatedKeyLines } = readYaml(text.endsWith("\n") ? text : `${text}\n`, KUBECTL_SCHEMA, tally);
  const repeatedKeys = repeatedKeyLines.map((line) => `${name}:${section.line + line}`);
  return { ...section, value, origin: `${name}:${section.line + countLines(text, 0, start)}`, repeatedKeys };
}

/** The documents of one file, read as kubectl reads them. Empty ones are left out. */
export function* readDocuments(text: string, name: string, tally: Tally = newTally()): Generator<Document> {
  for (const section of splitSections(text, name, tally)) {
    try {
      const document = readSection(section, name, tally);
      if (document && document.value !== null) yield document;
    } catch (error) {
      if (error instanceof YamlFault) throw new ManifestError(`${name}:${section.line + error.line}: ${error.message}`);
      throw error;
    }
  }
}
