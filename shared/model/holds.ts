import * as z from "zod";
import { windowRule } from "../api/delivery-window.ts";
import { labelSelector } from "../api/selector.ts";
import type { Format } from "./format.ts";
import { unchanged } from "./migrations/from-v2.ts";
import { newEntriesSchema } from "./record.ts";
import { signatureSchema } from "./revision.ts";

export const pauseSchema = signatureSchema.extend({
  /** It ends by itself then. */
  untilMs: z.number().optional(),
  reason: z.string().optional(),
});

/** A DeliveryWindow. An invalid one keeps whichever of its selectors can be read. */
export const windowSchema = z.object({
  name: z.string(),
  spokeSelector: labelSelector,
  bundleSelector: labelSelector,
  /** `unread` stands for all the windows of a namespace, which could not be listed. */
  rule: z.union([z.object({ fault: z.string() }), z.object({ unread: z.string() }), windowRule]),
});

const holdsSchema = z.object({
  /** From `hashgate pause --all`. */
  pause: pauseSchema.optional(),
  /** Sorted by name. */
  windows: z.array(windowSchema),
  /** Written with a change to the windows, and cleared once the namespace's Bundles are requeued. */
  requeueToken: z.string().optional(),
  newEntries: newEntriesSchema,
});

export type Pause = z.infer<typeof pauseSchema>;
export type StoredWindow = z.infer<typeof windowSchema>;

/** What holds deliveries back across a hub namespace. It is one row, because a worker reads it for every spoke. */
export type Holds = z.infer<typeof holdsSchema>;

export const NO_HOLDS: Holds = { windows: [] };

export const HOLDS_FORMAT: Format<Holds> = {
  name: "holds",
  schema: holdsSchema,
  migrations: [(pause) => ({ pause, windows: [] }), unchanged],
};

/** The pause, unless its time is up. */
export function activePause(pause: Pause | undefined, nowMs: number): Pause | undefined {
  return (pause?.untilMs ?? Number.POSITIVE_INFINITY) > nowMs ? pause : undefined;
}

const formerPauseSchema = z.object({ pause: pauseSchema, goneMs: z.number() });

/** The pause of a Spoke that is absent from the hub. It holds again if a Spoke of that name comes back. */
export type FormerPause = z.infer<typeof formerPauseSchema>;

export const FORMER_PAUSE_FORMAT: Format<FormerPause> = {
  name: "pause of an absent Spoke",
  schema: formerPauseSchema,
  migrations: [],
};

/** Why these windows are not known, if they are not. */
export function whyUnread(windows: StoredWindow[]): string | undefined {
  return windows.flatMap(({ rule }) => ("unread" in rule ? rule.unread : [])).at(0);
}
