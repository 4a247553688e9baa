import pMap from "p-map";
import type { HubName } from "../../api/names.ts";
import type { SecretKeys } from "../../api/view.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import type { Ports } from "../ports.ts";

/**
 * The `keys` function. A viewer's `diff` must know which values come from a Secret. Kubernetes has no right to read only
 * a Secret's keys, so this is a function of its own, and `view` needs no access to the hub.
 */
export async function handleKeys({ store, hub }: Ports, { namespace, name }: HubName): Promise<SecretKeys> {
  const bundle = await store.bundle({ namespace, name }).read();
  const secrets = Object.keys(bundle?.inputVersions ?? {}).flatMap((input) => /^Secret\/(.+)/.exec(input)?.[1] ?? []);
  const keysOf = async (secret: string): Promise<SecretKeys> => {
    const live = await readFromHub(hub, "Secret", { namespace, name: secret });
    return live ? [[secret, Object.keys(live.data ?? {})]] : [];
  };
  return (await pMap(secrets, keysOf, { concurrency: 8 })).flat();
}
