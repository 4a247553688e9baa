import { type AgentKeys, agentKeys } from "../../shared/api/agents.ts";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import type { LiveObject } from "../../shared/kubernetes/resources.ts";
import { textValues } from "../../shared/sources/hub-inputs.ts";
import { ask, type HubSession } from "./requests.ts";

// The Secret on the hub that has an agent's keys.

export const SPOKE_ADD_MANAGER = "hashgate-spoke-add";

export async function readAgentKeys(
  { api, namespace }: HubSession,
  name: string,
): Promise<{ keys: AgentKeys; secret: LiveObject } | undefined> {
  const secret = await readFromHub(api, "Secret", { namespace, name });
  if (!secret) return undefined;
  const keys = agentKeys.safeParse(textValues(secret, true)).data;
  if (!keys)
    throw new Error(
      `The Secret ${name} exists, and has no agent's key. Delete it, or choose another name for the Spoke.`,
    );
  return { keys, secret };
}

/** `secret` is the version that it replaces, so that a key which the agent has just been given is never lost. */
export async function writeAgentKeys(
  hub: HubSession,
  name: string,
  keys: AgentKeys,
  secret: LiveObject | undefined,
): Promise<void> {
  const data = Object.fromEntries(Object.entries(keys).map(([field, text]) => [field, btoa(text)]));
  const body = { apiVersion: "v1", kind: "Secret", metadata: { name }, ...secret, data };
  const write = secret ? ({ method: "PUT", name } as const) : ({ method: "POST" } as const);
  await ask(hub, { ...write, resource: "secrets", query: { fieldManager: SPOKE_ADD_MANAGER }, body });
}
