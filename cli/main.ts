import { Command, CommanderError } from "commander";
import packageJson from "../package.json" with { type: "json" };
import { examples, withWhereFlagsLast } from "./input/flags.ts";
import { fail, inert } from "./output/terminal.ts";
import { addCompletion } from "./program/completion.ts";
import { addDelivering } from "./program/delivering.ts";
import { addObserving } from "./program/observing.ts";
import { addSetUp } from "./program/set-up.ts";
import { addSteering } from "./program/steering.ts";

const COULD_NOT_RUN = 2;

function buildProgram(): Command {
  const program = new Command("hashgate")
    .description("Deliver Kubernetes manifests to a fleet, touching a cluster only when its desired state has changed.")
    .version(packageJson.version)
    .exitOverride()
    .showHelpAfterError("Add --help to see the options.")
    .configureOutput({ outputError: (text, write) => write(inert(text)) })
    .addHelpText("after", examples("demo", "push shop -f manifests/ --selector env=prod --wait", "status"))
    .addHelpText("after", "\nExit codes: 0 fine; 1 differs, drifted or not ready; 2 could not run.");
  for (const add of [addDelivering, addObserving, addSteering, addSetUp, addCompletion]) add(program);
  return program;
}

// A reader such as `head` may close the pipe early, which is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") fail(`Cannot write the output: ${error.message}`);
  process.exit(error.code === "EPIPE" ? process.exitCode : COULD_NOT_RUN);
});

try {
  await buildProgram().parseAsync(withWhereFlagsLast(process.argv.slice(2)), { from: "user" });
} catch (error) {
  const isUsage = error instanceof CommanderError;
  if (!isUsage) fail(error instanceof Error ? error.message || error.name : String(error));
  process.exitCode = isUsage && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
}
