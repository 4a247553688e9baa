import { generateKeyPairSync, verify } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { filesOf } from "../../shared/manifest/tree/tree.ts";
import { usedFiles } from "../../shared/manifest/tree/used-files.ts";
import { resolveAll } from "../../shared/sources/fetch/fetch.ts";
import { sha256 } from "../../shared/sources/fetch/registry.ts";
import { fetched, reachOf, witness } from "../support/fetched.ts";
import { chartFiles, folderOf, packaged, serveCharts, serveGit, under } from "../support/hosts.ts";
import { sendJson } from "../support/loopback.ts";

// What the fetch function does, against hosts on loopback.

let git: Awaited<ReturnType<typeof serveGit>>;
beforeAll(async () => {
  git = await serveGit();
});
afterAll(() => git.close());

async function tarOf(entries: [header: object, content?: string | Buffer][]): Promise<Buffer> {
  const archive = pack();
  for (const [header, content] of entries) archive.entry(header, content);
  archive.finalize();
  return gzipSync(await buffer(archive));
}

/** A chart repository whose one chart is at `address`. */
const indexFor = (address: string, more = {}) => ({
  entries: { app: [{ version: "1.0.0", urls: [address], ...more }] },
});
const chartAt = ({ url }) => ({ chart: { url, name: "app" } });

