import {
  ApiGatewayManagementApiClient,
  DeleteConnectionCommand,
  PostToConnectionCommand,
} from "@aws-sdk/client-apigatewaymanagementapi";
import type { Gateway } from "../tunnel/connect.ts";
import { clientConfig } from "./client-config.ts";

let client: ApiGatewayManagementApiClient | undefined;

function isOpen(sending: Promise<unknown>): Promise<boolean> {
  return sending.then(
    () => true,
    (error: Error) => {
      if (error.name !== "GoneException") throw error;
      return false;
    },
  );
}

/** The deployment's WebSocket API. The tunnel sends again what is lost, so the client retries only once. */
export function agentGateway(url: string): Gateway & { disconnect(connectionId: string): Promise<unknown> } {
  client ??= new ApiGatewayManagementApiClient({
    ...clientConfig(5000),
    maxAttempts: 2,
    endpoint: url.replace(/^ws/, "http"),
  });
  const sender = client;
  return {
    url,
    post: (ConnectionId, Data) => isOpen(sender.send(new PostToConnectionCommand({ ConnectionId, Data }))),
    disconnect: (ConnectionId) => isOpen(sender.send(new DeleteConnectionCommand({ ConnectionId }))),
  };
}
