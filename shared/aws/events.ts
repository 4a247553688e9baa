import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { clientConfig } from "./client-config.ts";

let client: EventBridgeClient | undefined;

/** Sends at most ten events. @throws unless the bus accepted every one */
export async function putEvents(
  busName: string,
  source: string,
  events: { type: string; detail: object }[],
): Promise<void> {
  client ??= new EventBridgeClient(clientConfig());
  const Entries = events.map(({ type, detail }) => ({
    EventBusName: busName,
    Source: source,
    DetailType: type,
    Detail: JSON.stringify(detail),
  }));
  // A 200 response can still report failures.
  const failure = (await client.send(new PutEventsCommand({ Entries }))).Entries?.find(({ ErrorCode }) => ErrorCode);
  if (failure) throw new Error(`EventBridge did not take an event: ${failure.ErrorCode}`);
}
