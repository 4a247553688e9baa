import * as z from "zod";
import { noticeReason, type Receiver } from "../api/notifications.ts";

/** One transition of a Bundle, until it has been sent to every destination. */
const noticeSchema = z.object({
  id: z.string(),
  atMs: z.number(),
  reason: noticeReason,
  revision: z.int().optional(),
  wave: z.string().optional(),
  message: z.string(),
  sourceRef: z.string().optional(),
  /** Where it has yet to be sent: `EventBridge`, `Kubernetes`, `SNS`, or a `receiverId`. */
  destinations: z.array(z.string()),
});

/** It is part of the Bundle's row, so a transition and its notice are one write. */
export const outboxSchema = z.object({
  /** The serial of the last rollout, promotion or rollback that has had its notice. */
  serial: z.int(),
  /** The conditions that have had their notice and still last, such as a halt. */
  ongoing: z.array(z.string()),
  /** Oldest first. */
  notices: z.array(noticeSchema),
  /** The invocation of `notify` that is to send them. */
  sender: z.object({ id: z.string(), untilMs: z.number() }).optional(),
  failures: z.array(z.object({ destination: z.string(), message: z.string(), sinceMs: z.number() })),
});

export type Notice = z.infer<typeof noticeSchema>;
export type Outbox = z.infer<typeof outboxSchema>;

export const EMPTY_OUTBOX: Outbox = { serial: 0, ongoing: [], notices: [], failures: [] };

/** The part of the outbox that is kept when its Bundle is deleted. */
export function unsentPart(outbox: Outbox): Outbox {
  return outbox.notices.length > 0 ? { ...outbox, ongoing: [] } : { ...EMPTY_OUTBOX, serial: outbox.serial };
}

export const receiverId = ({ secretName, format = "JSON" }: Receiver): string => `Secret/${secretName} (${format})`;
