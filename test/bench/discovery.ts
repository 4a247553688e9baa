import { startFleet } from "../support/fleet.ts";
import { applyTo, progress, table } from "./measure.ts";
import { functionsPrice } from "./prices.ts";

const ACCOUNTS = 20;
const CLUSTERS = 1000;
const SWEEPS_A_MONTH = 730 * 12;

/** A poll of EKS that finds nothing new, against a sweep over the same Spokes without their set. */
export async function discovery(): Promise<void> {
  const accounts = Array.from({ length: ACCOUNTS }, (_, index) => String(100_000_000_000 + index));
  const roleArns = accounts.map((account) => `arn:aws:iam::${account}:role/hashgate`);
  const grant = { roleArns: ["arn:aws:iam::*:role/hashgate"], clusterArns: ["arn:aws:eks:*:*:cluster/*"] };
  const fleet = await startFleet({ spokes: 0, stack: { namespaces: { hashgate: grant } } });
  try {
    const { eks, roles, template } = fleet.runner;
    for (const arn of roleArns)
      roles.set(arn, { statements: [{ Effect: "Allow", Action: ["eks:*"], Resource: ["*"] }] });
    for (let index = 0; index < CLUSTERS; index++)
      eks.clusters.set(`cluster-${index}`, {
        account: accounts[index % ACCOUNTS],
        endpoint: "https://127.0.0.1:1",
        ca: "",
        tags: { env: "prod" },
      });
    progress(`finding ${CLUSTERS} clusters`);
    const path = "/apis/hashgate.dev/v1alpha1/namespaces/hashgate/spokesets/fleet";
    const spec = { eks: { regions: ["eu-west-1"], roleArns, labelsFromTags: ["env"] } };
    await applyTo(fleet.hub.api, path, {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "SpokeSet",
      metadata: { name: "fleet" },
      spec,
    });

    async function sweep() {
      await fleet.idle({ timeoutMs: 600_000 });
      await fleet.tick("sweep");
      await fleet.idle({ timeoutMs: 600_000 });
      const since = fleet.mark();
      await fleet.tick("sweep");
      const [{ durationMs, functionName }] = since.invocations("sweep");
      const { Timeout } = template.find("AWS::Lambda::Function", functionName).properties;
      const calls = since.calls().map(({ operation }) => operation);
      return [
        (await fleet.store.spokes("hashgate")).length,
        calls.filter((operation) => operation.startsWith("eks:")).length,
        (await since.writes("hub")).length + calls.filter((operation) => /Put|Delete/.test(operation)).length,
        `${Math.round(durationMs / (10 * Timeout))}%`,
        `$${(functionsPrice(fleet, since.invocations()) * SWEEPS_A_MONTH).toFixed(2)}`,
      ];
    }
    const withSet = await sweep();
    await fleet.hub.api.request({ method: "DELETE", path });
    table(`A sweep with ${CLUSTERS} EKS clusters in ${ACCOUNTS} accounts`, [
      ["", "Spokes", "Calls to EKS", "Writes", "Of its time limit", "Function time, a month"],
      ["With a SpokeSet", ...withSet],
      ["Without", ...(await sweep())],
    ]);
  } finally {
    await fleet.stop();
  }
}
