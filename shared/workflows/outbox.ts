import { errorMessage } from "../api/error-message.ts";
import { MINUTE_MS } from "../api/units.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import { type Notice, type Outbox, receiverId, unsentPart } from "../model/outbox.ts";
import type { Findings } from "../report/notices.ts";
import { findRevision } from "../rollout/releases/revisions.ts";
import type { Ports } from "./ports.ts";

/** Past this many the oldest are dropped, since the row is read for every step. */
const MAX_NOTICES = 50;
/** The `notify` function's timeout, and some time for Lambda to start it. */
const SENDING_MS = 3 * MINUTE_MS;

export const newSender = ({ nonce, now }: Ports): Outbox["sender"] => ({ id: nonce(), untilMs: now() + SENDING_MS });

/** The Bundle's outbox with these findings in it. `current` is the outbox as the row has it at the moment of the write. */
export function withFindings(ports: Ports, bundle: BundleState, current: Outbox, findings: Findings): Outbox {
  if (isGone(bundle)) return unsentPart(current);
  const { found, serial, ongoing } = findings;
  const notices = found.map((finding): Notice => {
    const receivers = (bundle.receivers ?? []).filter(({ reasons }) => reasons?.includes(finding.reason) ?? true);
    return {
      ...finding,
      id: ports.nonce(),
      atMs: ports.now(),
      sourceRef: findRevision(bundle, finding.revision ?? 0)?.sourceRef,
      destinations: [
        "EventBridge",
        "Kubernetes",
        ...(ports.messengers.hasTopic ? ["SNS"] : []),
        ...new Set(receivers.map(receiverId)),
      ],
    };
  });
  // A running sender reads the outbox again before it ends, so no second one is needed.
  const isAttended = (current.sender?.untilMs ?? 0) > ports.now();
  return {
    serial,
    ongoing,
    notices: [...current.notices, ...notices].slice(-MAX_NOTICES),
    sender: notices.length > 0 && !isAttended ? newSender(ports) : current.sender,
    failures: current.failures,
  };
}

/** It does not wait for the sending. If Lambda does not take the call, the sweep makes it again. */
export async function startSender(ports: Ports, { namespace, name, outbox }: BundleState): Promise<void> {
  if (!outbox.sender) return;
  await ports.messengers.startNotify({ namespace, name, sender: outbox.sender.id }).catch((error: unknown) => {
    ports.log("warn", "sending notifications is left to the sweep", { namespace, name, error: errorMessage(error) });
  });
}

/** For the sweep. A sender that is still at work stops once it sees that it has been replaced. */
export async function resend(ports: Ports, bundle: BundleState): Promise<void> {
  if (!bundle.outbox.notices.length) return;
  const row = ports.store.bundle(bundle);
  const sender = newSender(ports);
  const isTaken = await row.update((current) =>
    current?.outbox.notices.length ? { ...current, outbox: { ...current.outbox, sender } } : undefined,
  );
  if (isTaken && row.last) await startSender(ports, row.last);
}
