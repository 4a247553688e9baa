import { describeIssues } from "../../api/common.ts";
import { deliveryWindowSpec, windowRule } from "../../api/delivery-window.ts";
import { errorMessage } from "../../api/error-message.ts";
import { type LabelSelector, labelSelector } from "../../api/selector.ts";
import { isTransient } from "../../apply/attempt/rejection.ts";
import { hashJson } from "../../json/hash.ts";
import { getField, stringifyJson } from "../../json/json.ts";
import { listOnHub } from "../../kubernetes/hub.ts";
import { ApiStatusError, type LiveObject } from "../../kubernetes/resources.ts";
import { NO_HOLDS, type StoredWindow } from "../../model/holds.ts";
import { withEntries } from "../../model/record.ts";
import { teamsOf } from "../granted-spokes.ts";
import type { Ports } from "../ports.ts";
import { raiseRequeueCounters, reconcile, requeueTeams } from "../reconcile/requeue.ts";
import { windowEntries } from "./window-entries.ts";

const MAX_COMPARISONS = 10;
/** A worker reads all the windows for each spoke, so their size is limited. */
const MAX_WINDOWS_BYTES = 128 * 1024;

function readWindow({ metadata: { name }, spec }: LiveObject): StoredWindow {
  const selector = (field: string): LabelSelector => labelSelector.safeParse(getField(spec, field)).data ?? {};
  const parsed = deliveryWindowSpec.safeParse(spec);
  const rule = parsed.success ? windowRule.parse(parsed.data) : { fault: describeIssues(parsed.error, "spec") };
  return { name, spokeSelector: selector("spokeSelector"), bundleSelector: selector("bundleSelector"), rule };
}

/** One failed request must not close a namespace until the next sweep. */
const RETRY_WAITS_MS = [200, 1000];

async function listWindows({ hub, sleep }: Ports, namespace: string): Promise<LiveObject[]> {
  for (const waitMs of RETRY_WAITS_MS) {
    try {
      return await listOnHub(hub, "DeliveryWindow", namespace);
    } catch (error) {
      if (!(error instanceof ApiStatusError && isTransient(error))) throw error;
      await sleep(waitMs);
    }
  }
  return listOnHub(hub, "DeliveryWindow", namespace);
}

const overAllSpokes = (rule: StoredWindow["rule"]): StoredWindow[] => [
  { name: "(all)", spokeSelector: {}, bundleSelector: {}, rule },
];

/**
 * Windows that cannot be read count as closed.
 * @throws if the whole hub is down. The stored windows then stay, so that a rollback still works.
 */
async function readWindows(ports: Ports, namespace: string): Promise<StoredWindow[]> {
  let objects: LiveObject[];
  try {
    objects = await listWindows(ports, namespace);
  } catch (error) {
    await listOnHub(ports.hub, "Bundle", namespace, { isMetadataOnly: true });
    ports.log("warn", "DeliveryWindows could not be read", { namespace, error: errorMessage(error) });
    const cause = error instanceof ApiStatusError ? `the hub answers ${error.code}` : "the hub does not answer";
    const unread = `the DeliveryWindows of ${namespace} cannot be read (${cause}), so they count as closed. \`hashgate doctor\` says what to do`;
    return overAllSpokes({ unread });
  }
  const windows = objects.map(readWindow).sort((a, b) => (a.name < b.name ? -1 : 1));
  if (stringifyJson(windows).length <= MAX_WINDOWS_BYTES) return windows;
  return overAllSpokes({
    fault: `the namespace's ${windows.length} windows take more than ${MAX_WINDOWS_BYTES / 1024} KiB`,
  });
}

/**
 * Syncs every window that can hold the namespace's Bundles, its Spokes' owners' included. It comes before any planning:
 * a freeze and a push may be applied together, and their events come in any order.
 */
export async function syncWindowsOver(ports: Ports, namespace: string): Promise<void> {
  for (const owner of ports.spokesFrom(namespace)) {
    if ((await teamsOf(ports, owner)).includes(namespace)) await syncWindows(ports, owner);
  }
  await syncWindows(ports, namespace);
}

/** Copies a namespace's DeliveryWindows from the hub to the table, and requeues its Bundles if they have changed. */
export async function syncWindows(ports: Ports, namespace: string): Promise<void> {
  const row = ports.store.holds(namespace);
  for (let comparisons = 0; ; comparisons++) {
    if (comparisons === MAX_COMPARISONS) throw new Error(`the DeliveryWindows of ${namespace} kept changing`);
    // The row first and the hub second, so that what is committed is never older than what it replaces.
    const before = hashJson(((await row.read()) ?? NO_HOLDS).windows);
    const windows = await readWindows(ports, namespace);
    if (hashJson(windows) === before) break;
    await row.update((holds = NO_HOLDS) =>
      hashJson(holds.windows) === before
        ? withEntries(
            { ...holds, windows, requeueToken: ports.nonce() },
            ...windowEntries(holds.windows, windows, ports.now()),
          )
        : undefined,
    );
  }
  const token = row.last?.requeueToken;
  if (!token) return;
  const bundles = await ports.store.existingBundles(namespace);
  await raiseRequeueCounters(ports, bundles);
  await row.update((holds) => (holds?.requeueToken === token ? { ...holds, requeueToken: undefined } : undefined));
  await reconcile(ports, bundles);
  await requeueTeams(ports, namespace);
}
