import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { download, resolveAll } from "../../shared/sources/fetch/fetch.ts";
import { fetched, reachOf, witness } from "../support/fetched.ts";
import { folderOf, run, serveGit } from "../support/hosts.ts";
import { newSshKey, serveSsh } from "../support/ssh-host.ts";

// Git's own server, behind the quirks that hosts are documented to have.

let git: Awaited<ReturnType<typeof serveGit>>;
beforeAll(async () => {
  git = await serveGit();
});
afterAll(() => git.close());

let count = 0;
function repositoryOf(files: object) {
  const name = `${count++}.git`;
  const repository = git.repository(name);
  repository.commit(files);
  return { ...repository, name };
}

async function bytesOf(work: () => Promise<unknown>): Promise<number> {
  const before = git.traffic.sentBytes;
  await work();
  return git.traffic.sentBytes - before;
}

/** Passes a request on to Git's server. */
async function relay(request, response): Promise<void> {
  const { url, method, headers } = request;
  const body = method === "POST" ? await buffer(request) : undefined;
  const passed = { "content-type": headers["content-type"] ?? "", "git-protocol": headers["git-protocol"] };
  const answer = await fetch(git.url + url, { method, body, headers: passed });
  response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
}

describe("a fetch", () => {
  const LARGE = 2 ** 20;
  const files = () => ({
    "app/a.yaml": "a",
    "app/deep/b.yaml": "b",
    "app/logo.png": randomBytes(LARGE),
    "video.bin": randomBytes(LARGE),
  });
  const USED = { "app/a.yaml": "a", "app/deep/b.yaml": "b" };

  it.each([
    ["every filter", {}, false],
    ["only the filter for files", { "uploadpackfilter.tree.allow": "false" }, false],
    ["no filter", { "uploadpack.allowFilter": "false" }, true],
    ["filters, and refuses each", { "uploadpackfilter.allow": "false" }, true],
  ])("takes what is used from a host that offers %s", async (_, config, isWhole) => {
    const repository = repositoryOf(files());
    for (const [name, value] of Object.entries(config)) repository.git("config", name, value);
    const bytes = await bytesOf(async () =>
      expect((await fetched({ git: { url: repository.url, path: "app" } }, [git.url])).files).toEqual(USED),
    );
    expect(bytes > LARGE).toBe(isWhole);
  });

  it("speaks version 0 to a host that lacks version 2", async () => {
    const { url, git: command } = repositoryOf(files());
    command("tag", "--annotate", "--message", "release", "v1.0.0");
    git.traffic.isVersion0 = true;
    onTestFinished(() => void Object.assign(git.traffic, { isVersion0: false }));
    expect(await fetched({ git: { url, path: "app", version: "1.x" } }, [git.url])).toEqual({
      label: `v1.0.0@${command("rev-parse", "HEAD")}`,
      files: USED,
    });
  });

  it("asks for nothing twice", async () => {
    const { url } = repositoryOf(files());
    await fetched({ git: { url, path: "app" } }, [git.url]);
    git.downloads.length = 0;
    expect((await fetched({ git: { url, path: "app/deep" } }, [git.url])).files).toEqual({ "app/deep/b.yaml": "b" });
    expect(git.downloads).toEqual([]);
  });

  it("shares nothing with a namespace that has other credentials", async () => {
    const host = await serveGit("right");
    onTestFinished(() => host.close());
    const { url, commit } = host.repository("private.git");
    const source = { git: { url, commit: commit({ "a.yaml": "a" }) } };
    expect((await fetched(source, [url], { token: "right" })).files).toEqual({ "a.yaml": "a" });
    for (const credentials of [undefined, { token: "wrong" }])
      expect((await fetched(source, [url], credentials)).error).toContain("refused access");
  });

  it.each([
    ["another folder", { "other/a.yaml": "2" }, true],
    ["a used file", { "base/a.yaml": "2" }, false],
    ["a file that was missing", { "envs/prod.yaml": "a: 1" }, false],
    ["a new file in a used folder", { "app/kustomization.yml": "{}" }, false],
  ])("can tell whether a commit to %s changes nothing", async (_, change, isUnchanged) => {
    const { url, commit } = repositoryOf({
      "app/kustomization.yaml": { resources: ["../base/a.yaml"] },
      "base/a.yaml": "1",
      "other/a.yaml": "1",
    });
    const remote = { source: { git: { url } } };
    const selection = { path: "app", exclude: [], valuesFiles: [] };
    const next = async (usedBefore?: object, chosen: object = selection) => {
      const [resolved] = await resolveAll(reachOf([url]), [remote]);
      return download(reachOf([url]), { remote, resolved, selection: chosen, usedBefore });
    };
    const ofValues = { exclude: [], valuesFiles: ["envs/prod.yaml"] };
    const [objects, values] = [await next(), await next(undefined, ofValues)];
    commit(change);
    const answers = [await next(objects.used), await next(values.used, ofValues)];
    expect(answers.every((answer) => "isUnchanged" in answer)).toBe(isUnchanged);
  });
});

