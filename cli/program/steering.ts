import { type Command, Option } from "commander";
import {
  bundleOrSet,
  commitPrefix,
  examples,
  joined,
  lazily,
  objectName,
  onFleet,
  outputOption,
  shortText,
  timeMs,
  timeoutOption,
  wholeNumber,
} from "../input/flags.ts";

const PAUSING = { pause: "hold deliveries; works with the hub down", resume: "lift a pause, or a rollback's pin" };

export function addSteering(program: Command): void {
  program.commandsGroup("Steer:");

  const approve = program
    .command("approve")
    .description("approve a waiting wave or deletion")
    .argument("[name]", "the Bundle, bundleset/NAME or spokeset/NAME", bundleOrSet)
    .option("--revision <number>", "only if this is still the newest", wholeNumber)
    .option("--wave <name>", "only if this is the wave that waits")
    .option("--dry-run", "only say what would follow on the spokes")
    .addOption(
      new Option("--commit <id>", "every Bundle that waits at --wave with this commit")
        .argParser(commitPrefix)
        .conflicts("revision"),
    )
    .addHelpText(
      "after",
      examples("approve shop --revision 12", "approve --commit 3f2a9c1 --wave prod", "approve bundleset/platform"),
    );
  onFleet(approve).action(lazily(() => import("../commands/approve.ts")));

  const promote = program
    .command("promote")
    .description("send a revision that passed earlier waves to a wave")
    .argument("<name>", "the Bundle", objectName)
    .requiredOption("--revision <number>", "the revision to send", wholeNumber)
    .option("--wave <name>", "the wave that gets it; needed if there are several")
    .addHelpText("after", examples("promote shop --revision 11 --wave prod"));
  onFleet(promote).action(lazily(() => import("../commands/promote.ts")));

  const rollback = program
    .command("rollback")
    .description("roll back the fleet, a wave or a spoke")
    .argument("<name>", "the Bundle", objectName)
    .option("--to <revision>", "default: the last that passed there", wholeNumber)
    .addOption(new Option("--wave <name>", "only this wave").conflicts(["spoke", "pin"]))
    .addOption(new Option("--spoke <name>", "only this spoke").argParser(objectName).conflicts("pin"))
    .option("--pin", "stay there, whatever is pushed, until resume")
    .option("--reason <text>", "kept in the record", shortText)
    .option("--dry-run", "only say what each wave would go from and to")
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples("rollback shop --dry-run", "rollback shop --wave prod", "rollback shop --to 9 --pin"),
    );
  onFleet(rollback).action(lazily(() => import("../commands/rollback.ts")));

  for (const [name, description] of Object.entries(PAUSING)) {
    const command = program
      .command(name)
      .description(description)
      .argument("[targets...]", "bundle/NAME, or one or more spoke/NAME")
      .option("-l, --selector <labels>", "the Spokes that have these labels now", joined)
      .option("--all", "the pause of the whole namespace");
    if (name === "pause") {
      command
        .option("--until <time>", "when it ends: RFC 3339, or a duration such as 36h", (text) => timeMs(text))
        .option("--reason <text>", "shown wherever the pause is", shortText);
    } else command.option("--dry-run", "only say what would follow on the spokes");
    const freeze = `${name} -l env=prod${name === "pause" ? " --until 9d --reason holidays" : ""}`;
    command.addHelpText("after", examples(`${name} bundle/shop`, `${name} spoke/eu-1`, freeze, `${name} --all`));
    onFleet(command).action(lazily(() => import("../commands/pause.ts")));
  }

  const backfill = program
    .command("backfill")
    .description("reconcile now, without waiting for an event")
    .argument("[name]", "only this Bundle", objectName)
    .option("--spoke <name>", "only this spoke", objectName)
    .option("--force", "send every object again; waves and pauses still apply")
    .option("--dry-run", "only say what is behind")
    .addOption(new Option("--wait", "follow the rollouts").conflicts("dryRun"))
    .addOption(timeoutOption())
    .addOption(outputOption())
    .addHelpText("after", examples("backfill --dry-run", "backfill shop --spoke eu-1 --force --wait"));
  onFleet(backfill).action(lazily(() => import("../commands/backfill.ts")));
}
