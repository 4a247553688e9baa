import { type Command, Option } from "commander";
import {
  examples,
  filesOption,
  joined,
  lazily,
  objectName,
  onFleet,
  outputOption,
  timeoutOption,
  wholeNumber,
} from "../input/flags.ts";

const PROPOSAL_OPTIONS = ["filename", "bundle", "selector", "all", "sourceRef"];

function withProposal(command: Command): Command {
  const files = filesOption().makeOptionMandatory(false);
  files.description = "manifests, a chart, an overlay, or - for stdin; repeatable";
  return command
    .addOption(files)
    .option("--bundle <file>", "the rest of the Bundle; without it, an existing Bundle keeps its settings")
    .option("-l, --selector <labels>", "the spokes that get it, such as env=prod; if repeated, all must match", joined)
    .addOption(new Option("--all", "every spoke gets it").conflicts("selector"))
    .option("--source-ref <text>", "where the files come from, such as a commit, for the history");
}

export function addDelivering(program: Command): void {
  program.commandsGroup("Deliver:");

  const push = withProposal(program.command("push"))
    .argument("<name>", "the Bundle", objectName)
    .description("store files as a Bundle's sources")
    .option("--wait", "follow the rollout of what was pushed")
    .addOption(timeoutOption())
    .addHelpText(
      "after",
      examples(
        "push shop -f manifests/ --selector env=prod --wait",
        "push shop -f manifests/ --bundle shop.yaml --source-ref $COMMIT",
        "push shop -f ./chart --bundle shop.yaml",
        "push podinfo --bundle podinfo.yaml",
      ),
    );
  onFleet(push).action(lazily(() => import("../commands/push.ts")));

  const diff = withProposal(program.command("diff"))
    .description("show what a merge, a push or a revision changes, fleet-wide")
    .argument("[name]", "the Bundle; with --ref or --checkout, default: all", objectName)
    .addOption(
      new Option("--ref <ref>", "what merging this branch, tag or commit would change").conflicts([
        ...PROPOSAL_OPTIONS,
        "from",
        "to",
      ]),
    )
    .addOption(
      new Option("--checkout <folder>", "the same for a working tree").conflicts([
        ...PROPOSAL_OPTIONS,
        "from",
        "to",
        "ref",
      ]),
    )
    .option("--repository <url>", "the repository of --ref or --checkout, if Bundles read several")
    .option("--base <branch>", "the branch that it is merged into, if Bundles follow several")
    .addOption(
      new Option("--from <revision>", "compare two revisions, in place of files")
        .argParser(wholeNumber)
        .conflicts(PROPOSAL_OPTIONS),
    )
    .option("--to <revision>", "default: the newest", wholeNumber)
    .option("--server", "send each changed object to its spokes as a dry run; exit 3 if any would refuse")
    .addOption(outputOption("markdown"))
    .addHelpText(
      "after",
      examples(
        "diff --ref upgrade-karpenter -o markdown",
        "diff --checkout .",
        "diff shop -f manifests/",
        "diff shop -f manifests/ --bundle shop.yaml -o markdown",
        "diff shop -f manifests/ --server",
        "diff shop --from 11 --to 12",
      ),
    );
  onFleet(diff).action(lazily(() => import("../commands/diff.ts")));

  program
    .command("hash")
    .description("hash manifests by their meaning, offline")
    .addOption(filesOption())
    .option("--default-namespace <name>", "for objects that name none", objectName, "default")
    .addOption(outputOption())
    .addHelpText("after", examples("hash -f manifests/", "kustomize build . | hashgate hash -f - -o json"))
    .action(lazily(() => import("../commands/hash.ts")));
}
