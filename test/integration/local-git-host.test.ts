import { expect, it, onTestFinished, vi } from "vitest";
import { findGitDir, serveRepository } from "../../infra/local/git-host.ts";
import { eventually } from "../support/eventually.ts";
import { folderOf, run, serveGit } from "../support/hosts.ts";

it("serves a repository to Git, tells of each commit, takes no push, and answers at no other path", async () => {
  const git = await serveGit();
  const repository = git.repository("ops");
  const { folder, commit } = repository;
  const onPush = vi.fn();
  const host = await serveRepository(await findGitDir(folder), onPush);
  onTestFinished(() => Promise.all([host.stop(), git.close()]));
  for (const text of ["1", "2", "3"]) {
    onPush.mockClear();
    const id = commit({ "a.txt": text });
    await eventually(() => expect(onPush).toHaveBeenCalledWith(host.url));
    expect(await run("git", ["ls-remote", host.url, "main"])).toContain(id);
  }

  // With this many tips, Git compresses its request.
  for (let index = 0; index < 25; index++) repository.git("tag", `v${index}`, commit({ "a.txt": `v${index}` }));
  const clone = folderOf({});
  await run("git", ["clone", host.url, clone]);
  await expect(run("git", ["push", "origin", "main:other"], clone)).rejects.toThrow(/not found/);
  await expect(run("git", ["ls-remote", new URL("/ops.git", host.url).href])).rejects.toThrow(/not found/);
});
