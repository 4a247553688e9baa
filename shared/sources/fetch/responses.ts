import type { IncomingHttpHeaders } from "node:http";
import { MIB } from "../../manifest/limits.ts";
import { FetchError, HostUnavailable, NotFound } from "./errors.ts";

export interface HttpResponse {
  /** The address that answered, after any redirects. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  /** The raw bytes. `fetch` would decompress an archive sent with Content-Encoding: gzip, and so change its digest. */
  body: Buffer;
}

export async function readAtMost(maxBytes: number, response: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of response) {
    size += piece.length;
    if (size > maxBytes) throw new FetchError(`the download passes the limit of ${maxBytes / MIB} MiB.`);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** `what` is the thing that was asked for, such as "the repository". */
export function expectOk(response: HttpResponse, what: string): HttpResponse {
  const { status, url } = response;
  if (status >= 200 && status < 300) return response;
  if (status === 401 || status === 403)
    throw new FetchError(`${url.host} refused access to ${what} (${status}). Check secretName and its credentials.`);
  if (status === 404) throw new NotFound(`${url.host} does not have ${what}, or the credentials may not see it (404).`);
  const message = `${url.host} answered ${status} when asked for ${what}.`;
  throw status >= 500 || status === 408 ? new HostUnavailable(message) : new FetchError(message);
}

export function jsonIn({ body, url }: HttpResponse): Record<string, unknown> {
  try {
    return { ...JSON.parse(body.toString()) };
  } catch {
    throw new FetchError(`${url.host} did not answer with JSON. Check the url.`);
  }
}