describe("a host", () => {
  it("may redirect only its first request to the address with .git, and want Git's user agent", async () => {
    const { name } = repositoryOf({ "a.yaml": "a" });
    const short = name.replace(".git", "");
    const host = await witness((request, response) => {
      if (!request.headers["user-agent"].startsWith("git/")) return response.writeHead(404).end();
      if (request.url.startsWith(`/${name}/`)) return relay(request, response);
      if (request.method !== "GET") return response.writeHead(422).end();
      response.writeHead(301, { location: request.url.replace(short, name) }).end();
    });
    const url = `${host.url}/${short}`;
    expect((await fetched({ git: { url } }, [url])).files).toEqual({ "a.yaml": "a" });
  });

  it("may answer every other request with 502", async () => {
    const { name } = repositoryOf({ "a.yaml": "a" });
    const host = await witness((request, response) =>
      host.seen.length % 2 === 1 ? response.writeHead(502).end() : relay(request, response),
    );
    expect((await fetched({ git: { url: `${host.url}/${name}` } }, [host.url])).files).toEqual({ "a.yaml": "a" });
  });

  it("may have a HEAD that names no branch", async () => {
    const { url, git: command } = repositoryOf({ "a.yaml": "a" });
    command("checkout", "--quiet", "--detach");
    expect((await fetched({ git: { url } }, [git.url])).files).toEqual({ "a.yaml": "a" });
  });

  it("may have tags that are dates", async () => {
    const { url, git: command } = repositoryOf({ "a.yaml": "a" });
    for (const tag of ["2023.12.31", "2024.03.01"]) command("tag", tag);
    expect((await fetched({ git: { url, version: ">=2024.01.01" } }, [git.url])).label).toMatch(/^2024\.03\.01@/);
  });
});

describe("over SSH", () => {
  async function sshHost(options = {}) {
    const host = await serveSsh(git.root, options);
    onTestFinished(() => host.close());
    const { name } = repositoryOf({ "app/a.yaml": "a", "other.yaml": "b" });
    const read = (credentials: object, path = name, urls = [host.prefix]) =>
      fetched({ git: { url: `${host.url}/${path}`, path: "app" } }, urls, credentials);
    return { ...host, read };
  }

  it.each([true, false])("reads a repository (the server passes GIT_PROTOCOL on: %s)", async (acceptsEnvironment) => {
    const { read, credentials } = await sshHost({ acceptsEnvironment });
    expect((await read(credentials)).files).toEqual({ "app/a.yaml": "a" });
  });

  it("runs nothing on a host whose key is not known, or that is not among the urls", async () => {
    const { read, credentials, knownAs, commands } = await sshHost();
    const errorWith = async (known_hosts?: string) => (await read({ ...credentials, known_hosts })).error;
    expect(await errorWith(knownAs(newSshKey().public))).toContain("is not in the known_hosts");
    expect(await errorWith(`other.example.test ${credentials.known_hosts.split(" ").slice(1).join(" ")}`)).toContain(
      "has no key for",
    );
    expect(await errorWith(`@revoked ${credentials.known_hosts}${credentials.known_hosts}`)).toContain(
      "has no key for",
    );
    expect(await errorWith(undefined)).toContain("identity and known_hosts");
    expect((await read(credentials, "a.git", [git.url])).error).toContain("not among the urls");
    expect((await read(credentials, "a';b")).error).toContain("may have only letters");
    expect(commands).toEqual([]);
  });

  it("names a key that is refused, and a repository that is not there", async () => {
    const { read, credentials } = await sshHost();
    expect((await read({ ...credentials, identity: newSshKey().private })).error).toContain(
      "does not accept the identity",
    );
    expect((await read({ ...credentials, identity: "words" })).error).toContain("is not a private key");
    expect((await read(credentials, "none.git")).error).toContain("does not have the repository");
  });

  it("takes keys that were saved with CRLF", async () => {
    const { read, credentials } = await sshHost();
    const saved = Object.entries(credentials).map(([key, text]) => [key, text.replaceAll("\n", "\r\n")]);
    expect((await read(Object.fromEntries(saved))).files).toEqual({ "app/a.yaml": "a" });
  });
});

describe("a submodule", () => {
  function parentOf(url: string, commit: string) {
    const parent = repositoryOf({ "app/a.yaml": "a" });
    parent.git("update-index", "--add", "--cacheinfo", `160000,${commit},app/team`);
    parent.git("config", "--file", ".gitmodules", "submodule.team.path", "app/team");
    parent.git("config", "--file", ".gitmodules", "submodule.team.url", url);
    parent.git("add", ".gitmodules");
    parent.git("commit", "--quiet", "--message", "Add a submodule");
    return parent;
  }

  it("is read at the commit that its parent names, as Git checks it out", async () => {
    const child = repositoryOf({ "b.yaml": "named" });
    const parent = parentOf(`../${child.name}`, child.git("rev-parse", "HEAD"));
    child.commit({ "b.yaml": "later" });
    const clone = folderOf({});
    await run("git", ["clone", "--quiet", "--recurse-submodules", parent.url, clone]);
    expect((await fetched({ git: { url: parent.url, path: "app" } }, [git.url])).files).toEqual({
      "app/a.yaml": "a",
      "app/team/b.yaml": await run("cat", [join(clone, "app/team/b.yaml")]),
    });
  });

  it("on another server is held to the urls, and gets no credentials", async () => {
    const child = repositoryOf({ "b.yaml": "b" });
    const other = await witness(relay);
    const { url } = parentOf(`${other.url}/${child.name}`, child.git("rev-parse", "HEAD"));
    const read = (urls: string[]) => fetched({ git: { url, path: "app" } }, urls, { token: "for the parent" });
    expect((await read([url])).error).toMatch(/the submodule app\/team.* not among the urls/);
    expect(other.seen).toEqual([]);
    expect((await read([url, other.url])).files["app/team/b.yaml"]).toBe("b");
    expect(new Set(other.seen)).toEqual(new Set([undefined]));
  });
});
