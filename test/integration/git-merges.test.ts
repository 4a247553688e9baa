import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { treeDigest, unpackTree } from "../../shared/manifest/tree/tree.ts";
import { postCommitStatus } from "../../shared/sources/fetch/commit-status.ts";
import { compareDownloads, download, downloadDefinitions, resolveMerged } from "../../shared/sources/fetch/fetch.ts";
import { reachOf } from "../support/fetched.ts";
import { serveGit } from "../support/hosts.ts";
import { serveHttp } from "../support/loopback.ts";

const reach = reachOf(LOOPBACK_URLS);
let host: Awaited<ReturnType<typeof serveGit>>;
let count = 0;
beforeAll(async () => {
  host = await serveGit();
});
afterAll(() => host.close());

function repositoryOf(files: object) {
  const repository = host.repository(`r${++count}.git`);
  const first = repository.commit(files);
  const at = (pin: string) => ({
    remote: { source: { git: { url: repository.url, branch: "main" } } },
    resolved: { pin, label: pin },
  });
  return { ...repository, first, at };
}

const treeIn = ({ archive }) => unpackTree(Buffer.from(archive, "base64"), "");
const EVERYTHING = { path: "", exclude: [], valuesFiles: [] };
const lines = (...words: string[]) => `${words.join("\n")}\n`;

describe("a merge", () => {
  const BASE = { "a/x.yaml": lines(..."abcdefgh"), "a/y.yaml": "y", "b/z.yaml": "z" };

  async function merged(onMain: object[], onBranch: object) {
    const repository = repositoryOf(BASE);
    repository.git("checkout", "-q", "-b", "topic");
    repository.commit(onBranch);
    repository.git("checkout", "-q", "main");
    for (const files of onMain) repository.commit(files);
    const { remote } = repository.at("");
    const resolved = await resolveMerged(reach, { remote, ref: "topic" });
    return { repository, result: await download(reach, { remote, resolved, selection: EVERYTHING }) };
  }

  it.each([
    ["of a branch that is up to date", [], { "a/y.yaml": "2" }],
    ["of other files", [{ "a/y.yaml": "2", "c/new.yaml": "n" }], { b: null, "a/w.yaml": "w" }],
    ["of other lines of one file", [{ "a/x.yaml": lines(..."Abcdefgh") }], { "a/x.yaml": lines(..."abcdefgHé") }],
    ["of the same change", [{ "a/y.yaml": "2" }], { "a/y.yaml": "2", "b/z.yaml": "2" }],
    ["into a folder that has gone", [{ b: null }], { "b/new.yaml": "n" }],
    [
      "from further back than the first look",
      Array.from({ length: 55 }, (_, at) => ({ "a/y.yaml": `${at}` })),
      { "b/z.yaml": "2" },
    ],
  ])("%s gives what Git gives", async (_, onMain, onBranch) => {
    const { repository, result } = await merged(onMain, onBranch);
    repository.git("merge", "-q", "--no-edit", "topic");
    const real = await download(reach, {
      ...repository.at(repository.git("rev-parse", "HEAD")),
      selection: EVERYTHING,
    });
    expect(treeIn(result)).toEqual(treeIn(real));
  });

  it.each([
    ["one line", { "a/y.yaml": "2" }, { "a/y.yaml": "3" }],
    ["a file that one side deletes", { "a/y.yaml": null }, { "a/y.yaml": "3" }],
  ])("names a conflict in %s, as Git does", async (_, onMain, onBranch) => {
    const { repository, result } = await merged([onMain], onBranch);
    expect(() => repository.git("merge", "-q", "--no-edit", "topic")).toThrow();
    expect(result.error).toMatch(/^a\/y.yaml: both branches have changed this/);
  });

  it("names a ref that the host lacks", async () => {
    const { remote } = repositoryOf(BASE).at("");
    expect((await resolveMerged(reach, { remote, ref: "absent" })).error).toContain("no branch or tag absent");
  });
});

