import * as z from "zod";
import { noticeReason, type Receiver } from "../api/notifications.ts";

/** One transition of a Bundle, until everyone has been told of it. */
const noticeSchema = z.object({
  id: z.string(),
  atMs: z.number(),
  reason: noticeReason,
  revision: z.int().optional(),
  wave: z.string().optional(),
  message: z.string(),
  sourceRef: z.string().optional(),
  /** Who is still to be told: `EventBridge`, `Kubernetes`, `SNS`, or a `receiverId`. */
  destinations: z.array(z.string()),
});

/** It is part of the Bundle's row, so a transition and its notice are one write. */
export const outboxSchema = z.object({
  /** The last serial whose rollout, promotion or rollback has been noticed. */
  serial: z.int(),
  /** The conditions that have been told of and still last, such as a halt. */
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

/** What outlives its Bundle. */
export function unsentPart(outbox: Outbox): Outbox {
  return outbox.notices.length > 0 ? { ...outbox, ongoing: [] } : { ...EMPTY_OUTBOX, serial: outbox.serial };
}

export const receiverId = ({ secretName, format = "JSON" }: Receiver): string => `Secret/${secretName} (${format})`;
