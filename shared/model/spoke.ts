import * as z from "zod";
import { values } from "../api/common.ts";
import { eksCluster } from "../api/spoke.ts";
import { serviceAccount } from "../api/spoke-grant.ts";
import { hashJson } from "../json/hash.ts";
import type { Format } from "./format.ts";
import { pauseSchema, windowSchema } from "./holds.ts";
import { spokeStateFromV1 } from "./migrations/from-v1.ts";
import { unchanged } from "./migrations/from-v2.ts";
import { unreachableReasonSchema } from "./reasons.ts";
import { newEntriesSchema } from "./record.ts";

const accessErrorSchema = z.object({ reason: unreachableReasonSchema, message: z.string() });

/** How the last attempt to reach the cluster went. */
const contactSchema = z.object({
  /** Absent if the cluster responded. */
  error: accessErrorSchema.optional(),
  /** When it last went from reachable to unreachable, or back. */
  sinceMs: z.number(),
  /** When it was last probed, or last responded differently than before. 0 while new credentials wait for a probe. */
  triedMs: z.number(),
});

const labelsSchema = z.record(z.string(), z.string());

/** The Spoke is that of this name in the owner's namespace. Its credentials stay there, where the team cannot read. */
const grantedAccessSchema = z.object({ owner: z.string(), serviceAccount });

/** The keys themselves are in the bucket, where no policy for people reaches. */
const agentAccessSchema = z.object({
  credentialsKey: z.string(),
  publicKey: z.string(),
  /** During an enrolment or a rotation. */
  nextPublicKey: z.string().optional(),
  /** The first key was printed, and so is good for one installation. */
  isPrinted: z.boolean(),
});

/** What the planner last read from the hub. */
const spokeConfigSchema = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  labels: labelsSchema,
  values,
  /** `spec.paused`. */
  isPaused: z.boolean(),
  access: z.union([
    z.object({ eks: eksCluster }),
    z.object({ credentialsKey: z.string() }),
    z.object({ agent: agentAccessSchema }),
    z.object({ error: accessErrorSchema }),
    z.object({ grant: grantedAccessSchema }),
  ]),
  /** Changes with the credentials. */
  accessHash: z.string(),
  /** Changes with the cluster's address. */
  endpointHash: z.string(),
  secret: z.object({ name: z.string(), version: z.string() }).optional(),
  /** A hash of the Spoke and the version of its Secret. While it matches the hub, there is nothing to plan. */
  fingerprint: z.string(),
});

const spokeStateSchema = spokeConfigSchema.extend({
  /**
   * Written together with any change that the Spoke's Bundles must hear of, and cleared once they are requeued.
   * If a function dies in between, the sweep finds the token and requeues them.
   */
  requeueToken: z.string().optional(),
  newEntries: newEntriesSchema,
  /** Its labels before that change, so that Bundles which no longer select it are requeued too. */
  formerLabels: labelsSchema.optional(),
  /** From `hashgate pause`. */
  pause: pauseSchema.optional(),
  /** For a granted Spoke: its owner's pause. The team's `resume` does not lift it. */
  ownerPause: pauseSchema.optional(),
  /** Of a granted Spoke: those of its owner's DeliveryWindows that select it. */
  ownerWindows: z.array(windowSchema).optional(),
  /** Why it is not clear which cluster or account this name stands for. Nothing is sent to it meanwhile. */
  conflict: z.string().optional(),
  /** The UID of the cluster's kube-system namespace. */
  clusterUID: z.string().optional(),
  /** Read when a Bundle first needs them, and from then on at each audit. `Capabilities` documents the fields. */
  capabilities: z.object({ version: z.string(), apisKey: z.string() }).optional(),
  /** `SpokeFacts` documents it. It matters only once `capabilities` has changed, and so is not part of `spokeHash`. */
  broughtApis: z.record(z.string(), z.object({ revision: z.int(), apis: z.array(z.string()) })).optional(),
  /** The claim index has what every Bundle wants here. It ends with any change to what rendering reads of the Spoke. */
  hasIndexedClaims: z.boolean().optional(),
  contact: contactSchema.optional(),
  /** When an audit last covered everything on it. */
  auditedMs: z.number().optional(),
});

/** A Spoke's row in the table. With it, only a Spoke's own event needs the hub. */
export type SpokeState = z.infer<typeof spokeStateSchema>;
export type SpokeConfig = z.infer<typeof spokeConfigSchema>;
export type AccessError = z.infer<typeof accessErrorSchema>;

export const SPOKE_STATE_FORMAT: Format<SpokeState> = {
  name: "Spoke state",
  schema: spokeStateSchema,
  migrations: [spokeStateFromV1, unchanged],
};

/** Undefined for a Spoke of the namespace's own. */
export function grantOf(spoke: SpokeConfig | undefined): z.infer<typeof grantedAccessSchema> | undefined {
  return spoke && "grant" in spoke.access ? spoke.access.grant : undefined;
}

export type AgentAccess = z.infer<typeof agentAccessSchema>;

export function agentOf(spoke: SpokeConfig | undefined): AgentAccess | undefined {
  return spoke && "agent" in spoke.access ? spoke.access.agent : undefined;
}

/** The public keys with which the Spoke's agent may sign in. */
export function signInKeys(spoke: SpokeConfig | undefined): string[] {
  const { publicKey, nextPublicKey } = agentOf(spoke) ?? {};
  return [publicKey, nextPublicKey].filter((key) => key !== undefined);
}

/** A reconcile asks several times for each spoke, and rows are never changed in place. */
const knownHashes = new WeakMap<object, string>();

/** A hash of all that rendering reads of a Spoke, but its name. */
export function spokeHash(spoke: Pick<SpokeState, "labels" | "values" | "capabilities">): string {
  const hash = knownHashes.get(spoke) ?? hashJson([spoke.labels, spoke.values, spoke.capabilities]).slice(-16);
  knownHashes.set(spoke, hash);
  return hash;
}

export function rendersAlike(a: SpokeState, b: SpokeState): boolean {
  return spokeHash(a) === spokeHash(b) && hashJson(a.broughtApis ?? null) === hashJson(b.broughtApis ?? null);
}

const renderInputsSchema = spokeStateSchema.pick({ labels: true, values: true, capabilities: true });

/** What rendering read of a Spoke before an edit. It is kept so that what was written then can be rendered again. */
export const FORMER_SPOKE_FORMAT: Format<z.infer<typeof renderInputsSchema>> = {
  name: "former labels and values of a Spoke",
  schema: renderInputsSchema,
  migrations: [],
};

/** Its credentials have changed, and may lead to another cluster. The sweep probes it if the planner could not. */
export const isProbeDue = (spoke: SpokeState): boolean => spoke.contact?.triedMs === 0 && !grantOf(spoke);