describe("Git", () => {
  it("takes a branch, a tag, the highest tag in a range, or an older commit", async () => {
    const { url, commit, git: command } = git.repository("refs.git");
    const commits = ["1.0.0", "1.2.0", "1.10.0", "2.0.0"].map((version) => {
      const id = commit({ "v.yaml": version });
      command("tag", "--annotate", "--message", version, `v${version}`);
      return id;
    });
    const got = async (ref: object) => {
      const { label, files } = await fetched({ git: { url, ...ref } }, [git.url]);
      return `${files["v.yaml"]} ${label}`;
    };
    expect(await got({ branch: "main" })).toBe(`2.0.0 main@${commits[3]}`);
    expect(await got({ tag: "v1.2.0" })).toBe(`1.2.0 v1.2.0@${commits[1]}`);
    expect(await got({ version: "1.x" })).toBe(`1.10.0 v1.10.0@${commits[2]}`);
    expect(await got({ commit: commits[0] })).toBe(`1.0.0 ${commits[0]}`);
  });

  it("follows a link inside the repository, and refuses one that leaves it", async () => {
    const { url, commit, folder } = git.repository("links.git");
    const outside = join(folderOf({ "private.yaml": "private" }), "private.yaml");
    folderOf(
      {
        "common.yaml": "common",
        ...under("good", chartFiles("good", "1.0.0", {})),
        ...under("bad", chartFiles("bad", "1.0.0", {})),
      },
      folder,
    );
    symlinkSync("../common.yaml", join(folder, "good/values.yaml"));
    symlinkSync(outside, join(folder, "bad/values.yaml"));
    commit({});
    expect((await fetched({ git: { url, path: "good" } }, [git.url])).files["good/values.yaml"]).toBe("common");
    expect(await fetched({ git: { url, path: "bad" } }, [git.url])).toMatchObject({
      error: "bad/values.yaml: this link leads outside the source. Replace it with the file.",
      isInvalid: true,
    });
    expect((await fetched({ git: { url, path: "../.." } }, [git.url])).error).toContain("outside the source");
  });

  it.each(["b.yaml", "base"])("takes the broken link %s for a fault, and not for files that are gone", async (name) => {
    const { url, commit, folder } = git.repository(`broken-${name}.git`);
    folderOf({ "plain/a.yaml": "a", "other/a.yaml": "a" }, folder);
    symlinkSync(`../moved/${name}`, join(folder, "plain", name));
    commit({});
    expect((await fetched({ git: { url, path: "plain" } }, [git.url])).error).toBe(
      `plain/${name}: this link leads to nothing. Correct it, or remove it.`,
    );
    expect((await fetched({ git: { url, path: "other" } }, [git.url])).files).toEqual({ "other/a.yaml": "a" });
  });

  it("takes a url with a trailing slash, and a repository with a backslash in another folder", async () => {
    const { url, commit } = git.repository("odd.git");
    commit({ "plain/a.yaml": "a", "units/by\\x2dlabel.mount": "" });
    const at = (path: string) => fetched({ git: { url: `${url}/`, path } }, [git.url]);
    expect((await at("plain")).files).toEqual({ "plain/a.yaml": "a" });
    for (const path of ["units", ""]) expect((await at(path)).error).toMatch(/^units: .* backslash/);
  });

  it("leaves one environment's broken chart to the spokes of that environment", async () => {
    const { url, commit } = git.repository("environments.git");
    const dependencies = [{ name: "gone", version: "1.0.0", repository: "file://../../gone" }];
    commit({
      ...under("envs/prod", chartFiles("app", "1.0.0", {})),
      "envs/dev/Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0", dependencies },
    });
    const { files } = await fetched({ git: { url, path: "envs/${hashgate:spoke.labels.env}" } }, [git.url]);
    const stored = filesOf(new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
    expect([...(await usedFiles(stored, "envs/prod")).keys()]).toEqual(["envs/prod/Chart.yaml"]);
    await expect(usedFiles(stored, "envs/dev")).rejects.toThrow("dependency 1 names no chart inside the source");
  });

  it("keeps to a chart's lock file, and refuses one that Chart.yaml has left behind", async () => {
    const charts = await serveCharts();
    onTestFinished(() => charts.close());
    for (const version of ["1.0.0", "1.1.0", "2.0.0"])
      await charts.publish(await packaged(chartFiles("cache", version, {})));
    const { url, commit } = git.repository("locked.git");
    const needing = (version: string) => ({ dependencies: [{ name: "cache", version, repository: charts.url }] });
    const withRange = (range: string) => {
      commit({ "Chart.yaml": { name: "app", ...needing(range) }, "Chart.lock": needing("1.0.0") });
      return fetched({ git: { url } }, [git.url, charts.url]);
    };
    expect((await withRange("1.x")).files["charts/cache-0/Chart.yaml"]).toContain("version: 1.0.0");
    expect((await withRange("2.x")).error).toContain("Run `helm dependency update`");
  });

  it("gathers a chart's dependencies and files of values, and no other file", async () => {
    const charts = await serveCharts();
    onTestFinished(() => charts.close());
    await charts.publish(await packaged(chartFiles("cache", "2.1.0", { "a.yaml": "" })));
    const dependencies = [
      { name: "cache", version: "2.x", repository: charts.url },
      { name: "common", version: "1.0.0", repository: "file://../common" },
    ];
    const { url, commit } = git.repository("dependent.git");
    commit({
      "app/Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0", dependencies },
      ...under("common", chartFiles("common", "1.0.0", {})),
      "envs/prod.yaml": "a: 1",
      "other/notes.yaml": "",
    });
    const source = { git: { url, path: "app" } };
    const { files } = await fetched(source, [git.url, charts.url], undefined, [
      "../envs/${hashgate:spoke.labels.env}.yaml",
    ]);
    expect(Object.keys(files)).toEqual([
      "app/Chart.yaml",
      "app/charts/cache-0/Chart.yaml",
      "app/charts/cache-0/templates/a.yaml",
      "app/charts/common-1/Chart.yaml",
      "envs/prod.yaml",
    ]);
    charts.requests.length = 0;
    expect((await fetched(source, [git.url])).error).toContain("is not among the urls of namespace hashgate");
    expect(charts.requests).toEqual([]);
  });

  it("signs in as a GitHub App, at the repository's own host", async () => {
    const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const { commit } = git.repository("app.git");
    commit({ "a.yaml": "a" });
    const host = await witness(async (request, response) => {
      const { url, method, headers } = request;
      if (url === "/api/v3/app/installations/7/access_tokens") {
        const [, text, signature] = /^Bearer (.*)\.(.*)$/.exec(headers.authorization);
        const isSigned = verify("sha256", Buffer.from(text), publicKey, Buffer.from(signature, "base64url"));
        return sendJson(
          response,
          { token: "for-an-hour" },
          isSigned && atob(text.split(".")[1]).includes('"iss":"42"') ? 201 : 401,
        );
      }
      if (headers.authorization !== `Basic ${btoa("x-access-token:for-an-hour")}`) return response.writeHead(401).end();
      const body = method === "POST" ? await buffer(request) : undefined;
      const answer = await fetch(git.url + url, {
        method,
        body,
        headers: { "content-type": headers["content-type"] ?? "" },
      });
      response
        .writeHead(answer.status, { "content-type": answer.headers.get("content-type") })
        .end(Buffer.from(await answer.arrayBuffer()));
    });
    const credentials = {
      githubAppID: "42",
      githubAppInstallationID: "7",
      githubAppPrivateKey: privateKey.export({ type: "pkcs1", format: "pem" }),
    };
    const url = `${host.url}/app.git`;
    for (const ref of [{}, { branch: "main" }])
      expect((await fetched({ git: { url, ...ref } }, [url], credentials)).files).toEqual({ "a.yaml": "a" });
    expect(host.seen.filter((header) => header.startsWith("Bearer "))).toHaveLength(1);
  });
});

