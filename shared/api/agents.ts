import * as z from "zod";

/** JSON: what the `relay` function needs. */
export const RELAY_VARIABLE = "HASHGATE_RELAY";
export const relaySettings = z.object({ tableName: z.string(), busName: z.string(), agentUrl: z.string() });

/** What the hub's Secret of an agent holds. While there is a `nextKey`, the agent may sign in with either. */
export const agentKeys = z.object({
  key: z.string().regex(/^[\w-]{43}$/),
  nextKey: z
    .string()
    .regex(/^[\w-]{43}$/)
    .optional(),
  /** Present while `key` is the one that `spoke add` printed. */
  printed: z.string().optional(),
});

export type AgentKeys = z.infer<typeof agentKeys>;
