import * as z from "zod";
import { namespaceName, objectName } from "../../api/common.ts";
import type { HubName } from "../../api/names.ts";
import { MINUTE_MS } from "../../api/units.ts";
import type { AgentConnection } from "../../model/small-records.ts";
import { agentOf, type SpokeState, signInKeys } from "../../model/spoke.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { readSignInToken } from "../../tunnel/keys.ts";
import { type FromRelay, PROTOCOL_VERSION, parseMessage, SIGN_IN_HEADER, type ToRelay } from "../../tunnel/protocol.ts";

/** What API Gateway sends. */
export const relayRequest = z.object({
  requestContext: z.object({ eventType: z.string(), connectionId: z.string() }),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.string().optional(),
});

export interface RelayPorts {
  readSpoke(name: HubName): Promise<SpokeState | undefined>;
  connection(name: HubName): RowHandle<AgentConnection>;
  /** Has the planner look at the agent's Spoke. */
  announce(name: HubName): Promise<void>;
  post(connectionId: string, text: string): Promise<unknown>;
  now(): number;
}

const claimSchema = z.object({
  version: z.int(),
  role: z.enum(["agent", "worker"]),
  namespace: namespaceName,
  spoke: objectName,
  atMs: z.number(),
  installation: z.string().max(100).default(""),
  isRenewal: z.boolean().default(false),
});

const MAX_CLOCK_DIFFERENCE_MS = 5 * MINUTE_MS;
const [ACCEPTED, REFUSED, UPGRADE_REQUIRED] = [200, 403, 426];

/** Every refusal looks the same, so that a caller learns nothing of which Spokes exist. */
async function signIn(ports: RelayPorts, connectionId: string, token: string): Promise<number> {
  const { claim: unchecked, isSignedBy } = readSignInToken(token);
  const claim = claimSchema.safeParse(unchecked).data;
  if (!claim || Math.abs(claim.atMs - ports.now()) > MAX_CLOCK_DIFFERENCE_MS) return REFUSED;
  const name = { namespace: claim.namespace, name: claim.spoke };
  const spoke = await ports.readSpoke(name);
  const publicKey = signInKeys(spoke).find(isSignedBy);
  if (!publicKey) return REFUSED;
  if (claim.version !== PROTOCOL_VERSION) return UPGRADE_REQUIRED;
  // A worker's connection only receives, and is stored nowhere.
  if (claim.role === "worker") return ACCEPTED;

  const { installation, version, atMs: signedMs } = claim;
  const isPrinted = agentOf(spoke)?.isPrinted && agentOf(spoke)?.publicKey === publicKey;
  const row = ports.connection(name);
  const before = await row.read();
  await row.update((last) => {
    const isOfThisEnrolment = last !== undefined && signInKeys(spoke).includes(last.publicKey);
    const isReplayed = isOfThisEnrolment && signedMs <= last.signedMs;
    const isUsedUp =
      isOfThisEnrolment && isPrinted && (last.publicKey !== publicKey || last.installation !== installation);
    return isReplayed || isUsedUp
      ? undefined
      : { id: connectionId, sinceMs: ports.now(), signedMs, publicKey, installation, version };
  });
  if (row.last?.id !== connectionId) return REFUSED;
  const isNews = !claim.isRenewal || before?.publicKey !== publicKey || spoke?.contact?.error !== undefined;
  if (isNews) await ports.announce(name);
  return ACCEPTED;
}

/** A table that was emptied or restored does not know this connection, and learns of it from the agent's sign of life. */
async function signInIfForgotten(ports: RelayPorts, connectionId: string, token: string): Promise<void> {
  const claim = claimSchema.safeParse(readSignInToken(token).claim).data;
  if (!claim) return;
  const known = await ports.connection({ namespace: claim.namespace, name: claim.spoke }).read();
  if (known?.id !== connectionId) await signIn(ports, connectionId, token);
}

/** Only a connection that has signed in gets here. What it sends is encrypted for the worker, so nothing is read of it. */
async function relay(ports: RelayPorts, from: string, body: string): Promise<void> {
  const message = parseMessage<ToRelay>(body);
  if (message?.type === "hello") await ports.post(from, JSON.stringify({ from } satisfies FromRelay));
  if (message?.type === "alive") await signInIfForgotten(ports, from, String(message.token));
  if (message?.type === "forward" && typeof message.to === "string")
    await ports.post(message.to, JSON.stringify({ from, segment: message.segment } satisfies FromRelay));
}

/** The `relay` function, which is all that the agents' public address leads to. */
export async function handleRelay(
  ports: RelayPorts,
  { requestContext, headers = {}, body = "" }: z.infer<typeof relayRequest>,
): Promise<{ statusCode: number }> {
  const { eventType, connectionId } = requestContext;
  if (eventType !== "CONNECT") {
    await relay(ports, connectionId, body);
    return { statusCode: ACCEPTED };
  }
  const [, token = ""] = Object.entries(headers).find(([name]) => name.toLowerCase() === SIGN_IN_HEADER) ?? [];
  return { statusCode: await signIn(ports, connectionId, token) };
}
