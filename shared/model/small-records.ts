import * as z from "zod";
import { type AgentKeys, agentKeys } from "../api/agents.ts";
import type { FollowedValues } from "../render/values.ts";
import type { Format } from "./format.ts";

const clusterRecordSchema = z.object({ spoke: z.string(), endpointHash: z.string() });

/** Which Spoke of a hub namespace stands for a cluster. */
export type ClusterRecord = z.infer<typeof clusterRecordSchema>;

export const CLUSTER_FORMAT: Format<ClusterRecord> = { name: "cluster", schema: clusterRecordSchema, migrations: [] };

export const FOLLOWED_FORMAT: Format<FollowedValues> = {
  name: "followed values",
  schema: z.record(z.string(), z.record(z.string(), z.string())),
  migrations: [],
};

export const HEARTBEAT_FORMAT: Format<{ heardMs: number }> = {
  name: "heartbeat",
  schema: z.object({ heardMs: z.number() }),
  migrations: [],
};

export const KUBECONFIG_FORMAT: Format<string> = { name: "kubeconfig", schema: z.string(), migrations: [] };

const unindexedSchema = z.object({
  /** Of the Bundle's row whose claims the index lacks. That row may not have been written yet. */
  version: z.int(),
  /** Its objects cannot be listed, so nobody tries again until the Bundle changes. */
  isFinal: z.boolean(),
});

/** Says that a prune has to ask this Bundle, because the claim index may lack some of what it wants. */
export type Unindexed = z.infer<typeof unindexedSchema>;

export const UNINDEXED_FORMAT: Format<Unindexed> = {
  name: "unindexed Bundle",
  schema: unindexedSchema,
  migrations: [],
};

/** The names of the Bundles that may want an object of one slot of the claim index. */
export const CLAIMANTS_FORMAT: Format<string[]> = { name: "claimants", schema: z.array(z.string()), migrations: [] };

const endpointSchema = z.object({ accessHash: z.string(), server: z.string(), ca: z.string() });

/** What EKS last said of the cluster that has this `accessHash`. It is larger than the Spoke's row, which every step reads. */
export type EndpointRecord = z.infer<typeof endpointSchema>;

export const ENDPOINT_FORMAT: Format<EndpointRecord> = { name: "EKS endpoint", schema: endpointSchema, migrations: [] };

/** When a release of stored format 3 or later first served a hub namespace. */
export const UPGRADE_FORMAT: Format<{ atMs: number }> = {
  name: "upgrade",
  schema: z.object({ atMs: z.number() }),
  migrations: [],
};

const agentConnectionSchema = z.object({
  /** API Gateway's. Posting to it is the only way to learn whether it is still open. */
  id: z.string(),
  sinceMs: z.number(),
  /** From the agent's sign-in. No earlier one is accepted after it. */
  signedMs: z.number(),
  publicKey: z.string(),
  installation: z.string(),
  version: z.int(),
});

/** An agent's last connection. Only the relay function writes it. */
export type AgentConnection = z.infer<typeof agentConnectionSchema>;

export const AGENT_CONNECTION_FORMAT: Format<AgentConnection> = {
  name: "connection of an agent",
  schema: agentConnectionSchema,
  migrations: [],
};

export const AGENT_KEYS_FORMAT: Format<AgentKeys> = { name: "keys of an agent", schema: agentKeys, migrations: [] };
