import { ACCOUNT } from "../../infra/local/aws/account.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { progress, putOnHub, putSource, shop, textOf, untilReady, WORKLOAD } from "./measure.ts";
import { type Activity, priceMonth, REAL_SPOKES } from "./month.ts";
import { managedFieldsIn, simulateSpokes } from "./simulated-spokes.ts";

const SPOKES = Number(process.env.BENCH_SPOKES ?? 1000);
const BUNDLES = Array.from({ length: 20 }, (_, index) => `shop-${index}`);
const WAVES = ["canary", "early", "rest"];

const labelsOf = (number: number) => ({
  ring: WAVES[Number(number > SPOKES / 100) + Number(number > SPOKES / 10)],
  ...(number === 1 && { first: "yes" }),
});

const specOf = (name: string, spokeSelector: object) => ({
  sources: [{ configMap: { name } }],
  spokeSelector,
  defaultNamespace: name,
  createNamespace: true,
  health: {},
});

/** Delivers the shop once to the one real spoke, which then leaves. */
async function realManagedFields(fleet: Fleet): Promise<Record<string, object[]>> {
  await putSource(fleet, "real", textOf(shop(0)));
  await putOnHub(fleet, "Bundle", "real", specOf("real", {}));
  await untilReady(fleet, "real", 1);
  const managedFields = await managedFieldsIn(fleet.spokes[0]);
  await fleet.hub.kubectl(["delete", "-n", "hashgate", "bundle/real", "spoke/spoke-1"]);
  await fleet.idle();
  await fleet.spokes[0].stop();
  return managedFields;
}

/** The first spoke is delivered to, and what it holds is copied to the others. */
async function fill(fleet: Fleet, spokes: Awaited<ReturnType<typeof simulateSpokes>>): Promise<void> {
  await spokes.growTo(SPOKES);
  // Only this first contact asks EKS for each address, which at its usual rate would take minutes.
  fleet.runner.eks.callsPerSecond = SPOKES;
  await fleet.tick("audit");
  for (const name of BUNDLES) {
    await putSource(fleet, name, textOf(shop(0)));
    await putOnHub(fleet, "Bundle", name, specOf(name, { matchLabels: { first: "yes" } }));
    await untilReady(fleet, name, 1);
  }
  await spokes.copyDeliveries();
  const rollout = { waves: WAVES.map((name) => ({ name, spokeSelector: { matchLabels: { ring: name } } })) };
  for (const name of BUNDLES) await putOnHub(fleet, "Bundle", name, { ...specOf(name, {}), rollout });
  for (const name of BUNDLES) await untilReady(fleet, name, SPOKES);
  progress("the Bundles are delivered");
}

function activities(fleet: Fleet, spokes: Awaited<ReturnType<typeof simulateSpokes>>): Activity[] {
  const [name] = BUNDLES;
  const text = (version: number) => textOf(shop(version));
  async function change() {
    const before = await spokes.totals();
    await putSource(fleet, name, text(1));
    await untilReady(fleet, name, SPOKES);
    const writes = (await spokes.totals()).writes - before.writes;
    if (writes !== SPOKES) throw new Error(`${writes} writes to ${SPOKES} spokes`);
  }
  return [
    { item: "10 fleet-wide changes a day", perDay: 10, act: change },
    {
      item: "100,000 edits a day that the forwarder drops",
      perDay: 100_000,
      act: () => putSource(fleet, name, text(1), { edit: "1" }),
    },
    {
      item: "More, if all those edits were reformattings",
      perDay: 100_000,
      act: () => putSource(fleet, name, `# A comment\n${text(1)}`),
      isAside: true,
    },
  ];
}

export async function cost(): Promise<void> {
  const namespaces = { hashgate: { clusterArns: [`arn:aws:eks:*:${ACCOUNT}:cluster/sim-*`] } };
  // One batch at a time: on AWS each has a processor of its own, and here they would slow each other down.
  const stack = { batchConcurrency: 1, namespaces };
  const fleet = await startFleet({ spokes: 1, isLive: true, stack, onProgress: progress });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => fleet.stop());
  const realism = { ...REAL_SPOKES, managedFields: await realManagedFields(fleet) };
  const spokes = await simulateSpokes(fleet, { isEks: true, labelsOf, ...realism });
  cleanup.defer(() => spokes.stop());
  await fill(fleet, spokes);
  const title = `A month of ${SPOKES} simulated spokes and ${BUNDLES.length} Bundles of ${WORKLOAD}`;
  await priceMonth(fleet, title, activities(fleet, spokes));
}
