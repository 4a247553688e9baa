import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openHub } from "../../cli/hub/access.ts";
import { AccessRefused } from "../../shared/kubernetes/api.ts";
import { parseKubeconfig } from "../../shared/kubernetes/kubeconfig.ts";
import { newCertificate, sendJson, serveHttp2 } from "../support/loopback.ts";

const server = "https://127.0.0.1:6443";

function kubeconfig(cluster: object = {}, user: object = {}, rest: object = {}): string {
  return dump({
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster: { server, "certificate-authority-data": btoa("CA"), ...cluster } }],
    users: [{ name: "u", user: { token: "hunter2", ...user } }],
    ...rest,
  });
}

describe("a Spoke's kubeconfig", () => {
  test.each([
    ["as written", kubeconfig()],
    ["with a BOM and CRLF", `\ufeff${kubeconfig().replaceAll("\n", "\r\n")}`],
    ["with one context and none current", kubeconfig({}, {}, { "current-context": "" })],
    ["with verification spelled out", kubeconfig({ "insecure-skip-tls-verify": false })],
    ["with a newline after the token", kubeconfig({}, { token: "hunter2\n" })],
  ])("is read %s", (_, text) => {
    expect(parseKubeconfig(text)).toEqual({ server, ca: "CA", token: "hunter2" });
  });

  test.each([
    ["exec is refused", kubeconfig({}, { exec: { command: "aws" } })],
    ["auth-provider is refused", kubeconfig({}, { "auth-provider": { name: "oidc" } })],
    ["tokenFile is refused", kubeconfig({}, { tokenFile: "token" })],
    ["client-key is refused", kubeconfig({}, { "client-key": "tls.key" })],
    ["client-certificate is refused", kubeconfig({}, { "client-certificate": "tls.crt" })],
    ["certificate-authority is refused", kubeconfig({ "certificate-authority": "ca.crt" })],
    ["TLS is always verified", kubeconfig({ "insecure-skip-tls-verify": true })],
    ["http://, https:// or socks5://", kubeconfig({ "proxy-url": "ftp://me:hunter2@127.0.0.1:3128" })],
    ["http://, https:// or socks5://", kubeconfig({ "proxy-url": "127.0.0.1:3128" })],
    ["percent-encoded", kubeconfig({ "proxy-url": "http://me:hunter2%@127.0.0.1:3128" })],
    ["impersonation", kubeconfig({}, { as: "admin" })],
    ["passwords", kubeconfig({}, { username: "me", password: "hunter2" })],
    ["https://", kubeconfig({ server: "http://127.0.0.1:8080" })],
    ["not contain a user, password", kubeconfig({ server: "https://me:hunter2@127.0.0.1" })],
    ["one line", kubeconfig({}, { token: "hunter2\nx: y" })],
    ["needs a token", kubeconfig({}, { token: null })],
    ["client-key-data", kubeconfig({}, { "client-certificate-data": btoa("CERT") })],
    ["current-context", kubeconfig({}, {}, { "current-context": "other" })],
    ["lacks the cluster or user", kubeconfig({}, {}, { users: [] })],
    ["not one YAML or JSON document", "token: [hunter2"],
    ["in UTF-8", Buffer.from(kubeconfig(), "utf16le").toString()],
    ["expected object", "hunter2"],
    ["larger than 1 MiB", "#".repeat(2 ** 20 + 1)],
  ])("is refused with the reason and no credential: %s", (reason, text) => {
    expect(() => parseKubeconfig(text)).toThrow(AccessRefused);
    expect(() => parseKubeconfig(text)).toThrow(reason);
    expect(() => parseKubeconfig(text)).not.toThrow("hunter2");
  });
});

describe("the user's own kubeconfig", () => {
  function useFiles(...texts: string[]): void {
    const dir = mkdtempSync(join(tmpdir(), "hashgate-kubeconfig-"));
    for (const [index, text] of texts.entries()) writeFileSync(join(dir, `${index}`), text);
    vi.stubEnv("KUBECONFIG", ["missing", ...texts.keys()].map((name) => join(dir, `${name}`)).join(delimiter));
    onTestFinished(() => {
      vi.unstubAllEnvs();
      rmSync(dir, { recursive: true });
    });
  }

  test("may run a plugin, and the first file to set a name wins", async () => {
    const tls = newCertificate();
    const hub = await serveHttp2(tls, ({ headers }, response) => sendJson(response, headers.authorization));
    onTestFinished(hub.close);
    const exec = { command: "echo", args: [JSON.stringify({ status: { token: "from-plugin" } })] };
    const cluster = { server: hub.url, "certificate-authority-data": btoa(tls.cert) };
    useFiles(kubeconfig(cluster, { token: null, exec }), kubeconfig({ server: "https://127.0.0.1:1" }));
    const { api, namespace } = await openHub({});
    onTestFinished(api.close);
    expect((await api.request({ method: "GET", path: "/" })).body).toBe("Bearer from-plugin");
    expect(namespace).toBe("hashgate");
  });

  test("gives the context's namespace unless a flag does", async () => {
    useFiles(
      kubeconfig({}, {}, { contexts: [{ name: "b", context: { cluster: "c", user: "u", namespace: "team" } }] }),
    );
    expect((await openHub({ context: "b" })).namespace).toBe("team");
    expect((await openHub({ context: "b", namespace: "other" })).namespace).toBe("other");
    await expect(openHub({ context: "typo" })).rejects.toThrow("Give --context one of: b");
  });

  test("is asked for by name when there is none", async () => {
    useFiles();
    await expect(openHub({})).rejects.toThrow("Set KUBECONFIG");
  });
});
