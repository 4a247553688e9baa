import { agentKeys } from "../../api/agents.ts";
import { errorMessage } from "../../api/error-message.ts";
import type { HubName } from "../../api/names.ts";
import { AccessRefused, type KubeApi, NoResponseError, SignInThrottled } from "../../kubernetes/api.ts";
import { readFromHub, writeToHub } from "../../kubernetes/hub.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import { agentOf, type SpokeState, signInKeys } from "../../model/spoke.ts";
import { textValues } from "../../sources/hub-inputs.ts";
import { publicKeyOf } from "../../tunnel/keys.ts";
import { KEY_PATH } from "../../tunnel/protocol.ts";
import type { Ports } from "../ports.ts";
import { loadAccess } from "../spoke-access.ts";

// An enrolment and a rotation are the same three steps. The hub's Secret gets a next key, the agent is sent it and stores
// it, and the old key is dropped once the agent has signed in with the new one. Both keys work in between, so no
// interruption locks the agent out.

/** Closes a connection whose key the Spoke no longer has. No worker would use it anyway. */
export async function cutOffIfRevoked(ports: Ports, name: HubName, spoke: SpokeState | undefined): Promise<void> {
  const row = ports.store.agentConnection(name);
  const connection = await row.read();
  if (!connection || signInKeys(spoke).includes(connection.publicKey)) return;
  // The agent may have signed in with a key that another planner has stored since.
  if (signInKeys(await ports.store.spoke(name).read()).includes(connection.publicKey)) return;
  await ports.disconnectAgent(connection.id);
  await row.update((current) => (current?.id === connection.id ? null : undefined));
}

async function sendNextKey(ports: Ports, spoke: SpokeState, credentialsKey: string): Promise<void> {
  const { nextKey = "" } = await ports.store.agentKeys(credentialsKey);
  let api: KubeApi | undefined;
  try {
    api = await ports.connect(spoke.namespace, await loadAccess(ports, spoke, undefined));
    await api.request({ method: "PUT", path: KEY_PATH, body: { key: nextKey } });
  } catch (error) {
    if (![NoResponseError, SignInThrottled, AccessRefused].some((kind) => error instanceof kind)) throw error;
    ports.log("warn", "an agent gets its next key later", { spoke: spoke.name, error: errorMessage(error) });
  } finally {
    await api?.close();
  }
}

async function dropOldKey({ hub }: Ports, { namespace, secret }: SpokeState, nextPublicKey: string): Promise<void> {
  const name = { namespace, name: secret?.name ?? "" };
  const live = await readFromHub(hub, "Secret", name);
  const nextKey = live && agentKeys.safeParse(textValues(live, true)).data?.nextKey;
  if (!live || !nextKey || publicKeyOf(nextKey) !== nextPublicKey) return;
  await writeToHub(hub, "Secret", name, { ...live, data: { key: btoa(nextKey) } }).catch((error: unknown) => {
    // Whoever changed it meanwhile has caused an event.
    if (!hasStatus(error, 409)) throw error;
  });
}

/** Takes the step that is due, if the Spoke has a next key and its agent has connected. */
export async function advanceAgentKeys(ports: Ports, spoke: SpokeState): Promise<void> {
  const agent = agentOf(spoke);
  if (!agent?.nextPublicKey) return;
  const connection = await ports.store.agentConnection(spoke).read();
  if (connection?.publicKey === agent.nextPublicKey) await dropOldKey(ports, spoke, agent.nextPublicKey);
  else if (connection?.publicKey === agent.publicKey) await sendNextKey(ports, spoke, agent.credentialsKey);
}
