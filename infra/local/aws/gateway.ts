import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { AwsError, NotModelled } from "./account.ts";
import { authorize, Credentials, type Need, type Principal } from "./iam.ts";

export interface AwsRequest {
  principal: Principal;
  incoming: IncomingMessage;
  url: URL;
  body: Buffer;
  /** From X-Amz-Target, in the JSON protocols. */
  target: string;
}

/** A parsed request. The service answers it if IAM allows everything that it needs. */
export interface Operation {
  name: string;
  needs: Need[];
  answer(response: ServerResponse): Promise<void> | void;
}

export type Service = (request: AwsRequest) => Operation;

export interface AwsCall {
  caller: string;
  /** Such as "dynamodb:GetItem". */
  operation: string;
  requestBytes: number;
  atMs: number;
}

export interface Gateway {
  credentials: Credentials;
  /** By the name that requests are signed for. */
  services: Map<string, Service>;
  /** Answers a request that came to another of AWS's addresses. */
  serve(incoming: IncomingMessage, response: ServerResponse): void;
  close(): Promise<void>;
}

interface Observer {
  onCall(call: AwsCall): void;
  /** A call was denied or is not modelled, or the runner itself failed. */
  onFault(message: string): void;
}

const FAULT_CODES = new Set(["AccessDeniedException", "NotModelled", "InternalFailure"]);

/** Lambda drops idle connections without telling the function. It does not say when, so this is short. */
const IDLE_SOCKET_LIFE_MS = 10_000;

/** One loopback endpoint for every service, which checks each call against the caller's policies. */
export async function startGateway(observer: Observer): Promise<Gateway> {
  // Longer than a client keeps a socket idle, so that none is closed under a request.
  const server = createServer({ keepAliveTimeout: 3_600_000 }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const credentials = new Credentials(endpoint);
  const services = new Map<string, Service>();
  const idleSinceMs = new WeakMap<Socket, number>();
  server.on("request", async (incoming, response) => {
    const { socket } = incoming;
    const isDead = Date.now() - (idleSinceMs.get(socket) ?? Date.now()) > IDLE_SOCKET_LIFE_MS;
    response.once("finish", () => idleSinceMs.set(socket, Date.now()));
    const url = new URL(endpoint + incoming.url);
    const inHeader = /Credential=([^,]+)/.exec(incoming.headers.authorization ?? "")?.[1];
    const [accessKey = "", , , serviceName = ""] = (inHeader ?? url.searchParams.get("X-Amz-Credential") ?? "").split(
      "/",
    );
    let isRestricted = false;
    try {
      const body = Buffer.concat(await incoming.toArray());
      const principal = credentials.principalOf(accessKey);
      isRestricted = principal.isRestricted ?? false;
      if (isDead && principal.isFunction) return void socket.resetAndDestroy();
      const service = services.get(serviceName);
      if (!service) throw new NotModelled(`the service ${serviceName}`);
      const target = String(incoming.headers["x-amz-target"]).split(".").at(-1) ?? "";
      const operation = service({ principal, incoming, url, body, target });
      const name = `${serviceName}:${operation.name}`;
      observer.onCall({ caller: principal.name, operation: name, requestBytes: body.length, atMs: Date.now() });
      for (const need of operation.needs) authorize(principal, need);
      await operation.answer(response);
    } catch (cause) {
      if (incoming.readableAborted) return;
      const error = cause instanceof AwsError ? cause : new AwsError("InternalFailure", String(cause), 500);
      const isMeant = isRestricted && error.name === "AccessDeniedException";
      if (FAULT_CODES.has(error.name) && !isMeant) observer.onFault(error.message);
      sendError(response, serviceName, error);
    }
  });
  return {
    credentials,
    services,
    serve: (incoming, response) => server.emit("request", incoming, response),
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

export function sendJson(response: ServerResponse, body: unknown, status = 200): void {
  response.writeHead(status, { "content-type": "application/x-amz-json-1.1" }).end(JSON.stringify(body));
}

/** An operation of a JSON protocol whose IAM action has the operation's own name. */
export function jsonOperation(action: string, resource: string, answer: () => unknown): Operation {
  return {
    name: action.slice(action.indexOf(":") + 1),
    needs: [{ action, resource }],
    answer: async (response) => sendJson(response, await answer()),
  };
}

function sendError(response: ServerResponse, serviceName: string, { name, message, status }: AwsError): void {
  if (serviceName !== "s3" && serviceName !== "sts") {
    sendJson(response.setHeader("x-amzn-errortype", name), { __type: name, message }, status);
    return;
  }
  const text = message.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const error = `<Error><Code>${name.replace(/Exception$/, "")}</Code><Message>${text}</Message></Error>`;
  response.writeHead(status, { "content-type": "text/xml" });
  response.end(serviceName === "s3" ? error : `<ErrorResponse>${error}</ErrorResponse>`);
}
