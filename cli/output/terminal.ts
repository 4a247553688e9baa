import { fstatSync } from "node:fs";
import { styleText } from "node:util";
import { stringifyJson } from "../../shared/json/json.ts";

export type Colour = "red" | "green" | "yellow" | "cyan" | "bold" | "dim";

// Control characters but tab and newline, and those that reorder text on the screen.
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Escapes control characters. Names and messages come from files and clusters, and must not control the terminal. */
export function inert(text: string): string {
  return text.replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Data, on stdout. Node drops the colour when that is no terminal or NO_COLOR is set. */
export function print(text: string, colour?: Colour): void {
  process.stdout.write(`${colour ? styleText(colour, inert(text)) : inert(text)}\n`);
}

export function printJson(value: unknown): void {
  print(stringifyJson(value, 2));
}

/** Progress, on stderr. */
export function tell(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`${styleText("yellow", "warning:", { stream: process.stderr })} ${inert(text)}\n`);
}

export function fail(text: string): void {
  process.stderr.write(`${styleText("red", "error:", { stream: process.stderr })} ${inert(text)}\n`);
}

/** Whether stdout and stderr end up in one terminal, pipe or file. */
export function isOneStream(): boolean {
  const [out, err] = [fstatSync(1), fstatSync(2)];
  return out.dev === err.dev && out.ino === err.ino;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
