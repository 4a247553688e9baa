import { type Command, Option } from "commander";
import {
  bundleOrSet,
  examples,
  filesOption,
  lazily,
  objectName,
  onFleet,
  outputOption,
  pastTimeMs,
  recordKinds,
  timeoutOption,
  wholeNumber,
} from "../input/flags.ts";
import { withConsoleFlags } from "./console-flags.ts";
import { withSpokeChoice } from "./spoke-choice.ts";

export function addObserving(program: Command): void {
  program.commandsGroup("Look:");

  const ui = withConsoleFlags(program.command("ui"))
    .description("open the console in a browser, until Ctrl-C")
    .addHelpText("after", examples("ui", "ui -n team-a --port 8080 --no-open"));
  onFleet(ui).action(lazily(() => import("../commands/ui.ts")));

  const status = withSpokeChoice(program.command("status"))
    .description("show the state of Bundles, failures first")
    .argument("[name]", "one Bundle, spoke by spoke; or bundleset/NAME or spokeset/NAME", bundleOrSet)
    .addOption(
      new Option("--wait", "first wait until it is ready, or can go no further").conflicts(["selector", "spoke"]),
    )
    .addOption(new Option("-w, --watch", "keep showing it until Ctrl-C").conflicts("wait"))
    .addOption(timeoutOption())
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples(
        "status",
        "status -l env=prod",
        "status shop --watch",
        "status shop --wait --timeout 30m",
        "status bundleset/platform --wait",
      ),
    );
  onFleet(status).action(lazily(() => import("../commands/status.ts")));

  const images = withSpokeChoice(program.command("images"))
    .description("list which image has been delivered where")
    .argument("[name]", "only this Bundle", objectName)
    .addOption(outputOption())
    .addHelpText("after", examples("images", "images shop -l env=prod", "images --spoke eu-1 -o json"));
  onFleet(images).action(lazily(() => import("../commands/images.ts")));

  const why = program
    .command("why")
    .description("explain why something was delivered, or was not")
    .argument("<name>", "the Bundle", objectName)
    .option("--spoke <name>", "for one spoke", objectName)
    .addOption(outputOption())
    .addHelpText("after", examples("why shop", "why shop --spoke eu-1"));
  onFleet(why).action(lazily(() => import("../commands/why.ts")));

  const history = withSpokeChoice(program.command("history"))
    .description("list who did what, or one Bundle's revisions")
    .argument("[name]", "a Bundle; without it, the namespace's record", objectName)
    .option("--since <time>", "a date, a time or such as 30d (default: 7d)", pastTimeMs)
    .option("--until <time>", "the same (default: now)", pastTimeMs)
    .option("--bundle <name>", "only this Bundle, which may be deleted", objectName)
    .option("--kind <kinds>", "only these, such as approval,pause", recordKinds)
    .addOption(outputOption())
    .addHelpText("after", examples("history shop", "history -l env=prod --since 30d --kind approval,pause"));
  onFleet(history).action(lazily(() => import("../commands/history.ts")));

  const render = program
    .command("render")
    .description("print one spoke's rendered manifests")
    .argument("<name>", "the Bundle", objectName)
    .requiredOption("--spoke <name>", "the spoke", objectName)
    .option("--revision <number>", "another revision than the one released to it", wholeNumber)
    .addOption(outputOption("yaml"))
    .addHelpText("after", examples("render shop --spoke eu-1"));
  onFleet(render).action(lazily(() => import("../commands/render.ts")));

  const audit = program
    .command("audit")
    .description("look for drift and degraded spokes now, and wait for the answer")
    .argument("[name]", "only this Bundle", objectName)
    .addOption(timeoutOption())
    .addOption(outputOption())
    .addHelpText("after", examples("audit", "audit shop -o json"));
  onFleet(audit).action(lazily(() => import("../commands/audit.ts")));

  program
    .command("health")
    .description("check the health of saved objects, offline")
    .addOption(filesOption())
    .option("--bundle <file>", "a Bundle whose health.checks to use")
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples("health -f saved.yaml --bundle bundle.yaml", "kubectl get certificates -o yaml | hashgate health -f -"),
    )
    .action(lazily(() => import("../commands/health.ts")));
}
