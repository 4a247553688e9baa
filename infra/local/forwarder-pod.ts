import type { ForwarderProgress } from "../../forwarder/forwarder.ts";
import type { ForwarderEnvironment } from "../../forwarder/settings.ts";
import type { WatchPosition } from "../../forwarder/watcher.ts";
import { type LiveObject, list } from "../../shared/kubernetes/resources.ts";
import { READINESS_PATH } from "../hub/forwarder.ts";
import { FORWARDER_NAME } from "../hub/rbac.ts";
import type { Child } from "./child.ts";
import type { LocalCluster } from "./cluster.ts";
import { freePort } from "./free-port.ts";
import { runPod } from "./pod.ts";

interface ForwarderSetup {
  hub: LocalCluster;
  namespace: string;
  dir: string;
  logPath: string;
  awsEnvironment: Record<string, string>;
}

/** The hub's forwarder, as a process. */
export class ForwarderPod {
  readonly #setup: ForwarderSetup;
  #child: Child | undefined;
  #probeUrl = "";

  constructor(setup: ForwarderSetup) {
    this.#setup = setup;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  async start(): Promise<void> {
    if (this.#child) return;
    const { hub, namespace, dir, logPath, awsEnvironment } = this.#setup;
    const port = await freePort();
    const addresses: Partial<ForwarderEnvironment> = {
      HASHGATE_HUB_URL: hub.server,
      HASHGATE_PROBE_HOST: "127.0.0.1",
      HASHGATE_PROBE_PORT: String(port),
    };
    this.#child = await runPod(
      { cluster: hub, namespace, deployment: FORWARDER_NAME, dir, logPath },
      { ...awsEnvironment, ...addresses },
    );
    this.#probeUrl = `http://127.0.0.1:${port}${READINESS_PATH}`;
    await this.ready();
  }

  /** Waits for the readiness probe, which fails while any watch is down. */
  async ready(): Promise<void> {
    await this.#child?.waitUntil(() =>
      fetch(this.#probeUrl).then(
        (response) => response.ok,
        () => false,
      ),
    );
  }

  /** Whether the bus has had every change that the hub has seen. A stopped forwarder, or one without a hub, sends none. */
  async isCaughtUp(): Promise<boolean> {
    const { hub } = this.#setup;
    if (!this.#child || !hub.isRunning) return true;
    const readProgress = async (): Promise<ForwarderProgress> =>
      (await fetch(this.#probeUrl)).json() as Promise<ForwarderProgress>;
    const paths = (await readProgress()).watches.map(({ path }) => path);
    const lists = await Promise.all(paths.map((path) => list(hub.api, path, { isMetadataOnly: true })));
    const { watches, hasUnsentEvents } = await readProgress();
    // One etcd numbers all versions in order. A deletion that is yet to be handled shows in the count.
    const hasSeen = ({ resourceVersion, objects }: WatchPosition, items: LiveObject[] = []): boolean =>
      objects === items.length &&
      items.every(({ metadata }) => Number(metadata.resourceVersion) <= Number(resourceVersion));
    return !hasUnsentEvents && watches.every((watch, index) => hasSeen(watch, lists[index]));
  }

  async stop(): Promise<void> {
    await this.#child?.stop();
    this.#child = undefined;
  }
}