describe("a values file for each cluster", () => {
  const selection = { exclude: [], valuesFiles: ["clusters/${hashgate:spoke.name}/app.yaml"] };

  it.each([
    ["another chart's file", { "clusters/a/other.yaml": "x: 2" }, true],
    ["a new cluster with only other files", { "clusters/c/other.yaml": "x: 2" }, true],
    ["a README among the clusters", { "clusters/README.md": "new" }, true],
    ["its own file", { "clusters/a/app.yaml": "x: 2" }, false],
    ["a new cluster's file", { "clusters/c/app.yaml": "x: 2" }, false],
    ["a deleted file", { "clusters/a/app.yaml": null }, false],
    ["the target of a link", { "clusters/a/shared.yaml": "x: 2" }, false],
  ])("after a commit to %s, is the same: %$", async (_, files, isSame) => {
    const repository = repositoryOf({
      "clusters/a/app.yaml": "x: 1",
      "clusters/a/shared.yaml": "x: 1",
      "clusters/b/other.yaml": "x: 1",
      "clusters/README.md": "-",
    });
    symlinkSync("../a/shared.yaml", join(repository.folder, "clusters/b/app.yaml"));
    const before = await download(reach, { ...repository.at(repository.commit({})), selection });
    // Without a digest of the files, the trees alone have to tell.
    const downloads = [{ selection, used: before.used }];
    expect(await compareDownloads(reach, { ...repository.at(repository.commit(files)), downloads })).toEqual([isSame]);
  });
});

it("finds the same files where only one that is left out differs", async () => {
  const repository = repositoryOf({ "app/a.yaml": "a", "app/README.md": "1" });
  const selection = { ...EVERYTHING, path: "app" };
  const before = await download(reach, { ...repository.at(repository.first), selection });
  const downloads = [{ selection, used: before.used, digest: treeDigest(treeIn(before)) }];
  expect(
    await compareDownloads(reach, { ...repository.at(repository.commit({ "app/README.md": "2" })), downloads }),
  ).toEqual([true]);
});

it("does not take a folder behind a broken link for one that has gone", async () => {
  const repository = repositoryOf({ "apps/a/x.yaml": "-", "apps/file.yaml": "-", "bundles/b.yaml": "-" });
  for (const link of ["apps/b", "bundles/more"]) symlinkSync("../absent", join(repository.folder, link));
  const places = { path: "bundles", folders: "apps/*", exclude: [] };
  const found = await downloadDefinitions(reach, { ...repository.at(repository.commit({})), places });
  expect(found).toMatchObject({ folders: ["apps/a", "apps/b"], unreadable: [{ path: "bundles/more" }] });
  expect([...treeIn(found).keys()]).toEqual(["bundles/b.yaml"]);
});

describe("a commit status", () => {
  const COMMIT = "a".repeat(40);

  async function post(host: string, [status, headers, text] = [201, {}, ""], urls = LOOPBACK_URLS) {
    const seen = [];
    const server = await serveHttp(async (request, response) => {
      seen.push({
        path: request.url,
        authorization: request.headers.authorization,
        ...JSON.parse(await buffer(request)),
      });
      response.writeHead(status, headers).end(text);
    });
    onTestFinished(() => server.close());
    const about = { commit: COMMIT, context: "hashgate/shop", state: "Failure", description: "é".repeat(300) };
    const result = await postCommitStatus(reachOf(urls), {
      ...about,
      host,
      repository: `${server.url}/acme/ops`,
      credentials: { token: "t\n" },
    });
    return { result, request: seen[0] };
  }

  it.each([
    ["GitHub", { path: `/api/v3/repos/acme/ops/statuses/${COMMIT}`, state: "failure", context: "hashgate/shop" }, 140],
    ["GitLab", { path: `/api/v4/projects/acme%2Fops/statuses/${COMMIT}`, state: "failed", name: "hashgate/shop" }, 255],
  ])("has the form that %s documents", async (host, fields, length) => {
    const { request } = await post(host);
    expect(request).toMatchObject({ ...fields, authorization: "Bearer t" });
    expect(request.description).toHaveLength(length);
  });

  it.each([
    ["GitHub", [403, { "retry-after": "120" }, ""], { waitMs: 120_000 }],
    ["GitLab", [429, {}, ""], { waitMs: 60_000 }],
    ["GitLab", [400, {}, "Cannot transition status via :run from :running"], {}],
  ])("takes %s's answer %j for what it means", async (host, answer, result) => {
    expect((await post(host, answer)).result).toEqual(result);
  });

  it("fails on a refusal, and for a repository that the namespace may not read", async () => {
    await expect(post("GitHub", [401, {}, ""])).rejects.toThrow("it answered 401");
    await expect(post("GitHub", undefined, [])).rejects.toThrow("not among the urls");
  });
});
