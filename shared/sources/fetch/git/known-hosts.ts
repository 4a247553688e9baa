import { createHmac } from "node:crypto";
import { minimatch } from "minimatch";

/** A host's public key, as OpenSSH's known_hosts has it. */
export interface HostKey {
  type: string;
  /** In base64. */
  key: string;
}

function isAbout(patterns: string, name: string): boolean {
  const [, salt, digest] = /^\|1\|([^|]+)\|(.+)$/.exec(patterns) ?? [];
  if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === digest;
  const matches = (pattern: string): boolean =>
    minimatch(name, pattern.replace(/[[\]]/g, "\\$&"), { nocase: true, noext: true, nobrace: true, nonegate: true });
  const all = patterns.split(",");
  return all.some(matches) && !all.some((pattern) => pattern.startsWith("!") && matches(pattern.slice(1)));
}

/** The keys that the text trusts for one host. Certificate authorities are not read. */
export function trustedKeys(knownHosts: string, host: string, port: number): HostKey[] {
  const name = port === 22 ? host : `[${host}]:${port}`;
  const lines = knownHosts.split("\n").map((line) => line.trim().split(/\s+/));
  const revoked = new Set(lines.filter(([marker]) => marker === "@revoked").map(([, , , key]) => key));
  return lines.flatMap(([patterns = "", type = "", key = ""]) =>
    key && !/^[#@]/.test(patterns) && !revoked.has(key) && isAbout(patterns, name) ? [{ type, key }] : [],
  );
}
