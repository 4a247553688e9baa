import { type Credentials, forgetAppToken, gitAuthorization } from "../credentials.ts";
import type { Http } from "../http.ts";
import { expectOk } from "../responses.ts";
import { type GitTransport, MAX_REFS_BYTES } from "./protocol.ts";

const ADVERTISEMENT = "/info/refs?service=git-upload-pack";
/** Some hosts serve the protocol only to a user agent that begins like Git's own. */
const HEADERS = { "user-agent": "git/2 (hashgate)", "git-protocol": "version=2" };

export async function overHttp(http: Http, url: string, credentials: Credentials): Promise<GitTransport> {
  const value = await gitAuthorization(http, credentials, new URL(url));
  const authorization = value === undefined ? undefined : { origin: new URL(url).origin, value };
  // Git's own server fails on a doubled slash.
  let base = url.replace(/(?<!\/)\/+$/, "");
  return {
    async advertisement() {
      const request = { headers: HEADERS, authorization, maxBytes: MAX_REFS_BYTES };
      const response = await http.send(base + ADVERTISEMENT, request);
      if (response.status >= 400 && response.status < 500) forgetAppToken(http, new URL(url));
      expectOk(response, "the repository");
      // GitLab redirects only this request, for an address without .git. As Git does, we go on at the new address.
      if (response.url.href.endsWith(ADVERTISEMENT)) base = response.url.href.slice(0, -ADVERTISEMENT.length);
      return response.body;
    },
    async send(body, maxBytes) {
      const headers = {
        ...HEADERS,
        "content-type": "application/x-git-upload-pack-request",
        accept: "application/x-git-upload-pack-result",
      };
      const request = { method: "POST", headers, body, authorization, maxBytes };
      return expectOk(await http.send(`${base}/git-upload-pack`, request), "the repository").body;
    },
    close: () => {},
  };
}
