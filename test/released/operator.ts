import { setTimeout as sleep } from "node:timers/promises";
import { inRings, jobEnd, object } from "./manifests.ts";
import { STDIN } from "./scenario.ts";

export async function waitFor(what: string, isDone: () => Promise<boolean>) {
  for (let attempt = 0; attempt < 200; attempt++) {
    if (await isDone().catch(() => false)) return;
    await sleep(300);
  }
  throw new Error(`Never: ${what}`);
}

/** Works a release's fleet through kubectl and the command line, which are the same in every release. */
export function operatorOf(fleet) {
  const onHub = (...args) => fleet.hub.kubectl(["-n", "hashgate", ...args]);
  const on = (spoke, ...args) => fleet.cluster(spoke).kubectl(args);

  async function cli(line: string) {
    const result = await fleet.cli(line.split(" "), { stdin: STDIN });
    if (result.code === 2) throw new Error(`${line}: ${result.stderr}`);
    return result;
  }

  const until = (name, reason) =>
    waitFor(`${name} is ${reason}`, async () => {
      const { metadata, status } = JSON.parse(await onHub("get", "bundle", name, "-o", "json"));
      return status.observedGeneration === metadata.generation && status.conditions[0].reason === reason;
    });

  async function put(name, objects, spec = {}, reason = "UpToDate") {
    const sources = [{ inline: objects.map((each) => JSON.stringify(each)).join("\n---\n") }];
    const whole = { sources, spokeSelector: inRings("canary", "prod"), ...spec };
    await fleet.apply(object("hashgate.dev/v1alpha1", "Bundle", name, { spec: whole }));
    if (reason) await until(name, reason);
  }

  async function report(spoke, name, image, isHealthy) {
    const read = async () => JSON.parse(await on(spoke, "get", "deployment", name, "-o", "json"));
    await waitFor(`${name} has ${image}`, async () => (await read()).spec.template.spec.containers[0].image === image);
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    const conditions = isHealthy
      ? [{ type: "Available", status: "True" }]
      : [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
    const status = { observedGeneration: (await read()).metadata.generation, ...counts, conditions };
    await on(
      spoke,
      "patch",
      "deployment",
      name,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status }),
    );
  }

  async function endJob(spoke, name, isComplete) {
    await on(
      spoke,
      "patch",
      "job",
      name,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify(jobEnd(isComplete)),
    );
  }

  /** Waits until every edit so far has been acted on, and nothing is under way but timers. */
  const settle = () => fleet.idle({ allowWaiting: true });

  return { fleet, onHub, on, cli, until, settle, put, report, endJob };
}
