import type { Posted, Replies } from "../../cli/console/api.ts";

const TOKEN_KEY = "hashgate-token";

/** Moves the launch token out of the address, so that an address can be copied and a new tab still works. */
export function keepToken(): void {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (!token) return;
  localStorage.setItem(TOKEN_KEY, token);
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}

/** The server has answered that it did nothing. */
export class Refused extends Error {}

async function send<Reply>(path: string, body?: object): Promise<Reply> {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}`, "content-type": "application/json" };
  const response = await fetch(`/api/${path}`, {
    headers,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch(() => {
    throw new Error("`hashgate ui` does not answer. Start it again, and open the address that it prints.");
  });
  const reply = await response.json();
  if (!response.ok) throw response.status < 500 ? new Refused(reply.message) : new Error(reply.message);
  return reply;
}

export type Read = Exclude<keyof Replies, Posted>;

export function read<Name extends Read>(name: Name, query: Record<string, string> = {}): Promise<Replies[Name]> {
  return send(`${name}?${new URLSearchParams(query)}`);
}

export function post<Name extends Posted>(name: Name, body: object): Promise<Replies[Name]> {
  return send(name, body);
}
