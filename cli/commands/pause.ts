import type { Command } from "commander";
import type { ControlRequest } from "../../shared/api/requests.ts";
import type { FleetOptions } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import { steer } from "../fleet/outlook.ts";
import { objectName } from "../input/flags.ts";
import { parseSelector } from "../input/selector.ts";
import { print } from "../output/terminal.ts";

type Pausable = Extract<ControlRequest, { action: "pause" }>["target"];

type PauseOptions = FleetOptions & {
  all?: boolean;
  selector?: string;
  until?: number;
  reason?: string;
  dryRun?: boolean;
};

function parseTarget(texts: string[], { all, selector }: PauseOptions): Pausable {
  const named = texts.map((text) => /^(bundle|spoke)s?\/(.+)$/.exec(text) ?? []);
  const [, kind, name] = named[0] ?? [];
  if ([texts[0], all, selector].filter((given) => given !== undefined).length === 1) {
    if (all) return { kind: "all" };
    if (selector !== undefined) return { kind: "spokes", selector: parseSelector(selector) };
    if (name && named.length === 1) return { kind: kind === "spoke" ? kind : "bundle", name: objectName(name) };
    if (named.every(([, each]) => each === "spoke"))
      return { kind: "named", names: named.map(([, , each = ""]) => objectName(each)) };
  }
  throw new Error("Give one of bundle/NAME, spoke/NAME, --selector and --all.");
}

/** Both `pause` and `resume`. */
export async function run(texts: string[], options: PauseOptions, command: Command): Promise<number> {
  const target = parseTarget(texts, options);
  if (command.name() === "resume") return steer(options, { action: "resume", target });
  print((await control(options, { action: "pause", target, untilMs: options.until, reason: options.reason })).message);
  return 0;
}
