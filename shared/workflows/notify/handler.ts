import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import type { NotifyRequest } from "../../api/notifications.ts";
import { deploymentFlag } from "../../api/shell.ts";
import { HOUR_MS, kubernetesTime, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { Notice, Outbox } from "../../model/outbox.ts";
import type { Ports } from "../ports.ts";
import { requeue } from "../reconcile/requeue.ts";
import { tell } from "./destinations.ts";

/** The waits between retries of a webhook that has not failed before. After these, the sweep retries it. */
const RETRY_WAITS_MS = [SECOND_MS, 3 * SECOND_MS];
const GIVE_UP_MS = 24 * HOUR_MS;
const MIN_TIME_LEFT_MS = 45 * SECOND_MS;

interface Result {
  destination: string;
  /** The ids of the notices that were sent to it. */
  told: string[];
  error?: string;
}

const isWebhook = (destination: string): boolean => destination.startsWith("Secret/");

/** Sends the notices in order, and stops at the first that fails. */
async function sendTo(
  ports: Ports,
  bundle: BundleState,
  { notices, failures }: Outbox,
  destination: string,
): Promise<Result> {
  const told: string[] = [];
  // The clients of AWS and the hub retry by themselves.
  const isRetried = isWebhook(destination) && !failures.some((failure) => failure.destination === destination);
  const waitsMs = isRetried ? [...RETRY_WAITS_MS] : [];
  const queue = notices.filter(({ destinations }) => destinations.includes(destination));
  while (told.length < queue.length && ports.deadlineMs - ports.now() > MIN_TIME_LEFT_MS) {
    const { id, atMs, revision, wave, reason, message: words, sourceRef } = queue[told.length] as Notice;
    const message = words + deploymentFlag(ports.messengers.deploymentName);
    const where = { namespace: bundle.namespace, bundle: bundle.name, revision, wave };
    try {
      await tell(ports, bundle, destination, { id, time: kubernetesTime(atMs), ...where, reason, message, sourceRef });
      told.push(id);
    } catch (error) {
      const waitMs = waitsMs.shift();
      if (waitMs === undefined) return { destination, told, error: errorMessage(error).slice(0, 300) };
      await ports.sleep(waitMs);
    }
  }
  return { destination, told };
}

function withResults(outbox: Outbox, results: Result[], nowMs: number): Outbox {
  const isTold = (id: string, destination: string): boolean =>
    results.some((result) => result.destination === destination && result.told.includes(id));
  const notices = outbox.notices
    .map((notice) => ({ ...notice, destinations: notice.destinations.filter((each) => !isTold(notice.id, each)) }))
    .filter(({ destinations, atMs }) => destinations.length > 0 && nowMs - atMs < GIVE_UP_MS);
  const untried = outbox.failures.filter(
    ({ destination }) => !results.some((result) => result.destination === destination),
  );
  const failed = results.flatMap(({ destination, error }) => {
    const sinceMs = outbox.failures.find((failure) => failure.destination === destination)?.sinceMs ?? nowMs;
    return error === undefined ? [] : { destination, message: error, sinceMs };
  });
  return { ...outbox, notices, failures: [...untried, ...failed] };
}

/** The `notify` function: empties one Bundle's outbox. Each destination is served by itself, and at least once. */
export async function handleNotify(ports: Ports, { sender, ...name }: NotifyRequest): Promise<void> {
  const row = ports.store.bundle(name);
  const failuresBefore = (await row.read())?.outbox.failures ?? [];
  const failed = new Set<string>();
  const open = ({ notices }: Outbox): string[] =>
    ports.deadlineMs - ports.now() > MIN_TIME_LEFT_MS
      ? [...new Set(notices.flatMap(({ destinations }) => destinations))].filter((each) => !failed.has(each))
      : [];
  for (let bundle = row.last; bundle?.outbox.sender?.id === sender; bundle = row.last) {
    const [seen, outbox] = [bundle, bundle.outbox];
    const results = await pMap(open(outbox), (destination) => sendTo(ports, seen, outbox, destination));
    for (const { destination, error } of results.filter((result) => result.error !== undefined)) {
      failed.add(destination);
      ports.log("warn", "a notification could not be sent", { ...name, destination, error });
    }
    await row.update((current) => {
      if (!current) return undefined;
      const next = withResults(current.outbox, results, ports.now());
      const isDone = next.sender?.id === sender && open(next).length === 0;
      return { ...current, outbox: { ...next, sender: isDone ? undefined : next.sender } };
    });
  }
  // The status lists the destinations that fail.
  if (hashJson(row.last?.outbox.failures ?? []) !== hashJson(failuresBefore)) await requeue(ports, [name]);
}
