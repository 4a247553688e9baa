import pMap from "p-map";
import { hashJson } from "../../json/hash.ts";
import { listOnHub } from "../../kubernetes/hub.ts";
import { isGone } from "../../model/bundle-state.ts";
import { agentOf, grantOf, type SpokeState } from "../../model/spoke.ts";
import { buildSpokeStatus } from "../../report/spoke-status.ts";
import { objectVersion } from "../../sources/hub-inputs.ts";
import type { Ports } from "../ports.ts";
import { publishSpokeStatus } from "../publish.ts";
import { resyncGrants } from "./plan-grants.ts";
import { planSpokes } from "./plan-spoke.ts";
import { spokeFingerprint } from "./sync-spoke.ts";

/** Compares the rows of all the Spokes with two lists from the hub, and plans those that differ. */
export async function resyncSpokes(ports: Ports, namespace: string, justRead?: SpokeState[]): Promise<void> {
  const { store, hub } = ports;
  const rows = justRead ?? (await store.spokes(namespace));
  const stored = new Map(rows.filter((spoke) => !grantOf(spoke)).map((spoke) => [spoke.name, spoke]));
  const [objects, secrets] = await Promise.all([
    listOnHub(hub, "Spoke", namespace),
    rows.some(({ secret }) => secret) ? listOnHub(hub, "Secret", namespace) : [],
  ]);
  const secretsByName = new Map(secrets.map((secret) => [secret.metadata.name, secret]));
  const current = objects.flatMap((object) => {
    const spoke = stored.get(object.metadata.name);
    const secretVersion = spoke?.secret && objectVersion(secretsByName.get(spoke.secret.name));
    const isCurrent =
      spoke?.fingerprint === spokeFingerprint(object, secretVersion) &&
      !spoke.requeueToken &&
      !agentOf(spoke)?.nextPublicKey &&
      !object.metadata.deletionTimestamp;
    return isCurrent ? [{ spoke, object }] : [];
  });
  const outdated = new Set([...stored.keys(), ...objects.map(({ metadata }) => metadata.name)]);
  for (const { spoke } of current) outdated.delete(spoke.name);
  await planSpokes(ports, namespace, [...outdated]);
  await resyncGrants(ports, namespace, rows.some(grantOf));

  const unpublished = current.filter(
    ({ spoke, object }) => hashJson(object.status ?? {}) !== hashJson(buildSpokeStatus(spoke, ports.now())),
  );
  const publish = async ({ spoke }: { spoke: SpokeState }): Promise<void> => {
    const row = store.spoke(spoke);
    await row.read();
    await publishSpokeStatus(ports, row);
  };
  await pMap(unpublished, publish, { concurrency: 8 });
}

/** The names of the Bundles that are on the hub or in the table. */
export async function allBundleNames({ store, hub }: Ports, namespace: string): Promise<string[]> {
  const rows = (await store.bundles(namespace)).filter((bundle) => !isGone(bundle) || bundle.awaitsSiblings);
  const stored = rows.map(({ name }) => name);
  const onHub = (await listOnHub(hub, "Bundle", namespace)).map(({ metadata }) => metadata.name);
  return [...new Set([...stored, ...onHub])].sort();
}