describe("a chart repository", () => {
  it("may label its index and its archives as gzip", async () => {
    const archive = readFileSync(await packaged(chartFiles("app", "1.0.0", {})));
    const index = gzipSync(JSON.stringify(indexFor("app.tgz", { digest: sha256(archive).slice(7) })));
    const host = await witness(({ url }, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(url === "/index.yaml" ? index : archive),
    );
    expect((await fetched(chartAt(host), [host.url])).label).toBe("app 1.0.0");
  });

  it("may point into a registry, which is held to the urls and gets no password", async () => {
    const layer = readFileSync(await packaged(chartFiles("app", "1.0.0", {})));
    const layers = [{ mediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip", digest: sha256(layer) }];
    const registry = await witness(({ url, headers }, response) => {
      if (url.startsWith("/token")) return sendJson(response, { token: "anyone" });
      if (!headers.authorization)
        return response.writeHead(401, { "www-authenticate": `Bearer realm="${registry.url}/token"` }).end();
      const isManifest = /^\/v2\/charts\/app\/manifests\/(1\.0\.0|sha256:\w+)$/.test(url);
      response.end(isManifest ? JSON.stringify({ layers }) : layer);
    });
    const address = `${registry.url.replace("http", "oci")}/charts/app:1.0.0`;
    const host = await witness((_, response) => sendJson(response, indexFor(address)));
    const pull = (urls: string[]) => fetched(chartAt(host), urls, { username: "me", password: "secret" });
    expect((await pull([host.url])).error).toContain("not among the urls");
    expect(Object.keys((await pull([host.url, registry.url])).files)).toEqual(["Chart.yaml"]);
    expect(new Set(registry.seen)).toEqual(new Set([undefined, "Bearer anyone"]));
  });
});

describe("a registry whose list of tags cannot be read", () => {
  it.each([
    ["a Link that is no address", '<http://[>; rel="next"', ["1.0.0"], "malformed Link header"],
    ["a Link without brackets", '/v2/a/tags/list?last=1.0.0; rel="next"', ["1.0.0"], "malformed Link header"],
    ["a page that is no list", "", "1.0.0", "did not answer with a list of tags"],
  ])("fails its own ref alone, for %s", async (_, link, tags, words) => {
    const registry = await witness((_, response) => response.writeHead(200, { link }).end(JSON.stringify({ tags })));
    const charts = await witness((_, response) => sendJson(response, indexFor("app.tgz")));
    const sources = [{ oci: { url: `${registry.url.replace("http", "oci")}/a`, version: "1.x" } }, chartAt(charts)];
    const answers = await resolveAll(
      reachOf([registry.url, charts.url]),
      sources.map((source) => ({ source })),
    );
    expect(answers).toMatchObject([{ error: expect.stringContaining(words) }, { label: "app 1.0.0" }]);
  });
});

describe("addresses and credentials", () => {
  it("asks no host outside the namespace's urls, also by a redirect", async () => {
    const other = await witness();
    const host = await witness((_, response) => response.writeHead(302, { location: `${other.url}/index.yaml` }).end());
    for (const source of [
      chartAt(other),
      { git: { url: other.url } },
      { oci: { url: `${other.url.replace("http", "oci")}/a` } },
    ])
      expect((await fetched(source, [host.url])).error).toContain("not among the urls");
    expect((await fetched(chartAt(host), [host.url])).error).toMatch(/^it redirects, and .* not among the urls/);
    expect(other.seen).toEqual([]);
  });

  it("gives a password to its own host, and not to the one that has the archive", async () => {
    const archive = readFileSync(await packaged(chartFiles("app", "1.0.0", {})));
    const other = await witness((_, response) => response.end(archive));
    const host = await witness(({ url }, response) =>
      url === "/index.yaml"
        ? sendJson(response, indexFor("app.tgz"))
        : response.writeHead(307, { location: other.url }).end(),
    );
    const { label } = await fetched(chartAt(host), [host.url, other.url], { username: "me", password: "secret" });
    expect([label, [...new Set(host.seen)], other.seen]).toEqual([
      "app 1.0.0",
      [`Basic ${btoa("me:secret")}`],
      [undefined],
    ]);
  });
});

describe("limits", () => {
  const served = async (archive: Buffer, more = {}) => {
    const host = await witness(({ url }, response) =>
      url === "/index.yaml" ? sendJson(response, indexFor("a.tgz", more)) : response.end(archive),
    );
    return (await fetched(chartAt(host), [host.url])).error;
  };
  const chart: [object, string] = [{ name: "app/Chart.yaml" }, "name: app"];

  it.each([
    ["a path that leaves it", () => tarOf([chart, [{ name: "../../evil" }, ""]]), "leads outside"],
    [
      "a link that leaves it",
      () => tarOf([chart, [{ name: "app/values.yaml", type: "symlink", linkname: "../../../outside" }]]),
      "leads outside",
    ],
    [
      "too much once unpacked",
      () => tarOf([chart, [{ name: "app/zeros" }, Buffer.alloc(80 * 2 ** 20)]]),
      "MiB, uncompressed",
    ],
    [
      "too many files",
      () => tarOf([chart, ...Array.from({ length: 20_001 }, (_, n) => [{ name: `app/${n}` }, ""])]),
      "limit of 20000 files",
    ],
    ["too many bytes", async () => Buffer.alloc(33 * 2 ** 20), "limit of 32 MiB"],
    ["no archive", async () => Buffer.from("<html>Sign in</html>"), "not a tar archive"],
  ])("refuse a chart with %s", async (_, make, words) => {
    expect(await served(await make())).toContain(words);
  });

  it("refuse an archive that is not the one in the index", async () => {
    expect(await served(await tarOf([chart]), { digest: "0".repeat(64) })).toContain("does not have the digest");
  });

  it.each([
    ["never answers", () => {}],
    ["never ends its answer", (_, response) => response.write("entries:")],
  ])("give up on a host that %s", async (_, answer) => {
    const host = await witness(answer);
    const [{ error }] = await resolveAll(reachOf([host.url]), [{ source: chartAt(host) }], 200);
    expect(error).toContain("did not finish within the limit of 0.2 seconds");
  });
});
