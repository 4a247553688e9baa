import pMap from "p-map";
import { remoteFields } from "../../api/sources.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import { type RefPoll, refLookupFor } from "../../sources/remote-refs.ts";
import type { Ports } from "../ports.ts";

/**
 * Asks for all the known refs of a namespace at once, so that a host which hangs is waited for once, not once for each
 * Bundle. A Secret or a ref that fails here fails again for the Bundles that read it, and is reported for those alone.
 */
export async function pollKnownRefs({ store, hub }: Ports, namespace: string, poll: RefPoll): Promise<void> {
  const [bundles, sets] = await Promise.all([store.existingBundles(namespace), store.sets.all("BundleSet", namespace)]);
  const remotes = [...bundles.flatMap((bundle) => bundle.remotes ?? []), ...sets.flatMap((set) => set.remote ?? [])];
  const sources = remotes.map(({ source }) => source);
  const bySecret = Map.groupBy(sources, (source) => remoteFields(source).secretName);
  const lookups = await pMap(
    bySecret,
    async ([name, group]) => {
      const secret = name ? await readFromHub(hub, "Secret", { namespace, name }).catch(() => undefined) : undefined;
      return name && !secret ? [] : group.map((source) => refLookupFor(source, secret));
    },
    { concurrency: 8 },
  );
  await Promise.allSettled(poll.ask(namespace, lookups.flat()));
}
