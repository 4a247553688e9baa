import { type Command, InvalidArgumentError, Option } from "commander";
import { RECORD_KINDS, type RecordKind } from "../../shared/api/record.ts";
import { DAY_MS } from "../../shared/api/units.ts";

// These repeat a few rules of shared/api, since loading its schemas would slow down every `--help`.

export function examples(...lines: string[]): string {
  const commands = lines.map((line) => (line.includes("| hashgate ") ? line : `hashgate ${line}`));
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join("\n")}`;
}

export function objectName(text: string): string {
  if (text.length <= 253 && /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("A name has lower-case letters, digits, '-' and '.'.");
}

/** A Bundle's name, or a set's after its kind, as in bundleset/platform. */
export function bundleOrSet(text: string): string {
  objectName(text.replace(/^(bundle|spoke)set\//, ""));
  return text;
}

export function commitPrefix(text: string): string {
  if (/^[0-9a-f]{7,40}$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError("Give a commit's id, or at least its first seven digits.");
}

export function wholeNumber(text: string): number {
  if (/^[1-9][0-9]{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

export function wholeNumberOrZero(text: string): number {
  if (/^(0|[1-9][0-9]{0,8})$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

function durationMs(text: string): number {
  const [match, hours = 0, minutes = 0, seconds = 0] =
    /^(?:(\d{1,3})h)?(?:(\d{1,4})m)?(?:(\d{1,5})s?)?$/.exec(text) ?? [];
  if (!match) throw new InvalidArgumentError("Give a duration such as 90s, 10m or 1h30m.");
  return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

/** A time in RFC 3339, or a duration from now. A time without its zone could mean two things, and is refused. */
export function timeMs(text: string, direction: 1 | -1 = 1): number {
  const [, days = 0, rest = ""] = /^(?:(\d{1,4})d)?((?:\d+[hms])*)$/.exec(text) ?? [];
  if (days || rest) return Date.now() + direction * (Number(days) * DAY_MS + (rest ? durationMs(rest) : 0));
  const [, date] = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  const ms = Date.parse(text);
  // A freeze that ends "on the 4th" could end in any zone's night, so only a time in the past may be a bare date.
  const isExact = date !== text || direction === -1;
  if (date && isExact && !Number.isNaN(ms) && new Date(date).toISOString().startsWith(date)) return ms;
  throw new InvalidArgumentError(
    "Give a time with its zone, such as 2027-01-04T08:00:00+01:00, or a duration such as 36h or 9d.",
  );
}

/** A duration counts back from now, and a date begins at midnight in UTC. */
export const pastTimeMs = (text: string): number => Math.max(timeMs(text, -1), 0);

export function recordKinds(text: string): RecordKind[] {
  return text.split(",").map((word) => {
    const kind = RECORD_KINDS.find((each) => each.toLowerCase() === word.trim().toLowerCase());
    if (!kind) throw new InvalidArgumentError(`Give some of ${RECORD_KINDS.join(", ")}, with commas between them.`);
    return kind;
  });
}

export function shortText(text: string): string {
  if (text.length <= 200) return text;
  throw new InvalidArgumentError("Give at most 200 characters.");
}

/** For a selector that is given more than once. */
export const joined = (text: string, earlier?: string): string => (earlier === undefined ? text : `${earlier},${text}`);

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function filesOption(): Option {
  return new Option("-f, --filename <path>", "a file, a folder (read at every depth) or - for stdin; repeatable")
    .argParser(repeatable)
    .makeOptionMandatory();
}

export function outputOption(...others: string[]): Option {
  return new Option("-o, --output <format>", "how to print").choices(["text", "json", ...others]).default("text");
}

export function timeoutOption(): Option {
  return new Option("--timeout <duration>", "how long to wait").argParser(durationMs).default(durationMs("10m"), "10m");
}

export function deploymentOption(): Option {
  return new Option("--deployment <name>", "the deployment in AWS").env("HASHGATE_DEPLOYMENT").default("hashgate");
}

/** Adds the flags that choose the hub, namespace and deployment. They may also come before the command. */
export function onFleet(command: Command): Command {
  return command
    .optionsGroup("Where:")
    .option("-n, --namespace <name>", "the hub's namespace (default: the context's, else hashgate)", objectName)
    .option("--context <name>", "the hub's context in the kubeconfig")
    .addOption(deploymentOption());
}

/** Commands are loaded only when run, so that `--help` and `hash` start without the AWS SDK or the CDK. */
export function lazily<Args extends unknown[]>(
  load: () => Promise<{ run(...args: Args): Promise<number> }>,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    process.exitCode = await (await load()).run(...args);
  };
}

/** Moves `-n x` and similar flags after the command. kubectl accepts them before it, so people type them there. */
export function withWhereFlagsLast(args: string[]): string[] {
  const [first = ""] = args;
  const [flag, equals] = /^(?:-n|--namespace|--context|--deployment)(?:$|(=))/.exec(first) ?? [];
  if (!flag) return args;
  const length = equals ? 1 : 2;
  return [...withWhereFlagsLast(args.slice(length)), ...args.slice(0, length)];
}
