import { type Event, parseEvents, YAMLException } from "js-yaml";
import { MAX_DEPTH, MIB } from "./limits.ts";
import { countLines } from "./text.ts";

/** An error at a 0-based line of one document. The caller adds the file name and rethrows it as a ManifestError. */
export class YamlFault extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export const TOO_DEEP = `lists and maps are nested deeper than the limit of ${MAX_DEPTH}. Flatten the document.`;

const PADDING = " ".repeat(256);
const MAX_REREAD_BYTES = 64 * MIB;

/** Hints for common mistakes, matched against the failing line and the one before it. */
const HINTS: [RegExp, string][] = [
  [/^```/m, "Remove the Markdown fence."],
  [/(^\s*|[:-])\u00a0/m, "There is a no-break space here or on the line before. Use a plain space."],
  [/^\s*\/[/*]/m, "JSON has no comments, and those of YAML start with #."],
  [/\{\{/, "If this is a template, render it first."],
];

function toYamlFault({ reason, mark }: YAMLException, text: string): YamlFault {
  const line = mark?.line ?? 0;
  if (reason.includes("maxDepth")) return new YamlFault(line, TOO_DEEP);
  // A few of the parser's reasons end in a piece of the input.
  const cause = reason.replace(/(: | for "| ").*/s, "");
  const nearby = text
    .split("\n", line + 1)
    .slice(-2)
    .join("\n");
  const remedy = HINTS.find(([sign]) => sign.test(nearby))?.[1] ?? "Check the indentation and the quotes.";
  return new YamlFault(line, `not valid YAML (${cause}). ${remedy}`);
}

function attempt(text: string): Event[] | YAMLException {
  try {
    return parseEvents(text, { maxDepth: MAX_DEPTH + 2 });
  } catch (error) {
    if (error instanceof YAMLException) return error;
    throw error;
  }
}

/**
 * kubectl lets a line inside quotes or brackets start in any column, and the YAML standard does not. Leading space
 * means nothing there, so such a line is indented and the text is read again. Line numbers stay as they were.
 */
export function parseYamlEvents(original: string): { text: string; events: Event[] } {
  let text = original;
  let firstPadded: number | undefined;
  let lastPadded = -1;
  for (let rereadBytes = 0; ; rereadBytes += text.length) {
    const result = attempt(text);
    if (Array.isArray(result)) return { text, events: result };
    const { line = 0, position = 0 } = result.mark ?? {};
    if (result.reason !== "deficient indentation" || line <= lastPadded || rereadBytes > MAX_REREAD_BYTES) {
      if (firstPadded === undefined) throw toYamlFault(result, text);
      throw new YamlFault(
        firstPadded,
        "not valid YAML (a quote or bracket is still open). Close it, or indent the line.",
      );
    }
    const lineStart = text.lastIndexOf("\n", position - 1) + 1;
    firstPadded ??= Math.min(line, countLines(text.trimEnd()));
    lastPadded = line;
    text = text.slice(0, lineStart) + PADDING + text.slice(lineStart);
  }
}
