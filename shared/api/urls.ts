// The address prefixes that a hub namespace may use, such as https://github.com/acme/ or oci://*.example.com.

/** The URL prefixes that the local fleet allows. */
export const LOOPBACK_URLS = ["http://127.0.0.1:*", "ssh://127.0.0.1:*"];

const PREFIX =
  /^(https?|oci|ssh):\/\/(?:(?<=ssh:\/\/)[\w.-]+@)?(\*|(?:\*\.)?[a-z0-9.-]+|\[[0-9a-f:]+\])(?::(\*|\d{1,5}))?(\/[^*?#\\\s]*)?$/i;
/** Servers disagree on whether these end a path segment, so a path that contains one could escape its prefix. */
const AMBIGUOUS_PATH = /%2f|%5c|%25|\.\.;/i;

const DEFAULT_PORTS: Record<string, string> = { "https:": "443", "http:": "80", "ssh:": "22" };

/** Turns Git's short form for SSH, `user@host:path`, into a URL. Any other address stays as it is. */
export const asUrl = (address: string): string => address.replace(/^([\w.-]+@[\w.-]+):\/?/, "ssh://$1/");

export const DOCKER_HUB = "registry-1.docker.io";

/** The host that serves the registry of this name. */
export const registryHost = (written: string): string => (written === "docker.io" ? DOCKER_HUB : written);

export const isUrlPrefix = (prefix: string): boolean => PREFIX.test(prefix);

function isUnder(url: URL, prefix: string): boolean {
  const [, scheme, host = "", port, path = ""] = PREFIX.exec(prefix) ?? [];
  if (!scheme) return false;
  const isRegistry = scheme.toLowerCase() === "oci";
  const protocol = isRegistry ? "https:" : `${scheme.toLowerCase()}:`;
  const defaultPort = DEFAULT_PORTS[protocol];
  const name = isRegistry ? registryHost(host.toLowerCase()) : host.toLowerCase();
  const folder = `${isRegistry ? "/v2" : ""}${path}`.replace(/\/+$/, "");
  const hostname = url.hostname.toLowerCase();
  const isInFolder = [folder, `${folder}.git`].some((each) => `${url.pathname}/`.startsWith(`${each}/`));
  return (
    url.protocol === protocol &&
    (name.startsWith("*") ? hostname.endsWith(name.slice(1)) : hostname === name) &&
    (port === "*" || (url.port || defaultPort) === (port ?? defaultPort)) &&
    (folder === "" || (isInFolder && !AMBIGUOUS_PATH.test(url.pathname)))
  );
}

/** Over SSH, a user name is part of the address and no credential. */
const hasCredentials = (url: URL): boolean => url.password !== "" || (url.username !== "" && url.protocol !== "ssh:");

/** A prefix ends at a whole host name and a whole segment, with or without `.git`. An address with credentials is never allowed. */
export function isUrlAllowed(address: string | URL, prefixes: string[]): boolean {
  const url = URL.parse(String(address));
  return url !== null && !hasCredentials(url) && prefixes.some((prefix) => isUnder(url, prefix));
}

/** Undefined if the address is allowed. It names only the host, since the rest of an address may be a secret. */
export function urlRefusal(address: string | URL, namespace: string, prefixes: string[]): string | undefined {
  if (isUrlAllowed(address, prefixes)) return undefined;
  const url = URL.parse(String(address));
  if (!url || !Object.hasOwn(DEFAULT_PORTS, url.protocol))
    return "the address is not an http:// or https:// URL. Correct it.";
  if (hasCredentials(url)) return "the address contains a user name or password. Remove them.";
  return `this address on ${url.protocol}//${url.host} is not among the urls of namespace ${namespace}. Add it and deploy the stack.`;
}

/** The region of a private ECR registry. Undefined for any other host. */
export const ecrRegion = (host: string): string | undefined =>
  /^\d{12}\.dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$/.exec(host)?.[1];

/** A registry's address counts as an https:// one. */
export function isSameSite(a: string, b: string): boolean {
  const [first, second] = [a, b].map((url) => URL.parse(url.replace(/^oci:/, "https:"))?.origin);
  return first === second;
}
