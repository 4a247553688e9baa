import { join } from "node:path";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { openHub } from "../../cli/hub/access.ts";
import { folderOf, run } from "../support/hosts.ts";
import { newCertificate, sendJson, serveHttp2, serveHttps } from "../support/loopback.ts";

// The command line must be the same user to the hub that kubectl is.

const tls = newCertificate();
afterEach(() => vi.unstubAllEnvs());

/** The headers that say who is asking, in the order of their names. */
function identityIn(rawHeaders: string[]): string[] {
  const lines = rawHeaders.flatMap((name, at) => (at % 2 === 0 ? `${name.toLowerCase()}: ${rawHeaders[at + 1]}` : []));
  return lines.filter((line) => /^(authorization|impersonate)/.test(line)).sort();
}

const impersonating = {
  token: "hunter2",
  as: "jane",
  "as-uid": "7",
  "as-groups": ["developers", "on call, eu", "system:authenticated"],
  "as-user-extra": { "example.test/reason": ["incident", "drill"] },
};

it.each([
  ["impersonates over HTTP/2", serveHttp2, impersonating],
  ["impersonates over HTTP/1.1", serveHttps, impersonating],
  ["reads a token from a file", serveHttp2, { tokenFile: "token" }],
])("%s as kubectl does", async (_, serve, user) => {
  const hub = await serve(tls, ({ rawHeaders }, response) => sendJson(response, identityIn(rawHeaders)));
  onTestFinished(hub.close);
  const config = {
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster: { server: hub.url, "certificate-authority-data": btoa(tls.cert) } }],
    users: [{ name: "u", user }],
  };
  const path = join(folderOf({ config, token: "from-file\n" }), "config");
  const wanted = JSON.parse(await run("kubectl", ["--kubeconfig", path, "get", "--raw", "/"]));
  vi.stubEnv("KUBECONFIG", path);
  const { api } = await openHub({});
  onTestFinished(api.close);
  expect((await api.request({ method: "GET", path: "/" })).body).toEqual(wanted);
});
