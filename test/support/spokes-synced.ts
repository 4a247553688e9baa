import { expect } from "vitest";
import { listOnHub } from "../../shared/kubernetes/hub.ts";
import { objectVersion } from "../../shared/sources/hub-inputs.ts";
import { spokeFingerprint } from "../../shared/workflows/plan/sync-spoke.ts";
import { eventually } from "./eventually.ts";
import type { Fleet } from "./fleet.ts";

/** Each kind has a watch of its own, so a Bundle's edit can overtake a Spoke's that was made before it. */
export async function spokesSynced({ hub, store, namespace }: Fleet): Promise<void> {
  const [spokes, secrets] = await Promise.all([
    listOnHub(hub.api, "Spoke", namespace),
    listOnHub(hub.api, "Secret", namespace),
  ]);
  const versions = new Map(secrets.map((secret) => [secret.metadata.name, objectVersion(secret)]));
  const wanted = spokes.map((spoke) => {
    const secretName = (spoke.spec.kubeconfig ?? spoke.spec.agent)?.secretName;
    return [spoke.metadata.name, spokeFingerprint(spoke, secretName && (versions.get(secretName) ?? "absent"))];
  });
  await eventually(async () => {
    const mirrored = (await store.spokes(namespace)).map(({ name, fingerprint }) => [name, fingerprint]);
    expect(Object.fromEntries(mirrored), "the Spokes in the table").toEqual(Object.fromEntries(wanted));
  });
}
