import { sign } from "node:crypto";
import { LRUCache } from "lru-cache";
import { MINUTE_MS } from "../../api/units.ts";
import { getField, type Json } from "../../json/json.ts";
import { MIB } from "../../manifest/limits.ts";
import { FetchError } from "./errors.ts";
import type { Http } from "./http.ts";
import { expectOk, jsonIn } from "./responses.ts";

/** The keys of a source's Secret. They have the names that Flux gives them. */
export type Credentials = Record<string, string> | undefined;

const basic = (user: string, password: string): string =>
  `Basic ${Buffer.from(`${user.trim()}:${password.trim()}`).toString("base64")}`;

function fromDockerConfig(text: string, host: string): string {
  let auths: Json | undefined;
  try {
    auths = getField(JSON.parse(text), "auths");
  } catch {
    throw new FetchError("the .dockerconfigjson of its Secret is not JSON.");
  }
  const hostOf = (key: string): string =>
    key.replace(/^https?:\/\/|\/.*$/g, "").replace(/^(index\.|registry-1\.)(?=docker\.io$)/, "");
  const [, entry] = Object.entries(auths ?? {}).find(([key]) => hostOf(key) === hostOf(host)) ?? [];
  if (!entry) throw new FetchError(`the .dockerconfigjson of its Secret has no entry for ${host}.`);
  const [auth, username, password] = ["auth", "username", "password"].map((key) => getField(entry, key));
  return auth ? `Basic ${auth}` : basic(String(username), String(password));
}

/** The value of an Authorization header. */
export function authorizationFor(credentials: Credentials, host: string): string | undefined {
  if (!credentials) return undefined;
  const {
    username = host === "bitbucket.org" ? "x-token-auth" : "x-access-token",
    token,
    password = token,
    bearerToken,
  } = credentials;
  if (password !== undefined) return basic(username, password);
  if (bearerToken !== undefined) return `Bearer ${bearerToken.trim()}`;
  if (credentials[".dockerconfigjson"]) return fromDockerConfig(credentials[".dockerconfigjson"], host);
  if (credentials["ca.crt"] ?? credentials.caFile) return undefined;
  throw new FetchError("its Secret has none of the keys password, token, bearerToken, .dockerconfigjson and ca.crt.");
}

function appToken(appId: string, privateKey: string): string {
  const nowSeconds = Math.floor(Date.now() / 1000);
  // Dated back a minute, as GitHub advises, in case the clocks differ.
  const parts = [
    { alg: "RS256", typ: "JWT" },
    { iss: appId.trim(), iat: nowSeconds - 60, exp: nowSeconds + 540 },
  ];
  const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  try {
    return `${text}.${sign("sha256", Buffer.from(text), privateKey).toString("base64url")}`;
  } catch {
    throw new FetchError("the githubAppPrivateKey of its Secret is not a private key in PEM.");
  }
}

/** GitHub's API has a host of its own, and GitHub Enterprise Server's is under the server's. */
export function githubApi({ host, origin }: URL): string {
  return host === "github.com" || host.endsWith(".ghe.com") ? `https://api.${host}` : `${origin}/api/v3`;
}

/** A token lasts an hour, and GitHub limits how many an App may ask for. Refs that are polled together share one request. */
const appTokens = new LRUCache<string, Promise<string>>({ max: 200, ttl: 50 * MINUTE_MS });

/** Like `authorizationFor`, but it also signs in as a GitHub App, at the API of the repository's own host. */
export async function gitAuthorization(http: Http, credentials: Credentials, url: URL): Promise<string | undefined> {
  if (!credentials?.githubAppID) return authorizationFor(credentials, url.host);
  return basic("x-access-token", await installationToken(http, credentials, url, READ_CONTENTS));
}

const READ_CONTENTS = { contents: "read" };

const tokenKey = (http: Http, url: URL, permissions: object): string =>
  `${http.callerId} ${url.origin} ${JSON.stringify(permissions)}`;

/** A GitHub App's token, with no more than these permissions. */
export function installationToken(
  http: Http,
  credentials: Record<string, string>,
  url: URL,
  permissions: object,
): Promise<string> {
  const key = tokenKey(http, url, permissions);
  const known = appTokens.get(key);
  if (known) return known;
  const signingIn = signInAsApp(http, credentials, url, permissions);
  appTokens.set(key, signingIn);
  signingIn.catch(() => appTokens.delete(key));
  return signingIn;
}

/** For a token that the host has refused, as it does once the App is installed anew. */
export function forgetAppToken(http: Http, url: URL, permissions: object = READ_CONTENTS): void {
  appTokens.delete(tokenKey(http, url, permissions));
}

async function signInAsApp(
  http: Http,
  credentials: Record<string, string>,
  url: URL,
  permissions: object,
): Promise<string> {
  const { githubAppID = "", githubAppInstallationID = "", githubAppPrivateKey = "" } = credentials;
  if (!/^\d+$/.test(githubAppInstallationID.trim()))
    throw new FetchError("its Secret needs githubAppInstallationID, a number, beside githubAppID.");
  const address = new URL(`${githubApi(url)}/app/installations/${githubAppInstallationID.trim()}/access_tokens`);
  const response = await http.allowing(address.href).send(address, {
    method: "POST",
    headers: { accept: "application/vnd.github+json", "content-type": "application/json" },
    body: Buffer.from(JSON.stringify({ permissions })),
    authorization: { origin: address.origin, value: `Bearer ${appToken(githubAppID, githubAppPrivateKey)}` },
    maxBytes: MIB,
  });
  return String(jsonIn(expectOk(response, "the GitHub App's installation")).token);
}
