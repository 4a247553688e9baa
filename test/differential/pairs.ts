import pMap from "p-map";
import pRetry from "p-retry";
import type { ApplyResult } from "../../shared/apply/attempt/request.ts";
import { applyDelivery } from "../../shared/apply/engine.ts";
import type { KubeApi } from "../../shared/kubernetes/api.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { collectionPath, objectPath } from "../../shared/kubernetes/discovery.ts";
import { Dice } from "../simulation/dice.ts";
import { renderOf } from "../support/bundle-content.ts";
import { judge } from "./judge.ts";
import { Choices, LAMPS, manifestOf } from "./manifests.ts";

const withoutNulls = (manifest: object) => JSON.parse(JSON.stringify(manifest, (_key, value) => value ?? undefined));

/** Runs the apply engine by itself, as a worker does for one spoke. */
export function push(
  cluster: Cluster,
  manifest: object,
  before?: Pick<ApplyResult, "inventory">,
  { isForced = false, saveProgress = async (_entries) => {} } = {},
): Promise<ApplyResult> {
  const { objects, hash } = renderOf(JSON.stringify(manifest));
  const policy = {
    adopt: "Never",
    prune: true,
    foreignAnnotations: "Honor",
    health: { timeout: "1m", checks: [] },
  } as const;
  return applyDelivery({
    cluster,
    bundle: { namespace: "hashgate", name: "pairs" },
    objects,
    hash,
    cause: "Change",
    inventory: before?.inventory ?? [],
    jobOutcomes: {},
    options: {
      ...policy,
      keptIds: [],
      hasRoles: true,
      prunesWhenHealthy: false,
      isForced,
      isRedelivery: false,
      mayHaveLateWrite: false,
    },
    claims: undefined,
    clock: { now: Date.now, sleep: async () => {}, deadlineMs: Number.POSITIVE_INFINITY },
    saveProgress,
  });
}

/** Requests of the test's own, which are repeated if a controller of the API server got in between. */
function handsOn(api: KubeApi, cluster: Cluster) {
  const addressOf = ({ apiVersion, kind, metadata }) =>
    cluster.discovery.locate({ apiVersion, kind, name: metadata.name });
  const read = async (manifest) =>
    (await api.request({ method: "GET", path: objectPath(await addressOf(manifest)) })).body;
  async function replace(manifest, make: (live) => object, query: object) {
    const request = { method: "PUT", path: objectPath(await addressOf(manifest)), query };
    for (;;) {
      const answer = await api.request({ ...request, body: make(await read(manifest)) });
      if (answer.status !== 409) return answer;
    }
  }
  return {
    read,
    replace,
    create: async (body, query = {}) =>
      api.request({ method: "POST", path: collectionPath(await addressOf(body)), body, query }),
    remove: async (manifest) =>
      api.request({
        method: "DELETE",
        path: objectPath(await addressOf(manifest)),
        body: { propagationPolicy: "Background" },
      }),
  };
}

export interface Outcome {
  number: number;
  kind: string;
  result: "Delivered" | "Immutable";
  isHandEdited: boolean;
  hasCleared: boolean;
  staleDefaults: string[];
  faults: string[];
}

async function runPair(api: KubeApi, cluster: Cluster, seed: number, number: number): Promise<Outcome> {
  const hands = handsOn(api, cluster);
  const dice = new Dice(seed + number);
  const choices = new Choices(dice);
  const [first, second, third] = [choices, new Choices(dice, choices), new Choices(dice, choices)].map((each) =>
    manifestOf(each, number),
  );
  const fresh = await hands.create(withoutNulls(second), { dryRun: "All" });
  const before = await push(cluster, first);
  const pushed = await hands.read(second);

  const byHand = ({ metadata }) => ({
    ...withoutNulls(third),
    metadata: { ...metadata, labels: { ...metadata.labels, hand: "1" } },
  });
  const isHandEdited =
    dice.chance(0.5) && (await hands.replace(third, byHand, { fieldManager: "by-hand" })).status === 200;
  const isVersionRemoved = first.kind === "Lamp" && dice.chance(0.25);
  const aged = (entry) =>
    entry.manager === "hashgate" ? { ...entry, apiVersion: entry.apiVersion.replace(/v1.*/, "v0") } : entry;
  if (isVersionRemoved) {
    await hands.replace(
      first,
      (live) => ({ ...live, metadata: { ...live.metadata, managedFields: live.metadata.managedFields?.map(aged) } }),
      {},
    );
  }
  const edited = await hands.read(second);

  const after = await push(cluster, second, before, { isForced: isHandEdited });
  const live = await hands.read(second);
  const isImmutable = after.errors[0]?.reason === "Immutable";
  const faults = [...before.errors, ...(isImmutable ? [] : after.errors)].map(
    ({ reason, message }) => `${reason}: ${message}`,
  );
  if (fresh.status !== 201) faults.push(`the second manifest is not valid: ${fresh.body.message}`);
  const manifests = { first: withoutNulls(first), second: withoutNulls(second) };
  const verdict =
    after.errors.length > 0
      ? { wrong: [], staleDefaults: [] }
      : judge({ ...manifests, fresh: fresh.body, pushed, edited, live });
  faults.push(...verdict.wrong);
  if (isImmutable) {
    const replaced = await hands.replace(second, ({ metadata }) => ({ ...manifests.second, metadata }), {
      dryRun: "All",
    });
    // Of a headless Service, a replace too keeps the address that it was not given.
    const isKept = replaced.body.spec?.clusterIP === "None" && fresh.body.spec.clusterIP !== "None";
    if (replaced.status !== 422 && !isKept) faults.push(`a replace works, yet: ${after.errors[0].message}`);
    const again = await push(cluster, second, after);
    if (again.errors[0]?.reason !== "Immutable") faults.push("it is no longer Immutable when it is tried again");
  }
  if (live.metadata?.uid !== pushed.metadata?.uid) faults.push("it was made again");
  if (isHandEdited && !live.metadata.labels.hand) faults.push("it lost another manager's label");
  if (faults.length > 0)
    faults.push(JSON.stringify({ first, byHand: isHandEdited && third, isVersionRemoved, second }));
  await hands.remove(second);
  const hasCleared = after.writes.some(({ cleared }) => cleared);
  return {
    number,
    kind: first.kind,
    result: isImmutable ? "Immutable" : "Delivered",
    isHandEdited,
    hasCleared,
    staleDefaults: verdict.staleDefaults,
    faults,
  };
}

/** Pushes one manifest and then another, for each of the numbers. A number and the seed give the same pair every time. */
export async function runPairs(api: KubeApi, seed: number, numbers: number[]): Promise<Outcome[]> {
  await handsOn(api, new Cluster(api)).create(LAMPS);
  const cluster = await pRetry(
    async () => {
      const ready = new Cluster(api);
      const lamp = { apiVersion: `${LAMPS.spec.group}/v1`, kind: "Lamp", name: "any" };
      if (!(await ready.discovery.locate(lamp))) throw new Error("Lamps are not served yet");
      return ready;
    },
    { minTimeout: 100 },
  );
  return pMap(numbers, (number) => runPair(api, cluster, seed, number), { concurrency: 4 });
}
