import { errorMessage } from "../api/error-message.ts";
import type { HubName } from "../api/names.ts";
import { isGitHost, type NoticeSubject, type Receiver } from "../api/notifications.ts";
import { MINUTE_MS } from "../api/units.ts";
import { type CommitStatus, type Notice, type Outbox, openDestinations, receiverId } from "../model/outbox.ts";
import type { WantedStatus } from "../report/commit-statuses.ts";
import type { Findings } from "../report/notices.ts";
import type { RowHandle } from "../store/row-handle.ts";
import type { Ports } from "./ports.ts";

/** Past this many the oldest are dropped, since the row is read for every step. */
const MAX_NOTICES = 50;
/** The `notify` function's timeout, and some time for Lambda to start it. */
const SENDING_MS = 3 * MINUTE_MS;

export const newSender = ({ nonce, now }: Ports): Outbox["sender"] => ({ id: nonce(), untilMs: now() + SENDING_MS });

/** Any row that has an outbox. */
export interface OutboxOwner extends HubName {
  uid: string;
  receivers?: Receiver[];
  outbox: Outbox;
}

export interface OutboxRow {
  readonly last: OutboxOwner | undefined;
  read(): Promise<OutboxOwner | undefined>;
  update(change: (outbox: Outbox) => Outbox | undefined): Promise<boolean>;
}

function asOutboxRow<T extends OutboxOwner>(row: RowHandle<T>): OutboxRow {
  return {
    get last() {
      return row.last;
    },
    read: () => row.read(),
    update: (change) =>
      row.update((current) => {
        const outbox = current && change(current.outbox);
        return current && outbox && { ...current, outbox };
      }),
  };
}

export function outboxRow({ store }: Ports, { kind, ...name }: NoticeSubject): OutboxRow {
  if (kind === "Bundle") return asOutboxRow(store.bundle(name));
  return kind === "Spoke" ? asOutboxRow(store.spokeOutbox(name)) : asOutboxRow(store.sets.row(kind, name));
}

/** A status that is no longer followed is dropped once it is sent. One that was never settled is closed first. */
function withStatuses(current: CommitStatus[], wanted: WantedStatus[], hosts: string[], atMs: number): CommitStatus[] {
  const keyOf = ({ commit, context }: WantedStatus): string => `${commit} ${context}`;
  const earlier = new Map(current.map((status) => [keyOf(status), status]));
  const followed = [...Map.groupBy(wanted, keyOf)].map(([key, [status]]): CommitStatus => {
    const known = earlier.get(key);
    earlier.delete(key);
    const isSame = known?.state === status?.state && known?.description === status?.description;
    return known && isSame ? known : { ...(status as WantedStatus), atMs, destinations: hosts };
  });
  const closed = [...earlier.values()].map((status): CommitStatus => {
    if (status.state !== "Running" && status.state !== "Waiting") return status;
    return {
      ...status,
      state: "Superseded",
      description: "Later commits have taken its place.",
      atMs,
      destinations: hosts,
    };
  });
  return [...followed, ...closed.filter(({ destinations }) => destinations.length > 0).slice(0, MAX_NOTICES)];
}

/** The outbox with these findings in it. `current` is the outbox as the row has it at the moment of the write. */
export function withFindings(ports: Ports, receivers: Receiver[], current: Outbox, findings: Findings): Outbox {
  const { found, serial, ongoing } = findings;
  const notices = found.map((finding): Notice => {
    const wanting = receivers.filter((each) => !isGitHost(each) && (each.reasons?.includes(finding.reason) ?? true));
    return {
      ...finding,
      id: ports.nonce(),
      atMs: ports.now(),
      destinations: [
        "EventBridge",
        "Kubernetes",
        ...(ports.messengers.hasTopic ? ["SNS"] : []),
        ...new Set(wanting.map(receiverId)),
      ],
    };
  });
  const hosts = [...new Set(receivers.filter(isGitHost).map(receiverId))];
  const statuses = withStatuses(current.statuses, findings.statuses, hosts, ports.now());
  const hasNews = notices.length > 0 || statuses.some((status) => !current.statuses.includes(status));
  // A running sender reads the outbox again before it ends, so no second one is needed.
  const isAttended = (current.sender?.untilMs ?? 0) > ports.now();
  return {
    serial,
    ongoing,
    notices: [...current.notices, ...notices].slice(-MAX_NOTICES),
    statuses,
    sender: hasNews && !isAttended ? newSender(ports) : current.sender,
    failures: current.failures,
  };
}

/** It does not wait for the sending. If Lambda does not take the call, the sweep makes it again. */
export async function startSender(
  ports: Ports,
  kind: NoticeSubject["kind"],
  { namespace, name, outbox }: OutboxOwner,
): Promise<void> {
  if (!outbox.sender) return;
  await ports.messengers.startNotify({ kind, namespace, name, sender: outbox.sender.id }).catch((error: unknown) => {
    ports.log("warn", "sending notifications is left to the sweep", { namespace, name, error: errorMessage(error) });
  });
}

/** For the sweep. A sender that is still at work stops once it sees that it has been replaced. */
export async function resend(
  ports: Ports,
  kind: NoticeSubject["kind"],
  { namespace, name, outbox }: OutboxOwner,
): Promise<void> {
  if (openDestinations(outbox).length === 0) return;
  const row = outboxRow(ports, { kind, namespace, name });
  const sender = newSender(ports);
  const isTaken = await row.update((current) =>
    openDestinations(current).length > 0 ? { ...current, sender } : undefined,
  );
  if (isTaken && row.last) await startSender(ports, kind, row.last);
}
