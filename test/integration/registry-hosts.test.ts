import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, it } from "vitest";
import { sha256 } from "../../shared/sources/fetch/registry.ts";
import { fetched, witness } from "../support/fetched.ts";
import { chartFiles, packaged } from "../support/hosts.ts";
import { sendJson } from "../support/loopback.ts";

// Registries that behave as the public ones are documented to.

const CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const PASSWORD = { username: "me", password: "secret" };
const BASIC = `Basic ${btoa("me:secret")}`;

let layer: Buffer;
beforeAll(async () => {
  layer = readFileSync(await packaged(chartFiles("app", "1.0.0", {})));
});

const manifestWith = (mediaType: string, more = {}) =>
  Buffer.from(JSON.stringify({ layers: [{ mediaType, digest: sha256(layer) }], ...more }));

/** The first manifest is the one that the tag 1.0.0 names. `gate` may answer a request itself. */
async function registryOf(manifests: Buffer[], gate = (_request, _response): unknown => undefined) {
  const host = await witness((request, response) => {
    if (gate(request, response)) return;
    if (request.url.includes("/tags/list")) return sendJson(response, { tags: ["1.0.0"] });
    const wanted = request.url.split("/").at(-1);
    response.end([layer, ...manifests].find((bytes) => sha256(bytes) === wanted) ?? manifests[0]);
  });
  const pull = async (moreUrls: string[] = [], credentials?: object, version = "1.0.0") => {
    const source = { chart: { url: `${host.url.replace("http", "oci")}/charts/app`, version } };
    const { error, files } = await fetched(source, [host.url, ...moreUrls], credentials);
    return error ?? Object.keys(files).join();
  };
  return { ...host, pull };
}

const challenge = (response, fields: string) =>
  response.writeHead(401, { "www-authenticate": `Bearer ${fields}` }).end();

describe("a chart", () => {
  it("may be listed in an index", async () => {
    const chart = manifestWith(CHART_LAYER);
    const signature = manifestWith("application/vnd.dev.cosign.simplesigning.v1+json");
    const index = Buffer.from(
      JSON.stringify({ manifests: [signature, chart].map((each) => ({ digest: sha256(each) })) }),
    );
    expect(await (await registryOf([index, signature, chart])).pull()).toBe("Chart.yaml");
  });

  it("may have the layer that Helm pushed before 3.7", async () => {
    const config = { mediaType: "application/vnd.cncf.helm.config.v1+json" };
    expect(await (await registryOf([manifestWith("application/tar+gzip", { config })])).pull()).toBe("Chart.yaml");
  });

  it("is refused if its layer has another digest", async () => {
    const tamper = ({ url }, response) => url.includes("/blobs/") && response.end("tampered");
    expect(await (await registryOf([manifestWith(CHART_LAYER)], tamper)).pull()).toContain("has another digest");
  });

  it("may be downloaded from another host, which gets no token", async () => {
    const store = await witness((_, response) => response.end(layer));
    const registry = await registryOf([manifestWith(CHART_LAYER)], ({ url, headers }, response) => {
      if (headers.authorization !== BASIC) return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      return url.includes("/blobs/") && response.writeHead(307, { location: `${store.url}/signed?x=1` }).end();
    });
    expect(await registry.pull([store.url], PASSWORD)).toBe("Chart.yaml");
    expect(store.seen).toEqual([undefined]);
  });
});

describe("a token service", () => {
  it("on another server gets the password only if it is among the urls", async () => {
    const tokens = await witness((_, response) => sendJson(response, { token: "pass" }));
    const registry = await registryOf(
      [manifestWith(CHART_LAYER)],
      ({ headers }, response) =>
        headers.authorization !== "Bearer pass" && challenge(response, `realm="${tokens.url}/jwt/auth"`),
    );
    expect(await registry.pull([], PASSWORD)).toContain("not among the urls");
    expect(tokens.seen).toEqual([]);
    expect(await registry.pull([tokens.url], PASSWORD)).toBe("Chart.yaml");
    expect(new Set(tokens.seen)).toEqual(new Set([BASIC]));
  });

  it("is asked for the scope that the registry names, unless that is another repository's", async () => {
    const asked = new Set<string>();
    const scopes = { tags: "repository:charts/app:metadata_read", other: "repository:other:pull,push" };
    const registry = await registryOf([manifestWith(CHART_LAYER)], ({ url, headers }, response) => {
      const scope = new URL(url, registry.url).searchParams.get("scope");
      if (scope) {
        asked.add(scope);
        sendJson(response, { access_token: scope });
        return true;
      }
      const isListing = url.includes("/tags/");
      if (headers.authorization === `Bearer ${isListing ? scopes.tags : "repository:charts/app:pull"}`) return false;
      return challenge(response, `realm="${registry.url}/token",scope="${isListing ? scopes.tags : scopes.other}"`);
    });
    expect(await registry.pull([], PASSWORD, "1.x")).toBe("Chart.yaml");
    expect([...asked]).toEqual([scopes.tags, "repository:charts/app:pull"]);
  });
});

it("leaves a registry alone for as long as its rate limit asks", async () => {
  const limit = (_, response) => response.writeHead(429, { "retry-after": "3600" }).end();
  const registry = await registryOf([manifestWith(CHART_LAYER)], limit);
  for (const _ of [1, 2]) expect(await registry.pull()).toContain("is limiting the rate of requests");
  expect(registry.seen).toHaveLength(1);
});
