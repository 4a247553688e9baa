import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import * as z from "zod";
import { describeIssues } from "../../shared/api/common.ts";
import { errorMessage } from "../../shared/api/error-message.ts";
import { stringifyJson } from "../../shared/json/json.ts";
import { NoAnswer } from "../../shared/report/answers.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { CommandRefused } from "../fleet/functions.ts";
import { ACTS, READS } from "./api.ts";
import { ASSET_TYPES, type Assets, loadAssets } from "./assets.ts";
import { FleetWatch } from "./fleet-watch.ts";
import { isSameSecret, SECURITY_HEADERS, whyForeign } from "./guard.ts";
import { CannotAct } from "./intent.ts";

export interface ConsoleServer {
  /** With the launch token. */
  url: string;
  /** Redirects to `url`, once. It goes on the browser's command line, which other local users can read. */
  oneTimeUrl: string;
  close(): Promise<void>;
}

interface Site {
  watch: FleetWatch;
  assets: Assets;
  token: string;
  oneTimeCode?: string;
}

/** A pause may name every spoke. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;

class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

function readBody(request: IncomingMessage): Promise<unknown> {
  if (request.headers["content-type"] !== "application/json") throw new Refusal(415, "Send application/json.");
  if (Number(request.headers["content-length"]) <= MAX_BODY_BYTES) return json(request);
  throw new Refusal(413, `Send a Content-Length of at most ${MAX_BODY_BYTES}.`);
}

async function answerApi({ watch, token }: Site, request: IncomingMessage, url: URL): Promise<unknown> {
  if (!isSameSecret(request.headers.authorization, `Bearer ${token}`)) {
    throw new Refusal(401, "Open the address that `hashgate ui` printed. Its token is new at every launch.");
  }
  const routes = request.method === "POST" ? ACTS : request.method === "GET" ? READS : {};
  const route = new Map<string, (watch: FleetWatch, input: unknown) => Promise<unknown>>(Object.entries(routes)).get(
    url.pathname.slice("/api/".length),
  );
  if (!route) throw new Refusal(404, `There is no ${request.method} ${url.pathname}.`);
  return route(watch, request.method === "POST" ? await readBody(request) : Object.fromEntries(url.searchParams));
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(stringifyJson(body));
}

/** Static files contain no data, so they need no token. Every view's URL gets index.html. */
async function serve(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const foreign = whyForeign(request.headers);
  if (foreign) throw new Refusal(403, foreign);
  const url = new URL(`http://127.0.0.1${request.url}`);
  if (url.pathname.startsWith("/api/")) return sendJson(response, 200, await answerApi(site, request, url));
  if (request.method !== "GET" && request.method !== "HEAD") throw new Refusal(405, "Pages are only read.");
  if (site.oneTimeCode && isSameSecret(url.pathname, `/open/${site.oneTimeCode}`)) {
    site.oneTimeCode = undefined;
    return void response.writeHead(303, { location: `/?token=${site.token}` }).end();
  }
  const asked = url.pathname.slice(1);
  const name = (site.assets.has(asked) ? asked : "index.html") as keyof typeof ASSET_TYPES;
  response.writeHead(200, { "content-type": ASSET_TYPES[name] }).end(site.assets.get(name));
}

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof z.ZodError) return new Refusal(400, describeIssues(error, "request"));
  if (error instanceof SyntaxError) return new Refusal(400, "The request is not JSON.");
  if (error instanceof CannotAct || error instanceof CommandRefused) return new Refusal(409, error.message);
  return new Refusal(error instanceof NoAnswer ? 404 : 502, errorMessage(error));
}

/** Port 0 takes a free one. */
export async function startConsole(fleet: Fleet, port: number): Promise<ConsoleServer> {
  const watch = new FleetWatch(fleet);
  void watch.refresh();
  const secret = (): string => randomBytes(24).toString("base64url");
  const site: Site = { watch, assets: await loadAssets(), token: secret(), oneTimeCode: secret() };
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(SECURITY_HEADERS)));
    serve(site, request, response).catch((error: unknown) => {
      const { status, message } = refusalFor(error);
      sendJson(response, status, { message });
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`Cannot listen on 127.0.0.1:${port} (${code}). Give another --port, or none for a free one.`);
  });
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/?token=${site.token}`,
    oneTimeUrl: `${origin}/open/${site.oneTimeCode}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
