import { type Command, Option } from "commander";
import {
  deploymentOption,
  examples,
  filesOption,
  lazily,
  objectName,
  onFleet,
  outputOption,
  repeatable,
  timeoutOption,
  wholeNumber,
  wholeNumberOrZero,
} from "../input/flags.ts";
import { withConsoleFlags } from "./console-flags.ts";
import { withSpokeChoice } from "./spoke-choice.ts";

async function withCdk<T>(load: () => Promise<T>): Promise<T> {
  (await import("../../infra/local/provide-cdk.ts")).provideCdk();
  return load();
}

function addSpoke(program: Command): void {
  const spoke = program.command("spoke").description("register, list and remove clusters");
  const forEks = (flags: string, description: string): Option =>
    new Option(flags, description).conflicts(["kubeconfig", "secret"]);

  const add = spoke
    .command("add")
    .description("register a cluster, or replace its access, labels and values, and check it")
    .argument("<name>", "the Spoke", objectName)
    .addOption(forEks("--eks <cluster>", "an EKS cluster, signed in to with IAM"))
    .addOption(forEks("--region <region>", "its region (default: AWS_REGION)"))
    .addOption(forEks("--role-arn <arn>", "a role to assume first"))
    .addOption(forEks("--external-id <id>", "the external id that the role asks for"))
    .option("--kubeconfig <file>", "any other cluster: one context of the file is stored in a Secret")
    .addOption(
      new Option("--spoke-context <name>", "that context (default: the file's current one)").conflicts([
        "eks",
        "secret",
      ]),
    )
    .addOption(new Option("--secret <name>", "or a Secret that already contains a kubeconfig").conflicts("kubeconfig"))
    .addOption(
      new Option("--agent", "or an agent that dials out; its manifests are printed").conflicts([
        "eks",
        "region",
        "roleArn",
        "externalId",
        "kubeconfig",
        "spokeContext",
        "secret",
      ]),
    )
    .option("--new-key", "revoke the agent's key, and print one for a new enrolment")
    .option("--image <image>", "the Node.js image that runs the agent")
    .option("-l, --label <key=value>", "a label; repeatable", repeatable)
    .option("--value <key=value>", "a string for placeholders; repeatable", repeatable)
    .option("--value-json <key=json>", "a number, boolean, list or map, such as replicas=3; repeatable", repeatable)
    .option("--no-check", "do not ask the functions to try it, which takes AWS access")
    .addHelpText(
      "after",
      examples(
        "spoke add eu-1 --eks eu-1 --region eu-west-1 --label env=prod",
        "spoke add lab --kubeconfig lab.yaml",
        "spoke add edge-1 --agent | kubectl --context edge-1 apply -f -",
      ),
    );
  onFleet(add).action(lazily(() => import("../commands/spoke-add.ts")));

  const list = withSpokeChoice(spoke.command("list"))
    .description("list the Spokes, and whether they could be reached")
    .addOption(outputOption())
    .addHelpText("after", examples("spoke list", "spoke list -l env=prod"));
  onFleet(list).action(lazily(() => import("../commands/spoke-list.ts")));

  const rotateKey = spoke
    .command("rotate-key")
    .description("give a Spoke's agent a new key, and wait until it uses it")
    .argument("<name>", "the Spoke", objectName)
    .addOption(timeoutOption())
    .addHelpText("after", examples("spoke rotate-key edge-1"));
  onFleet(rotateKey).action(lazily(() => import("../commands/spoke-rotate-key.ts")));

  const remove = spoke
    .command("remove")
    .description("forget a cluster and the credentials that add stored; its objects stay")
    .argument("<name>", "the Spoke", objectName)
    .addHelpText("after", examples("spoke remove eu-1"));
  onFleet(remove).action(lazily(() => import("../commands/spoke-remove.ts")));
}

export function addSetUp(program: Command): void {
  program.commandsGroup("Set up:");

  const demo = program
    .command("demo")
    .description("run a short demo on a local fleet, then exit")
    .option("--ui", "instead, open the console on a busy local fleet until Ctrl-C");
  withConsoleFlags(demo)
    .addHelpText("after", examples("demo", "demo --ui"))
    .action(lazily(() => withCdk(() => import("../commands/demo.ts"))));

  program
    .command("local")
    .description("run a hub, spokes and the stack on loopback until Ctrl-C")
    .requiredOption("--dir <folder>", "where to write kubeconfig, env and the audit logs")
    .option("--spokes <count>", "how many spokes to start", wholeNumberOrZero, 3)
    .option("--spare <count>", "start so many more clusters, which are no Spokes until you add them", wholeNumber)
    .option("--git <folder>", "serve what is committed in this repository, at $GIT_URL")
    .option("--agents <count>", "reach the last so many spokes only through agents", wholeNumber)
    .option("--live", "run controllers on the spokes, so that workloads roll out", true)
    .option("--no-live", "run none; a Bundle with workloads then needs health: {enabled: false}")
    .option("-n, --namespace <name>", "serve one more hub namespace, for a team; repeatable", repeatable)
    .option("--allow <prefix>", "let Bundles fetch from addresses that begin so; repeatable", repeatable)
    .addHelpText(
      "after",
      examples(
        "local --dir /tmp/fleet --spokes 2",
        "local --dir /tmp/fleet --git ~/ops",
        "local --dir /tmp/fleet --allow https://github.com/acme",
        "local --dir /tmp/fleet --no-live",
      ),
    )
    .action(lazily(() => withCdk(() => import("../commands/local.ts"))));

  program
    .command("install")
    .description("print the manifests that the hub needs")
    .option("-n, --namespace <name>", "a namespace to serve; repeatable (default: hashgate)", repeatable)
    .option("--team <namespace>", "one more to serve, with hub roles for its people; repeatable", repeatable)
    .option("--discover <namespace>", "let SpokeSets read the Secrets and Clusters there; repeatable", repeatable)
    .addOption(deploymentOption())
    .option("--region <region>", "the deployment's region (default: the AWS SDK's)")
    .option("--role-arn <arn>", "the forwarder's IAM role, for IRSA")
    .option("--image <image>", "the Node.js image that runs the forwarder")
    .addHelpText("after", examples("install --region eu-west-1 | kubectl apply --server-side -f -"))
    .action(async ({ namespace = [], team, discover, deployment, region, roleArn, image }) => {
      const { run } = await import("../commands/install.ts");
      process.exitCode = await run({ namespace, team, discover, deployment, region, roleArn, image });
    });

  program
    .command("import")
    .description("turn Argo CD's and Flux's objects into Bundles, offline")
    .addOption(filesOption())
    .option("--dir <folder>", "write a file for each Bundle there, and not to stdout")
    .addHelpText(
      "after",
      examples("import -f applicationsets/ -f cluster-secrets.yaml --dir bundles", "import -f flux.yaml"),
    )
    .action(lazily(() => import("../commands/import.ts")));

  const doctor = program
    .command("doctor")
    .description("check every link, from here and from inside Lambda")
    .option("--spoke <name>", "only the hub and this spoke", objectName)
    .addOption(outputOption())
    .addHelpText("after", examples("doctor", "doctor --spoke eu-1"));
  onFleet(doctor).action(lazily(() => import("../commands/doctor.ts")));

  addSpoke(program);
}
