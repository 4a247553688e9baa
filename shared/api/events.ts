import * as z from "zod";
import { namespaceName, objectName } from "./common.ts";

export const EVENT_SOURCE = "hashgate.forwarder";
export const EVENT_DETAIL_TYPE = "Hub objects changed";
export const MAX_IDENTITIES_PER_EVENT = 100;

/** An `Agent` has the name of its Spoke. The relay function sends it when the agent has signed in. */
const identity = z.object({
  kind: z.enum([
    "Bundle",
    "BundleSet",
    "Spoke",
    "SpokeSet",
    "DeliveryWindow",
    "SpokeGrant",
    "ConfigMap",
    "Secret",
    "Agent",
  ]),
  namespace: namespaceName,
  name: objectName,
});

/** An event's `detail`. It names objects and never includes their content. */
export const eventDetail = z.object({
  format: z.literal(1),
  changed: z.array(identity).max(MAX_IDENTITIES_PER_EVENT),
  /** Sent every few minutes and at start, so that a silent forwarder is noticed. */
  heartbeat: z.object({ droppedEdits: z.int().min(0) }).optional(),
});

export type HubIdentity = z.infer<typeof identity>;
/** The kinds of object on the hub. */
export type HubKind = Exclude<HubIdentity["kind"], "Agent">;
export type EventDetail = z.infer<typeof eventDetail>;
