import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Stands in the files for the recording's loopback servers, whose ports may be anybody's by now. */
export const HOST = "recorded.invalid";

/** One of the files that `record.ts` saved for a released commit, a value for each line. */
export function recorded(commit: string, name: string, hostAddress = HOST) {
  const text = readFileSync(join(import.meta.dirname, commit, `${name}.jsonl`), "utf8").replaceAll(HOST, hostAddress);
  const lines = text.trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line));
}

/** A recorded row or object, as it was stored. */
export const storedText = (body: string | object): string => (typeof body === "string" ? body : JSON.stringify(body));
