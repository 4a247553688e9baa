import { once } from "node:events";
import { Worker } from "node:worker_threads";
import pMap from "p-map";
import { REGION } from "../../infra/local/aws/account.ts";
import { makeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { KUBECONFIG_FORMAT } from "../../shared/model/small-records.ts";
import { credentialsKey } from "../../shared/store/keys.ts";
import type { Fleet } from "../support/fleet.ts";
import { applyTo, putOnHub, shop } from "./measure.ts";
import type { Realism } from "./spoke-server.ts";

const namespace = "hashgate";
const FIRST = "sim-1";

interface Options extends Realism {
  /** They are EKS clusters, and have no kubeconfig. */
  isEks?: boolean;
  labelsOf?(number: number): Record<string, string>;
}

const namesFrom = (first: number, last: number) =>
  Array.from({ length: last - first + 1 }, (_, index) => `sim-${first + index}`);
const numberOf = (name: string) => Number(name.slice(4));
const valuesOf = (name: string) => ({ domain: `${name}.example.test`, third: `${numberOf(name) % 3}` });

/** The first spoke's row, as the other would have it. A stand-in's UIDs begin with its name. */
const rowFor = (row: object, name: string) =>
  JSON.parse(JSON.stringify(row).replaceAll(`"${FIRST}"`, `"${name}"`).replaceAll(`"${FIRST}-`, `"${name}-`));

/** What a real API server keeps of the workloads on it, for `Realism`. */
export async function managedFieldsIn(cluster: Fleet["hub"]): Promise<Realism["managedFields"]> {
  const get = "get deployments,services,serviceaccounts --all-namespaces -o json --show-managed-fields";
  const { items } = JSON.parse(await cluster.kubectl(get.split(" ")));
  return Object.fromEntries(
    items.map(({ kind, metadata }) => [`${kind.toLowerCase()}/${metadata.name}`, metadata.managedFields]),
  );
}

/** Spokes named sim-1 to sim-N. */
export async function simulateSpokes(fleet: Fleet, { isEks, labelsOf = () => ({}), ...workerData }: Options = {}) {
  const resourceLimits = { maxOldGenerationSizeMb: 6000 };
  const worker = new Worker(new URL("./spoke-server.ts", import.meta.url), { workerData, resourceLimits });
  const [{ url, ca }] = await once(worker, "message");
  const { store } = fleet;
  let count = 0;
  const kubeconfigOf = (name: string) => makeKubeconfig([{ name, server: `${url}/${name}`, ca, token: "simulated" }]);

  async function ask(message: object) {
    worker.postMessage(message);
    return (await once(worker, "message"))[0];
  }

  async function accessTo(name: string): Promise<object> {
    if (isEks) {
      // The name makes each authority's text its own, as in a real fleet, so that none is found parsed already.
      fleet.runner.eks.clusters.set(name, { endpoint: `${url}/${name}`, ca: `${name}\n${ca}` });
      return { eks: { name, region: REGION } };
    }
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name }, data: { value: btoa(kubeconfigOf(name)) } };
    await applyTo(fleet.hub.api, `/api/v1/namespaces/hashgate/secrets/${name}`, secret);
    return { kubeconfig: { secretName: name } };
  }

  /** Gives the others what the first spoke holds, and the rows that say so. */
  async function copyDeliveries(copies = namesFrom(2, count)): Promise<void> {
    await ask({ original: FIRST, copies });
    for (const bundle of await store.existingBundles(namespace)) {
      const first = await store.delivery(bundle, FIRST).read();
      const copy = (name: string) =>
        store
          .delivery(bundle, name)
          .preload(undefined)
          .update(() => rowFor(first, name));
      await pMap(copies, copy, { concurrency: 16 });
    }
  }

  return {
    /** They join through the hub. */
    async growTo(total: number) {
      const register = async (name: string) =>
        putOnHub(fleet, "Spoke", name, { ...(await accessTo(name)), values: valuesOf(name) }, labelsOf(numberOf(name)));
      await pMap(namesFrom(count + 1, total), register, { concurrency: 8 });
      count = total;
      await fleet.idle({ timeoutMs: 1_800_000 });
    },
    /** Much quicker: the first spoke's rows and objects are copied. The hub does not know the copies, so run no sweep. */
    async copyTo(total: number) {
      const [first, copies] = [await store.spoke({ namespace, name: FIRST }).read(), namesFrom(count + 1, total)];
      async function copy(name: string) {
        const access = { credentialsKey: credentialsKey({ namespace, name }, Date.now(), "copy") };
        await store.put(access.credentialsKey, KUBECONFIG_FORMAT, kubeconfigOf(name));
        const own = { access, values: valuesOf(name), labels: labelsOf(numberOf(name)) };
        await store
          .spoke({ namespace, name })
          .preload(undefined)
          .update(() => ({ ...rowFor(first, name), ...own }));
      }
      await pMap(copies, copy, { concurrency: 16 });
      count = total;
      await copyDeliveries(copies);
    },
    copyDeliveries,
    totals: () => ask({}),
    setRealism: (realism: Realism) => ask({ realism }),
    stop: () => worker.terminate(),
  };
}

/** One object of each of the shop's kinds, so that a spoke gets as many lists as for the whole. Its Deployment differs on every spoke. */
export function smallShop(name: string, version: number): object[] {
  const objects = shop(version);
  objects[0].spec.template.spec.containers[0].env = [{ name: "DOMAIN", value: "${hashgate:spoke.values.domain}" }];
  return ["Deployment", "Service", "ServiceAccount"].map((kind) => ({
    ...objects.find((object) => object.kind === kind),
    metadata: { name },
  }));
}
