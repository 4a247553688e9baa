import { type Command, Option } from "commander";
import { joined, objectName } from "../input/flags.ts";

export function withSpokeChoice(command: Command): Command {
  return command
    .addOption(
      new Option(
        "-l, --selector <labels>",
        "only these spokes, such as env=prod; if repeated, all must match",
      ).argParser(joined),
    )
    .option("--spoke <name>", "only this spoke", objectName);
}
