import * as z from "zod";
import { noticeReason, type Receiver, receiver } from "../api/notifications.ts";
import { commitRefSchema } from "./commits.ts";
import type { Format } from "./format.ts";

/** One transition, until it has been sent to every destination. */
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

/** What a Git host is to show beside a commit. Only the latest state is sent. */
const commitStatusSchema = commitRefSchema.pick({ commit: true, repository: true }).extend({
  /** Names the Bundle and the wave. */
  context: z.string(),
  state: z.enum(["Running", "Waiting", "Success", "Failure", "Superseded"]),
  description: z.string(),
  atMs: z.number(),
  /** The `receiverId` of each host that has yet to be told. */
  destinations: z.array(z.string()),
});

/** It is part of its subject's row, so a transition and its notice are one write. */
export const outboxSchema = z.object({
  /** The serial of the last rollout, promotion or rollback that has had its notice. */
  serial: z.int(),
  /** The conditions that have had their notice and still last, such as a halt. */
  ongoing: z.array(z.string()),
  /** Oldest first. */
  notices: z.array(noticeSchema),
  /** Those of the latest commits, sent or not. */
  statuses: z.array(commitStatusSchema),
  /** The invocation of `notify` that is to send them. */
  sender: z.object({ id: z.string(), untilMs: z.number() }).optional(),
  failures: z.array(z.object({ destination: z.string(), message: z.string(), sinceMs: z.number() })),
});

export type Notice = z.infer<typeof noticeSchema>;
export type CommitStatus = z.infer<typeof commitStatusSchema>;
export type Outbox = z.infer<typeof outboxSchema>;

export const EMPTY_OUTBOX: Outbox = { serial: 0, ongoing: [], notices: [], statuses: [], failures: [] };

/** Everywhere that something has yet to be sent. */
export function openDestinations({ notices, statuses }: Outbox): string[] {
  return [...new Set([...notices, ...statuses].flatMap(({ destinations }) => destinations))];
}

/** The part of the outbox that is kept when its Bundle is deleted. */
export function unsentPart(outbox: Outbox): Outbox {
  return openDestinations(outbox).length > 0 ? { ...outbox, ongoing: [] } : { ...EMPTY_OUTBOX, serial: outbox.serial };
}

export const receiverId = ({ secretName, format = "JSON" }: Receiver): string => `Secret/${secretName} (${format})`;

const requestCountsSchema = z.object({
  /** For each minute of the last hour that had any: the minutes since 1970, and a count. */
  minutes: z.array(z.tuple([z.int(), z.int()])),
  /** The host has asked to be left alone until then. */
  quietUntilMs: z.number(),
});

/** The commit statuses that have been posted with one Secret. All of a namespace's senders share it. */
export type RequestCounts = z.infer<typeof requestCountsSchema>;

export const REQUEST_COUNTS_FORMAT: Format<RequestCounts> = {
  name: "count of requests to a Git host",
  schema: requestCountsSchema,
  migrations: [],
};

const spokeOutboxSchema = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  /** Those of the Bundles that selected the Spoke when it was lost. */
  receivers: z.array(receiver),
  outbox: outboxSchema,
});

/** It exists from when a Spoke is reported as unreachable until its return has been. Every step reads the Spoke's own row. */
export type SpokeOutbox = z.infer<typeof spokeOutboxSchema>;

export const SPOKE_OUTBOX_FORMAT: Format<SpokeOutbox> = {
  name: "outbox of a Spoke",
  schema: spokeOutboxSchema,
  migrations: [],
};
