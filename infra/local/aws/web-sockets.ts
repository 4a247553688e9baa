import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { AwsError, localArn, NotModelled } from "./account.ts";
import { Allowance } from "./allowance.ts";
import type { Gateway, Service } from "./gateway.ts";
import type { Lambda } from "./lambda.ts";
import type { Template } from "./template.ts";

/** As API Gateway documents them. */
const MAX_FRAME_BYTES = 32 * 1024;
const MAX_MESSAGE_BYTES = 128 * 1024;

export interface Message {
  connectionId: string;
  direction: "FromClient" | "ToClient";
  text: string;
}

/** What becomes of a message: it arrives after so many milliseconds, it is lost, or its connection is cut. */
export type Fate = number | "Lost" | "Cut";

interface Open {
  socket: WebSocket;
  headers: IncomingMessage["headers"];
  idle: NodeJS.Timeout;
}

/** The template's WebSocket API, with its management calls. */
export class WebSocketApi {
  /** API Gateway's, unless a test shortens them. They apply to connections that are opened afterwards. */
  readonly limits = { idleMs: 10 * 60_000, lifeMs: 120 * 60_000 };
  /** Sees every message. Different delays put messages out of order. */
  fateOf: (message: Message) => Fate = () => 0;
  readonly #lambda: Lambda;
  readonly #functionArn: string;
  readonly #arn: string;
  readonly #stage: string;
  readonly #allowances: Record<"connects" | "messages", Allowance>;
  readonly #open = new Map<string, Open>();
  readonly #server: Server;
  readonly #sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_FRAME_BYTES });

  /** Undefined if the template has none. */
  static async start(template: Template, lambda: Lambda, gateway: Gateway): Promise<WebSocketApi | undefined> {
    if (template.all("AWS::ApiGatewayV2::Api").length === 0) return undefined;
    const api = new WebSocketApi(template, lambda, gateway);
    await once(api.#server.listen(template.webSocketPort, "127.0.0.1"), "listening");
    gateway.services.set("execute-api", api.#service);
    return api;
  }

  private constructor(template: Template, lambda: Lambda, gateway: Gateway) {
    const { ApiId, StageName, DefaultRouteSettings, RouteSettings } =
      template.find("AWS::ApiGatewayV2::Stage").properties;
    const allowanceOf = (given: typeof DefaultRouteSettings): Allowance =>
      new Allowance(given.ThrottlingRateLimit, given.ThrottlingBurstLimit);
    this.#allowances = { connects: allowanceOf(RouteSettings.$connect), messages: allowanceOf(DefaultRouteSettings) };
    this.#lambda = lambda;
    this.#stage = StageName;
    this.#arn = localArn("execute-api", `${ApiId}/${StageName}`);
    this.#functionArn =
      /functions\/(.*)\/invocations$/.exec(
        template.find("AWS::ApiGatewayV2::Integration").properties.IntegrationUri,
      )?.[1] ?? "";
    const mayInvoke = template
      .all("AWS::Lambda::Permission")
      .some(
        ({ properties }) =>
          properties.Principal === "apigateway.amazonaws.com" && properties.FunctionName === this.#functionArn,
      );
    if (!mayInvoke) throw new Error(`API Gateway may not invoke ${this.#functionArn}.`);
    this.#server = createServer({ keepAliveTimeout: 3_600_000 }, gateway.serve);
    this.#server.on("upgrade", (request, socket, head) => void this.#connect(request, socket, head));
  }

  /** By id, with the headers that each was opened with. */
  get connections(): Map<string, IncomingMessage["headers"]> {
    return new Map([...this.#open].map(([id, { headers }]) => [id, headers]));
  }

  cut(connectionId: string): void {
    this.#open.get(connectionId)?.socket.terminate();
  }

  async stop(): Promise<void> {
    for (const id of this.#open.keys()) this.cut(id);
    this.#server.close().closeAllConnections();
  }

  #isThrottled(kind: "connects" | "messages"): boolean {
    if (this.#allowances[kind].isSpent) return true;
    this.#allowances[kind].spend(1);
    return false;
  }

  async #invoke(eventType: string, connectionId: string, fields: object): Promise<number> {
    const event = JSON.stringify({ requestContext: { eventType, connectionId }, ...fields });
    const outcome = await this.#lambda.invoke(this.#functionArn, event).catch(() => undefined);
    return outcome && "payload" in outcome ? JSON.parse(outcome.payload).statusCode : 502;
  }

  async #connect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on("error", () => {});
    const id = randomBytes(11).toString("base64").replaceAll("/", "_").replaceAll("+", "-");
    const refusal = request.url !== `/${this.#stage}` ? 403 : this.#isThrottled("connects") ? 429 : undefined;
    const status = refusal ?? (await this.#invoke("CONNECT", id, { headers: request.headers }));
    if (status === 200)
      this.#sockets.handleUpgrade(request, socket, head, (opened) => this.#serve(id, opened, request));
    else
      socket.end(
        `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ndate: ${new Date().toUTCString()}\r\ncontent-length: 0\r\n\r\n`,
      );
  }

  #serve(connectionId: string, socket: WebSocket, { headers }: IncomingMessage): void {
    const [idle, life] = [this.limits.idleMs, this.limits.lifeMs].map((ms) =>
      setTimeout(() => socket.close(1001), ms),
    ) as [NodeJS.Timeout, NodeJS.Timeout];
    this.#open.set(connectionId, { socket, headers, idle });
    socket.on("error", () => {});
    socket.on("close", () => {
      for (const timer of [idle, life]) clearTimeout(timer);
      this.#open.delete(connectionId);
    });
    socket.on("message", (bytes, isBinary) => {
      if (isBinary) socket.close(1003);
      if (isBinary || this.#isThrottled("messages")) return;
      const body = String(bytes);
      this.#pass(
        { connectionId, direction: "FromClient", text: body },
        () => void this.#invoke("MESSAGE", connectionId, { body }),
      );
    });
  }

  #pass(message: Message, arrive: () => void): void {
    this.#open.get(message.connectionId)?.idle.refresh();
    const fate = this.fateOf(message);
    if (fate === "Cut") this.cut(message.connectionId);
    else if (fate === 0) arrive();
    else if (fate !== "Lost") setTimeout(arrive, fate).unref();
  }

  readonly #service: Service = ({ incoming: { method }, url, body }) => {
    const [, stage, encoded] = /^\/([^/]+)\/@connections\/([^/]+)$/.exec(url.pathname) ?? [];
    if (stage !== this.#stage || !encoded || (method !== "POST" && method !== "DELETE"))
      throw new NotModelled(`the request ${method} ${url.pathname}`);
    const connectionId = decodeURIComponent(encoded);
    return {
      name: method === "POST" ? "PostToConnection" : "DeleteConnection",
      needs: [
        { action: "execute-api:ManageConnections", resource: `${this.#arn}/${method}/@connections/${connectionId}` },
      ],
      answer: (response) => {
        const socket = this.#open.get(connectionId)?.socket;
        if (!socket) throw new AwsError("GoneException", "The connection has gone.", 410);
        if (body.length > MAX_MESSAGE_BYTES)
          throw new AwsError("PayloadTooLargeException", "The message is too large.", 413);
        const text = String(body);
        if (method === "DELETE") socket.close(1000);
        else this.#pass({ connectionId, direction: "ToClient", text }, () => socket.send(text));
        response.writeHead(method === "POST" ? 200 : 204).end();
      },
    };
  };
}
