import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import { type NoticeSubject, type NotifyRequest, SUBJECT_FIELDS } from "../../api/notifications.ts";
import { deploymentFlag } from "../../api/shell.ts";
import { HOUR_MS, kubernetesTime, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { type CommitStatus, type Notice, type Outbox, openDestinations, receiverId } from "../../model/outbox.ts";
import { type OutboxOwner, outboxRow } from "../outbox.ts";
import type { Ports } from "../ports.ts";
import { requeue } from "../reconcile/requeue.ts";
import { tell } from "./destinations.ts";
import { type Posted, postStatuses } from "./git-hosts.ts";

/** The waits between retries of a webhook that has not failed before. After these, the sweep retries it. */
const RETRY_WAITS_MS = [SECOND_MS, 3 * SECOND_MS];
const GIVE_UP_MS = 24 * HOUR_MS;
const MIN_TIME_LEFT_MS = 45 * SECOND_MS;

interface Result {
  destination: string;
  /** The ids of the notices that were sent to it. */
  told: string[];
  statuses: CommitStatus[];
  error?: string;
  /** Something is left that cannot be sent now. */
  isBehind: boolean;
}

const hasTimeLeft = ({ deadlineMs, now }: Ports): boolean => deadlineMs - now() > MIN_TIME_LEFT_MS;

const isWebhook = (destination: string): boolean => destination.startsWith("Secret/");

/** Sends the notices in order, and stops at the first that fails. */
async function sendNotices(
  ports: Ports,
  kind: NoticeSubject["kind"],
  owner: OutboxOwner,
  destination: string,
): Promise<Pick<Result, "told" | "error">> {
  const { notices, failures } = owner.outbox;
  const told: string[] = [];
  // The clients of AWS and the hub retry by themselves.
  const isRetried = isWebhook(destination) && !failures.some((failure) => failure.destination === destination);
  const waitsMs = isRetried ? [...RETRY_WAITS_MS] : [];
  const queue = notices.filter(({ destinations }) => destinations.includes(destination));
  while (told.length < queue.length && hasTimeLeft(ports)) {
    const { id, atMs, revision, wave, reason, message: words, sourceRef } = queue[told.length] as Notice;
    const message = words + deploymentFlag(ports.messengers.deploymentName);
    const where = { namespace: owner.namespace, [SUBJECT_FIELDS[kind]]: owner.name, revision, wave };
    try {
      await tell(ports, owner, destination, { id, time: kubernetesTime(atMs), ...where, reason, message, sourceRef });
      told.push(id);
    } catch (error) {
      const waitMs = waitsMs.shift();
      if (waitMs === undefined) return { told, error: errorMessage(error).slice(0, 300) };
      await ports.sleep(waitMs);
    }
  }
  return { told };
}

async function sendTo(
  ports: Ports,
  kind: NoticeSubject["kind"],
  owner: OutboxOwner,
  destination: string,
): Promise<Result> {
  const due = owner.outbox.statuses.filter(({ destinations }) => destinations.includes(destination));
  if (due.length === 0) {
    const { told, error } = await sendNotices(ports, kind, owner, destination);
    return { destination, told, error, statuses: [], isBehind: error !== undefined };
  }
  const host = owner.receivers?.find((each) => receiverId(each) === destination);
  const { done, error }: Posted = host
    ? await postStatuses(ports, owner, host, due, () => hasTimeLeft(ports))
    : { done: due };
  return { destination, told: [], error, statuses: done, isBehind: done.length < due.length };
}

/** A status that has changed since it was read has to be sent again. */
const isSameStatus = (a: CommitStatus, b: CommitStatus): boolean =>
  a.commit === b.commit && a.context === b.context && a.state === b.state && a.description === b.description;

function withResults(outbox: Outbox, results: Result[], nowMs: number): Outbox {
  const remaining = ({ destinations, atMs }: Notice | CommitStatus, isSent: (result: Result) => boolean): string[] =>
    destinations.filter(
      (destination) =>
        nowMs - atMs < GIVE_UP_MS && !results.some((result) => result.destination === destination && isSent(result)),
    );
  const notices = outbox.notices
    .map((notice) => ({ ...notice, destinations: remaining(notice, ({ told }) => told.includes(notice.id)) }))
    .filter(({ destinations }) => destinations.length > 0);
  const statuses = outbox.statuses.map((status) => ({
    ...status,
    destinations: remaining(status, (result) => result.statuses.some((sent) => isSameStatus(sent, status))),
  }));
  const untried = outbox.failures.filter(
    ({ destination }) => !results.some((result) => result.destination === destination),
  );
  const failed = results.flatMap(({ destination, error }) => {
    const sinceMs = outbox.failures.find((failure) => failure.destination === destination)?.sinceMs ?? nowMs;
    return error === undefined ? [] : { destination, message: error, sinceMs };
  });
  return { ...outbox, notices, statuses, failures: [...untried, ...failed] };
}

/** The `notify` function: empties one outbox. Each destination is served by itself, and at least once. */
export async function handleNotify(ports: Ports, { sender, ...subject }: NotifyRequest): Promise<void> {
  const { kind, ...name } = subject;
  const row = outboxRow(ports, subject);
  const failuresBefore = (await row.read())?.outbox.failures ?? [];
  const leftForLater = new Set<string>();
  const open = (outbox: Outbox): string[] =>
    hasTimeLeft(ports) ? openDestinations(outbox).filter((each) => !leftForLater.has(each)) : [];
  for (let owner = row.last; owner?.outbox.sender?.id === sender; owner = row.last) {
    const seen = owner;
    const results = await pMap(open(seen.outbox), (destination) => sendTo(ports, kind, seen, destination));
    for (const { destination, error, isBehind } of results) {
      if (isBehind) leftForLater.add(destination);
      if (error) ports.log("warn", "a notification could not be sent", { ...name, destination, error });
    }
    await row.update((current) => {
      const next = withResults(current, results, ports.now());
      const isDone = next.sender?.id === sender && open(next).length === 0;
      return { ...next, sender: isDone ? undefined : next.sender };
    });
  }
  // The status lists the destinations that fail. That of any other kind gets them at the next sweep.
  const haveFailuresChanged = hashJson(row.last?.outbox.failures ?? []) !== hashJson(failuresBefore);
  if (kind === "Bundle" && haveFailuresChanged) await requeue(ports, [name]);
}
