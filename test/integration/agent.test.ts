import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { Tunnel } from "../../agent/tunnel.ts";
import { bundlePath } from "../../infra/bundles.ts";
import { startChild } from "../../infra/local/child.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { NoResponseError } from "../../shared/kubernetes/api.ts";
import { connectThroughAgent } from "../../shared/tunnel/connect.ts";
import { newAgentKey, publicKeyOf, readSignInToken } from "../../shared/tunnel/keys.ts";
import { SIGN_IN_HEADER } from "../../shared/tunnel/protocol.ts";
import { eventually } from "../support/eventually.ts";
import { newCertificate, sendJson, serveHttps, serveProxy } from "../support/loopback.ts";

const dir = temporaryFolder();
afterAll(() => removeFolder(dir));

describe("a tunnel", () => {
  /** A worker and an agent's end of a tunnel. While `held` is a list, the worker's messages collect in it. */
  async function connected({ agentsKey = "" } = {}) {
    const key = newAgentKey();
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await once(server, "listening");
    server.on("connection", (socket) => socket.on("message", () => socket.send('{"from":"worker"}')));
    const link = { received: [], held: undefined, isOpen: true, onAnswer() {} };
    const tunnel = new Tunnel({
      key: agentsKey || key,
      api: {
        async send(request) {
          link.received.push(request);
          return Object.assign(Readable.from(['{"kind":"Answer"}']), {
            statusCode: 200,
            headers: { "content-type": "application/json" },
          });
        },
      },
      transmit(segment) {
        if (segment.data) link.onAnswer();
        for (const socket of server.clients) socket.send(JSON.stringify({ from: "agent", segment }));
      },
      onClose() {
        for (const socket of server.clients) socket.close();
      },
    });
    async function post(_, text) {
      if (!link.isOpen) return false;
      const { segment } = JSON.parse(text);
      if (segment && link.held) link.held.push(segment);
      else if (segment) tunnel.receive(segment);
      return true;
    }
    onTestFinished(() => {
      tunnel.close();
      server.close();
    });
    const address = { spoke: { namespace: "hashgate", name: "edge" }, key, connectionId: "agent", connectedMs: 0 };
    const api = await connectThroughAgent({ url: `ws://127.0.0.1:${server.address().port}`, post }, address);
    onTestFinished(() => api.close());
    return { api, link, tunnel };
  }

  it("passes a request on with the user to impersonate", async () => {
    const { api, link } = await connected();
    const answer = await api.request({ method: "POST", path: "/things", body: { a: 1 }, asUser: "team" });
    expect(answer).toMatchObject({ status: 200, body: { kind: "Answer" } });
    expect(link.received).toMatchObject([{ method: "POST", path: "/things", headers: { "impersonate-user": "team" } }]);
    expect(String(link.received[0].body)).toBe('{"a":1}');
  });

  it("drops a request that arrives after its worker has stopped waiting", async () => {
    const { api, link, tunnel } = await connected();
    await api.request({ method: "GET", path: "/before" });
    link.held = [];
    const late = api.request({ method: "DELETE", path: "/late", timeoutMs: 300 });
    await eventually(() => expect(link.held.some(({ data }) => data)).toBe(true));
    // The worker's word that it has given up comes later still.
    const request = [...link.held];
    await expect(late).rejects.toThrow(NoResponseError);
    const { promise: answered, resolve } = Promise.withResolvers();
    link.onAnswer = resolve;
    for (const segment of request) tunnel.receive(segment);
    await answered;
    for (const segment of link.held.splice(0)) tunnel.receive(segment);
    link.held = undefined;
    await api.request({ method: "GET", path: "/after" });
    expect(link.received.map(({ path }) => path)).toEqual(["/before", "/after"]);
  });

  it.each([0, 1])("fails at once when the agent goes after %i requests, and can be closed", async (count) => {
    const { api, link } = await connected();
    if (count > 0) await api.request({ method: "GET", path: "/before" });
    link.isOpen = false;
    const bodies = [{}, { bulk: "x".repeat(1_000_000) }];
    const during = await Promise.allSettled(
      bodies.map((body) => api.request({ method: "POST", path: "/during", body })),
    );
    const after = await Promise.allSettled([api.request({ method: "GET", path: "/after" })]);
    for (const { reason } of [...during, ...after]) expect(reason?.message).toContain("its agent is not connected");
    await api.close();
  });

  it("can be closed in the moment in which it breaks", async () => {
    const { api, link } = await connected();
    link.isOpen = false;
    await expect(api.request({ method: "GET", path: "/first" }).finally(() => api.close())).rejects.toThrow(
      NoResponseError,
    );
  });

  it("does not open without the agent's key", async () => {
    await expect(connected({ agentsKey: newAgentKey() })).rejects.toThrow(NoResponseError);
  });
});

it("the agent dials through HTTPS_PROXY, reaches its own API server directly, and comes back after a cut", async () => {
  const [key, tls] = [newAgentKey(), newCertificate("IP:127.0.0.1,DNS:localhost")];
  const apiServer = await serveHttps(tls, (_, response) =>
    sendJson(response, { metadata: { uid: "uid" }, data: { enrolmentKey: btoa(key) } }),
  );
  const gateway = createServer(tls);
  const tokens: string[] = [];
  const sockets = new WebSocketServer({ server: gateway }).on("connection", (socket, { headers }) => {
    if (tokens.push(headers[SIGN_IN_HEADER]) === 1) socket.terminate();
  });
  await once(gateway.listen(0, "127.0.0.1"), "listening");
  const proxy = await serveProxy("http", tls, { url: `https://127.0.0.1:${gateway.address().port}` });
  const [caFile, tokenFile] = [join(dir, "ca.crt"), join(dir, "token")];
  writeFileSync(caFile, tls.cert);
  writeFileSync(tokenFile, "token");
  const agent = startChild(process.execPath, [bundlePath("agent")], join(dir, "agent.log"), {
    // Nothing listens there, so only the proxy leads to the gateway.
    HASHGATE_GATEWAY_URL: "wss://localhost:1/agents",
    HASHGATE_NAMESPACE: "hashgate",
    HASHGATE_SPOKE: "edge",
    HASHGATE_API_URL: apiServer.url,
    HASHGATE_TOKEN_FILE: tokenFile,
    HASHGATE_CA_FILE: caFile,
    HASHGATE_SECRET_PATH: "/secret",
    HTTPS_PROXY: proxy.url.replace("//", "//me:p%40ss@"),
    NODE_EXTRA_CA_CERTS: caFile,
  });
  onTestFinished(async () => {
    await agent.stop();
    for (const server of [sockets, gateway, proxy, apiServer]) server.close();
  });
  await eventually(() => expect(tokens).toHaveLength(2));
  expect(proxy.connections()).toBe(2);
  const { claim, isSignedBy } = readSignInToken(tokens[1]);
  expect(claim).toMatchObject({ version: 1, spoke: "edge", installation: "uid", isRenewal: false });
  expect(isSignedBy(publicKeyOf(key))).toBe(true);
});
