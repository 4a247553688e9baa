import type { HubName } from "../../api/names.ts";
import { previewFiles } from "../../content/remote-files.ts";
import { hashJson } from "../../json/hash.ts";
import { packContent } from "../../model/content-bytes.ts";
import { FOLLOWED_FORMAT } from "../../model/small-records.ts";
import { readFollowedValues } from "../../sources/followed-values.ts";
import { inputVersions, readHubBundle } from "../../sources/hub-inputs.ts";
import { readSources } from "../../sources/read-sources.ts";
import { bundlePrefix, credentialsPrefix } from "../../store/keys.ts";
import { storedCredentialsKey } from "../plan/stored-credentials.ts";
import type { Ports } from "../ports.ts";

// Puts back what the table names and the bucket has lost, as far as the hub still has it.

/** Restores the followed values, and the revisions whose content is what the hub holds now. */
export async function restoreContent(ports: Ports, name: HubName): Promise<void> {
  const { store, hub } = ports;
  const bundle = await store.bundle(name).read();
  // Parsing a Bundle that has crashed a planner might crash this function too.
  if (bundle?.lifecycle !== "Live" || bundle.planning) return;
  const stored = new Set(await store.bucket.list(bundlePrefix(name)));
  const revisions = bundle.history.filter(({ key }) => !stored.has(key));
  const followedKey = bundle.followed && !stored.has(bundle.followed.key) ? bundle.followed.key : undefined;
  if (revisions.length === 0 && !followedKey) return;

  const { inputs } = await readHubBundle(hub, name);
  // With another version of an input, the values under that key would not be those that the spokes were given.
  if (!inputs || hashJson(inputVersions(inputs)) !== hashJson(bundle.inputVersions) || bundle.comeback) return;
  if (followedKey) await store.put(followedKey, FOLLOWED_FORMAT, readFollowedValues(inputs));

  const lastGood = await store.followedValues(bundle.followed?.key);
  const fetched = await previewFiles(ports, bundle, inputs, { isPolling: false });
  const sources = await readSources(inputs, { lastGood, fetched, tools: ports.tools });
  if ("stall" in sources) return;
  const keys = revisions.filter(({ hash }) => hash === sources.content.hash).map(({ key }) => key);
  for (const key of new Set(keys)) await store.bucket.put(key, packContent(sources.content));
}

/** Has the planner copy the kubeconfig of each Spoke whose copy is gone. */
export async function requestMissingCredentials({ store }: Ports, namespace: string): Promise<void> {
  const spokes = await store.spokes(namespace);
  const stored = new Set(await store.bucket.list(credentialsPrefix(namespace)));
  for (const spoke of spokes) {
    const key = storedCredentialsKey(spoke);
    if (key === undefined || stored.has(key)) continue;
    await store
      .spoke(spoke)
      .update((current) =>
        current && storedCredentialsKey(current) === key ? { ...current, fingerprint: "", accessHash: "" } : undefined,
      );
  }
}
