import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import { repositoryId } from "../../api/pushes.ts";
import { remoteFields, repositoryUrl } from "../../api/sources.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { RemoteState } from "../../model/remotes.ts";
import { RefPoll } from "../../sources/remote-refs.ts";
import type { Ports } from "../ports.ts";
import { syncBundleSet } from "../sets/sync-bundle-set.ts";
import { planUnlessCrashed } from "./plan-bundle.ts";
import { syncWindowsOver } from "./sync-windows.ts";

/** Polls the BundleSets and Bundles that read one of these repositories. What fails here is left to the sweep, which polls them all. */
export async function planPushes(ports: Ports, repositories: string[]): Promise<void> {
  if (repositories.length === 0) return;
  const poll = new RefPoll(ports.tools, ports.now);
  // A source that names a commit has nothing to poll.
  const isPushed = ({ source }: RemoteState): boolean =>
    !remoteFields(source).commit && repositories.includes(repositoryId(repositoryUrl(source)));
  const isReader = ({ remotes = [] }: BundleState): boolean => remotes.some(isPushed);
  const leaveToSweep = (place: { namespace: string; name?: string }, error: unknown): [] => {
    ports.log("warn", "a push was left to the sweep", { ...place, error: errorMessage(error) });
    return [];
  };
  const findReaders = async (namespace: string): Promise<BundleState[]> => {
    for (const { name, remote } of await ports.store.sets.all("BundleSet", namespace)) {
      if (remote && isPushed(remote))
        await syncBundleSet(ports, { namespace, name }, poll).catch((error: unknown) =>
          leaveToSweep({ namespace, name }, error),
        );
    }
    const readers = (await ports.store.existingBundles(namespace)).filter(isReader);
    if (readers.length > 0) await syncWindowsOver(ports, namespace);
    return readers;
  };
  const bundles = await pMap(ports.namespaces, (namespace) =>
    findReaders(namespace).catch((error: unknown) => leaveToSweep({ namespace }, error)),
  );
  const plan = ({ namespace, name }: BundleState): Promise<unknown> =>
    planUnlessCrashed(ports, { namespace, name }, { poll }).catch((error: unknown) =>
      leaveToSweep({ namespace, name }, error),
    );
  await pMap(bundles.flat(), plan, { concurrency: 2 });
}
