import type { EndpointRecord } from "../model/small-records.ts";
import { agentOf, type SpokeState, signInKeys } from "../model/spoke.ts";
import type { AgentAddress } from "../tunnel/connect.ts";
import type { Ports, SpokeAccess } from "./ports.ts";

/** An agent accepts only the key that it signed in with. */
async function agentAddress({ store }: Ports, spoke: SpokeState): Promise<AgentAddress | undefined> {
  const [agent, connection] = [agentOf(spoke), await store.agentConnection(spoke).read()];
  if (!agent || !connection || !signInKeys(spoke).includes(connection.publicKey)) return undefined;
  const { key, nextKey = key } = await store.agentKeys(agent.credentialsKey);
  return {
    spoke: { namespace: spoke.namespace, name: spoke.name },
    key: connection.publicKey === agent.publicKey ? key : nextKey,
    connectionId: connection.id,
    connectedMs: connection.sinceMs,
  };
}

/** What it takes to connect to a Spoke that has credentials of its own. */
export async function loadAccess(
  ports: Ports,
  spoke: SpokeState,
  known: EndpointRecord | undefined,
): Promise<SpokeAccess> {
  const { access, accessHash } = spoke;
  if ("agent" in access) return { agent: await agentAddress(ports, spoke) };
  if ("credentialsKey" in access) return { kubeconfig: await ports.store.kubeconfig(access.credentialsKey) };
  if (!("eks" in access)) throw new Error(`the Spoke ${spoke.name} has no credentials of its own`);
  const endpoint = known?.accessHash === accessHash ? { server: known.server, ca: known.ca } : undefined;
  return { ...access, accessHash, endpoint };
}
