import { describe, expect, it, onTestFinished } from "vitest";
import { HostUnavailable } from "../../shared/sources/fetch/errors.ts";
import { Http } from "../../shared/sources/fetch/http.ts";
import { isPublicAddress } from "../../shared/sources/fetch/public-addresses.ts";
import { isRateLimited, retryAfterMs } from "../../shared/sources/fetch/rate-limits.ts";
import { expectOk } from "../../shared/sources/fetch/responses.ts";
import { type Handler, newCertificate, serveHttp, serveHttps } from "../support/loopback.ts";

const tls = newCertificate("IP:127.0.0.1,DNS:localhost");
const maxBytes = 1000;

/** It notes the Authorization header of each request. */
async function host(answer: Handler = (_, response) => response.end("content"), scheme = "https") {
  const seen: (string | undefined)[] = [];
  const handler: Handler = (request, response) => {
    seen.push(request.headers.authorization);
    return answer(request, response);
  };
  const server = await (scheme === "https" ? serveHttps(tls, handler) : serveHttp(handler));
  onTestFinished(() => server.close());
  return { ...server, seen };
}

const redirectingTo = (location: string) => host((_, response) => response.writeHead(307, { location }).end());

const client = (urls: string[], more = {}, secret: Record<string, string> = { "ca.crt": tls.cert }) =>
  Http.within(10_000, { namespace: "shop", urls, ...more }, secret);

/** Every server of a test is on loopback, which here stands for the internet. */
const LOOPBACK_IS_PUBLIC = { isPublic: (address: string) => address === "127.0.0.1" };

it.each([
  ...["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1"].map((address) => [address, true] as const),
  ...["0.0.0.0", "10.1.2.3", "100.64.0.1", "127.0.0.1", "169.254.1.1", "172.31.255.255", "192.168.0.1", "224.0.0.1"]
    .concat(["::", "::1", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "::ffff:a00:1", "64:ff9b::a00:1", "2002:a00:1::"])
    .map((address) => [address, false] as const),
])("takes %s for a public address: %s", (address, isPublic) => {
  expect(isPublicAddress(address)).toBe(isPublic);
});

describe("a download that is redirected out of the namespace's urls", () => {
  it.each(["127.0.0.1", "localhost"])("is followed to a public address, written as %s", async (name) => {
    const store = await host();
    const target = `${store.url.replace("127.0.0.1", name)}/blob`;
    const { url } = await redirectingTo(target);
    const response = await client([url], LOOPBACK_IS_PUBLIC).send(url, { maxBytes, isDownload: true });
    expect([String(response.body), response.url.href]).toEqual(["content", target]);
  });

  it.each(["127.0.0.1", "localhost"])("is not followed to a private address, written as %s", async (name) => {
    const store = await host();
    const target = store.url.replace("127.0.0.1", name);
    const { url } = await redirectingTo(target);
    await expect(client([url]).send(url, { maxBytes, isDownload: true })).rejects.toThrow(
      `it redirects to ${target}, which is a private address and not among the urls of namespace shop.`,
    );
    expect(store.connections()).toBe(0);
    expect((await client([url, target]).send(url, { maxBytes, isDownload: true })).status).toBe(200);
  });

  it.each([
    ["over plain http", "http", true],
    ["if it is no download", "https", false],
  ])("is not followed %s", async (_, scheme, isDownload) => {
    const store = await host(undefined, scheme);
    const { url } = await redirectingTo(store.url);
    const sent = client([url], LOOPBACK_IS_PUBLIC).send(url, { maxBytes, isDownload });
    await expect(sent).rejects.toThrow(/^it redirects, and .* not among the urls/);
    expect(store.connections()).toBe(0);
  });

  it("loses its credentials, also on the same host and when it comes back", async () => {
    const next = { "/v2/blob": "/downloads/blob", "/downloads/blob": "/v2/other" };
    const { url, seen } = await host((request, response) =>
      next[request.url] ? response.writeHead(302, { location: next[request.url] }).end() : response.end(),
    );
    const request = { maxBytes, isDownload: true, authorization: { origin: url, value: "Bearer a" } };
    await client([`${url}/v2`], LOOPBACK_IS_PUBLIC).send(`${url}/v2/blob`, request);
    expect(seen).toEqual(["Bearer a", undefined, undefined]);
  });

  it("must begin among the urls", async () => {
    const { url } = await host();
    const sent = client([], LOOPBACK_IS_PUBLIC).send(url, { maxBytes, isDownload: true });
    await expect(sent).rejects.toThrow("not among the urls");
  });
});

