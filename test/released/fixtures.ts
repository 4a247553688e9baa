import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Stands in the files for the recording's loopback servers, whose ports may be anybody's by now. */
export const HOST = "recorded.invalid";

/** One of the files that `record.ts` saved for a released commit, a value for each line. */
export function recorded(commit: string, name: string, hostAddress = HOST) {
  const text = readFileSync(join(import.meta.dirname, commit, `${name}.jsonl`), "utf8").replaceAll(HOST, hostAddress);
  const lines = text.trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line));
}

export function saveRecorded(commit: string, name: string, lines: unknown[]): void {
  const folder = join(import.meta.dirname, commit);
  const text = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${name}.jsonl`), text.replace(/127\.0\.0\.1:\d+/g, HOST));
}

/** A revision's lines are part of its format, so text that has lines stays text. */
export const readable = (text: string) => (text.includes("\n") ? text : JSON.parse(text));

/** A recorded row or object, as it was stored. */
export const storedText = (body: string | object): string => (typeof body === "string" ? body : JSON.stringify(body));
