import { MINUTE_MS } from "../../api/units.ts";
import { agentOf, type SpokeConfig } from "../../model/spoke.ts";
import { credentialsPrefix, credentialsStoredMs } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";

/** Longer than any function runs, so that a copy which its Spoke's row is about to name is left alone. */
const MIN_AGE_MS = 20 * MINUTE_MS;

export function storedCredentialsKey(spoke: SpokeConfig | undefined): string | undefined {
  return spoke && "credentialsKey" in spoke.access ? spoke.access.credentialsKey : agentOf(spoke)?.credentialsKey;
}

/** Deletes the copies of kubeconfigs that no Spoke uses, which a planner leaves behind if it dies half way. */
export async function collectCredentials({ store, now }: Ports, namespace: string): Promise<void> {
  const keys = await store.bucket.list(credentialsPrefix(namespace));
  const old = keys.filter((key) => now() - credentialsStoredMs(key) > MIN_AGE_MS);
  if (old.length === 0) return;
  const used = new Set((await store.spokes(namespace)).map(storedCredentialsKey));
  const unused = old.filter((key) => !used.has(key));
  if (unused.length > 0) await store.bucket.remove(unused);
}
