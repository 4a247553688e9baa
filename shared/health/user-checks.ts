import { createContext, Script } from "node:vm";
import type { HealthCheck } from "../api/bundle-policy.ts";
import { EXPRESSION_FIELDS, parseExpression } from "../api/expression.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { isOutdated, needs } from "./status.ts";
import { failed, HEALTHY, type HealthVerdict, OUTDATED, progressing, worstOf } from "./verdict.ts";

const TIME_LIMIT_MS = 250;
const MAX_QUOTED_LENGTH = 120;

/** Not a sandbox: a script's timeout is Node's only way to interrupt a loop or a regular expression. */
let stopwatch: { script: Script; context: { run?: () => unknown } } | undefined;

function withinTimeLimit(run: () => unknown): unknown {
  stopwatch ??= { script: new Script("run()"), context: createContext({}) };
  stopwatch.context.run = run;
  return stopwatch.script.runInContext(stopwatch.context, { timeout: TIME_LIMIT_MS });
}

/** CEL's integers are bigints. */
function toCel(value: Json): unknown {
  if (Array.isArray(value)) return value.map(toCel);
  if (isJsonObject(value)) return new Map(Object.entries(value).map(([key, child]) => [key, toCel(child)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

function quoted(text: string): string {
  const line = text.trim().replace(/\s+/g, " ");
  return `\`${line.length > MAX_QUOTED_LENGTH ? `${line.slice(0, MAX_QUOTED_LENGTH)}…` : line}\``;
}

/** The library's own messages quote values, which may be secret. So an error is reported by its code and location. */
function evaluate(text: string, object: JsonObject): boolean | { fault: string; isFieldMissing?: boolean } {
  const self = toCel(object) as Map<string, unknown>;
  const variables = Object.fromEntries(EXPRESSION_FIELDS.map((name) => [name, self.get(name) ?? new Map()]));
  try {
    const program = parseExpression(text);
    const result = withinTimeLimit(() => program({ ...variables, self }));
    return typeof result === "boolean" ? result : { fault: `${quoted(text)} gives neither true nor false` };
  } catch (error) {
    const { code = "error", range } = error as { code?: string; range?: { start: number; end: number } };
    const place = quoted(text.slice(range?.start, range?.end));
    if (code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return { fault: `${place} took more than ${TIME_LIMIT_MS} ms` };
    if (code === "no_such_key" || code === "index_out_of_bounds") {
      return { fault: `${place} is not set`, isFieldMissing: true };
    }
    return { fault: `${place} gives ${code.replaceAll("_", " ")}` };
  }
}

/** An expression waits while the status is outdated, unless it checks observedGeneration itself. */
function mustWait(text: string, object: JsonObject): boolean {
  return /\bstatus\b/.test(text) && !text.includes("observedGeneration") && isOutdated(object, object.status);
}

function judgeReady(text: string, object: JsonObject): HealthVerdict {
  if (mustWait(text, object)) return OUTDATED;
  const result = evaluate(text, object);
  if (result === true) return HEALTHY;
  return progressing(result === false ? `does not meet ${quoted(text)}` : `cannot be checked: ${result.fault}`);
}

function judgeFailed(text: string, object: JsonObject): HealthVerdict {
  if (mustWait(text, object)) return OUTDATED;
  const result = evaluate(text, object);
  if (result === true) return failed(`has failed by ${quoted(text)}`);
  return result === false || result.isFieldMissing ? HEALTHY : progressing(`cannot be checked: ${result.fault}`);
}

export function judgeCheck({ condition, ready, failed }: HealthCheck, object: JsonObject): HealthVerdict {
  const verdicts = [
    failed === undefined ? undefined : judgeFailed(failed, object),
    ready === undefined ? undefined : judgeReady(ready, object),
    condition === undefined ? undefined : needs(object, condition),
  ];
  return worstOf(verdicts) ?? HEALTHY;
}
