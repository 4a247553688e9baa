import { describe, expect, it } from "vitest";
import { auditMark, readAuditLog } from "../../infra/local/audit-log.ts";
import { Dice } from "../simulation/dice.ts";
import { eventually } from "../support/eventually.ts";
import { folderOf, packaged, run, serveCharts } from "../support/hosts.ts";
import { chartWith, FEATURES, type Feature } from "../support/small-charts.ts";
import { namespace, secret, useStage } from "../support/stage.ts";

// One spoke gets a chart from hashgate, and its twin gets it from real Helm.

const stage = useStage({
  isLive: true,
  keepsBundles: true,
  spokes: [{ name: "ours", labels: { by: "hashgate" } }, { name: "twin" }],
});

const SEEDS = Number(process.env.TWIN_SEEDS ?? 3);
const ALL = Object.keys(FEATURES) as Feature[];

/** The first has every feature. */
function featuresFor(seed: number): Feature[] {
  const dice = new Dice(seed);
  return ALL.filter(() => seed === 1 || dice.chance(0.5));
}

/** Watches one namespace of one cluster from step to step. */
function observerOf(spoke: string, name: string) {
  const { auditLogPath } = stage.fleet.cluster(spoke);
  const valuesSeen = new Map<string, string[]>();
  let mark = auditMark(auditLogPath);
  return async (isGenerated: (object: string) => boolean) => {
    const { items } = JSON.parse(
      await stage.spoke(spoke).kubectl(["get", "-n", name, "configmaps,secrets,jobs", "-o", "json"]),
    );
    const objects = items
      .filter(({ metadata }) => !/^(sh\.helm|kube-root)/.test(metadata.name) && !metadata.annotations?.["helm.sh/hook"])
      .map(({ metadata, data }) => {
        // A generated value is known by the step that first had it.
        const seen = [...(valuesSeen.get(metadata.name) ?? []), data?.v];
        valuesSeen.set(metadata.name, seen);
        return `${metadata.name}: ${isGenerated(metadata.name) ? `as in step ${seen.indexOf(data.v)}` : data?.v}`;
      });
    const requests = await readAuditLog(auditLogPath, mark);
    mark = auditMark(auditLogPath);
    const created = requests.filter(
      ({ objectRef, responseStatus }) =>
        objectRef?.resource === "jobs" && objectRef.namespace === name && responseStatus?.code === 201,
    );
    return { objects: objects.sort(), jobs: created.map(({ objectRef }) => objectRef.name) };
  };
}

describe.concurrent("a chart does what it does under Helm", () => {
  it.for(Array.from({ length: SEEDS }, (_, index) => index + 1))(
    "seed %i",
    { timeout: 300_000 },
    async (seed, { onTestFinished }) => {
      const name = `seed-${seed}`;
      const files = chartWith(featuresFor(seed));
      const [repository, folder] = [await serveCharts(), folderOf(files)];
      onTestFinished(() => repository.close());
      await repository.publish(await packaged(files));
      for (const spoke of ["ours", "twin"]) {
        await stage.spoke(spoke).create("namespaces", namespace(name));
        await stage.spoke(spoke).create(`${name}:secrets`, secret("given", { v: "from the cluster" }));
      }
      const [ours, twin] = [observerOf("ours", name), observerOf("twin", name)];
      const helm = (...args: string[]) =>
        run("helm", [...args, "-n", name, "--kubeconfig", stage.fleet.cluster("twin").kubeconfigPath]);

      async function step(title: string, byUs: () => Promise<unknown>, byHelm: string[]) {
        await Promise.all([byUs(), helm(...byHelm)]);
        const isGenerated = (object: string) => ["kept", "renewed", "salted", "checksum"].includes(object);
        expect(await ours(isGenerated), title).toEqual(await twin(isGenerated));
      }
      const release = (values: Record<string, string>) => {
        const spec = {
          sources: [{ chart: { url: repository.url, name: "app" } }],
          spokeSelector: { matchLabels: { by: "hashgate" } },
          ...{ defaultNamespace: name, deletionPolicy: "Delete", helm: { values } },
        };
        const flags = Object.entries(values).map(([key, value]) => `--set-string=${key}=${value}`);
        return step(JSON.stringify(values), () => stage.deliver(name, [], spec), [
          "upgrade",
          "--install",
          name,
          folder,
          ...flags,
        ]);
      };

      await release({ tag: "1" });
      await release({ tag: "2" });
      const rollBack = async () => {
        expect(await stage.fleet.cli(["rollback", name])).toMatchObject({ code: 0 });
        await stage.until(name, "RolledBack");
      };
      await step("a rollback", rollBack, ["rollback", name]);
      await release({ tag: "3", password: "chosen" });
      const remove = async () => {
        await stage.hub.remove(`bundles/${name}`);
        await eventually(async () => expect(await stage.hub.get(`bundles/${name}`)).toBeUndefined());
      };
      await step("a removal", remove, ["uninstall", name]);
    },
  );
});
