import { posix } from "node:path";
import { asUrl } from "../../../api/urls.ts";
import { GitConnection } from "./connection.ts";

/** The address that a .gitmodules file gives for the submodule at `path`. A relative one is taken from the parent's. */
export function submoduleUrl(gitmodules: string, path: string, parentUrl: string): string | undefined {
  const setting = (section: string, name: string): string | undefined =>
    new RegExp(`^[ \\t]*${name}[ \\t]*=(.*)$`, "im")
      .exec(section)?.[1]
      ?.trim()
      .replace(/^"(.*)"$/, "$1");
  const section = gitmodules.split(/^[ \t]*\[/m).find((each) => setting(each, "path") === path);
  const url = section && setting(section, "url");
  if (!url || !/^\.\.?\//.test(url)) return url;
  const [, start = "", parentPath = ""] = /^([a-z]+:\/\/[^/]+\/|[^/:]+:)(.*)$/.exec(parentUrl) ?? [];
  return start + posix.join(parentPath, url);
}

const isOverSsh = (url: string): boolean => asUrl(url).startsWith("ssh:");

/**
 * A submodule on the parent's own host is read in the parent's way, over SSH or HTTPS, since that is what its credentials
 * are for. Any other host gets no credentials.
 */
export function reachedLike(parent: GitConnection, url: string): GitConnection {
  const [own, parents] = [URL.parse(asUrl(url)), new URL(asUrl(parent.url))];
  if (own?.hostname !== parents.hostname) return new GitConnection(parent.http, url, undefined);
  if (isOverSsh(url) !== isOverSsh(parent.url))
    return new GitConnection(parent.http, new URL(own.pathname, parents).href, parent.credentials);
  const isSameServer = own.protocol === parents.protocol && own.port === parents.port;
  return new GitConnection(parent.http, url, isSameServer ? parent.credentials : undefined);
}