describe("a host that fails", () => {
  const answering = (...answers: ([status: number, headers?: object] | "reset")[]) =>
    host((request, response) => {
      const answer = answers.shift() ?? [200];
      return answer === "reset" ? request.socket.destroy() : response.writeHead(answer[0], { ...answer[1] }).end();
    });
  const get = async (url: string, more = {}) => expectOk(await client([url]).send(url, { maxBytes, ...more }), "it");

  it("is asked again after a 502 and after a lost connection", async () => {
    const { url } = await answering([502], "reset");
    expect((await get(url)).status).toBe(200);
  });

  it("is unavailable after three failures", async () => {
    const { url, seen } = await answering([502], [503], [504]);
    await expect(get(url)).rejects.toThrow(HostUnavailable);
    expect(seen).toHaveLength(3);
  });

  it.each([
    ["a refusal", 403, {}],
    ["a request that must not arrive twice", 502, { isSentOnce: true }],
  ])("is not asked again after %s", async (_, status, more) => {
    const { url, seen } = await answering([status]);
    await expect(get(url, more)).rejects.toThrow(String(status));
    expect(seen).toHaveLength(1);
  });

  it("is asked again once a short Retry-After has passed", async () => {
    const { url } = await answering([429, { "retry-after": "1" }]);
    const startMs = Date.now();
    expect((await get(url)).status).toBe(200);
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(990);
  });

  it("is left alone during a long Retry-After, except with other credentials", async () => {
    const { url, seen } = await answering([403, { "retry-after": "600" }]);
    for (let polls = 0; polls < 2; polls++) await expect(get(url)).rejects.toThrow("is limiting the rate of requests");
    expect(seen).toHaveLength(1);
    expect((await client([url], {}, { "ca.crt": tls.cert, token: "new" }).send(url, { maxBytes })).status).toBe(200);
  });

  const nowMs = Date.parse("2030-01-01T00:00:00Z");
  const reset = String(nowMs / 1000 + 90);
  it.each([
    [429, {}, "", undefined],
    [429, { "retry-after": "Tue, 01 Jan 2030 00:00:30 GMT" }, "", 30_000],
    [429, { "retry-after": "999999" }, "", 3_600_000],
    [429, { "ratelimit-remaining": "0", "ratelimit-reset": reset }, "", 90_000],
    [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset }, "", 90_000],
    [403, {}, "You have exceeded a secondary rate limit.", 60_000],
  ])("limits the rate with %s %j %s", (status, headers, text, waitMs) => {
    const answer = { status, headers, body: Buffer.from(text) };
    expect([isRateLimited(answer), retryAfterMs(answer, nowMs)]).toEqual([true, waitMs]);
  });

  it("does not limit the rate with a 403 while requests remain", () => {
    const headers = { "x-ratelimit-remaining": "4999", "x-ratelimit-reset": reset };
    expect(isRateLimited({ status: 403, headers, body: Buffer.from("Forbidden") })).toBe(false);
  });
});

describe("a private CA", () => {
  it("is trusted from a bundle as an editor on Windows saves it", async () => {
    const { url } = await host();
    const bundle = `\uFEFF# Ours\n${newCertificate("DNS:other.test").cert}${tls.cert}`.replaceAll("\n", "\r\n");
    expect((await client([url], {}, { "ca.crt": bundle }).send(url, { maxBytes })).status).toBe(200);
  });

  it("is trusted only for the source whose Secret has it", async () => {
    const { url } = await host();
    await client([url]).send(url, { maxBytes });
    await expect(client([url], {}, {}).send(url, { maxBytes })).rejects.toThrow(/is not trusted .* as ca\.crt/);
  });

  it("is refused if it is no certificate", () => {
    expect(() => client([], {}, { "ca.crt": tls.key })).toThrow("the ca.crt of its Secret is not a certificate in PEM");
  });
});
