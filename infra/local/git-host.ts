import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { watch } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { PassThrough, pipeline } from "node:stream";
import { promisify } from "node:util";
import { createGunzip } from "node:zlib";

/** Git makes several files as it moves one branch. */
const SETTLE_MS = 100;
const PARTIAL_CLONE = ["-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"];

export interface GitHost {
  url: string;
  stop(): void;
}

/** The folder that has the repository's objects and refs. */
export async function findGitDir(folder: string): Promise<string> {
  const args = ["-C", folder, "rev-parse", "--path-format=absolute", "--git-common-dir"];
  try {
    return (await promisify(execFile)("git", args)).stdout.trim();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") throw new Error("git is not on the PATH. Install it.");
    throw new Error(`${folder} is not a Git repository. Run \`git init\` there, or give another folder.`, { cause });
  }
}

/** Version 2 of Git's protocol over HTTP, for fetches alone. */
function answer(gitDir: string, path: string, request: IncomingMessage, response: ServerResponse): void {
  const isGreeting = request.url === `${path}/info/refs?service=git-upload-pack`;
  if (!isGreeting && request.url !== `${path}/git-upload-pack`) {
    response.writeHead(404).end();
    return;
  }
  const flags = ["--stateless-rpc", ...(isGreeting ? ["--advertise-refs"] : [])];
  const git = spawn("git", [...PARTIAL_CLONE, "upload-pack", ...flags, gitDir], {
    env: { ...process.env, GIT_PROTOCOL: "version=2" },
    stdio: ["pipe", "pipe", "ignore"],
  });
  git.on("error", (error) => response.destroy(error));
  response.setHeader("content-type", `application/x-git-upload-pack-${isGreeting ? "advertisement" : "result"}`);
  // Whoever fetches sees a broken pipe as an answer that is cut short.
  const body = request.headers["content-encoding"] === "gzip" ? createGunzip() : new PassThrough();
  pipeline(request, body, git.stdin, () => {});
  pipeline(git.stdout, response, () => {});
}

/**
 * Serves what is committed in a repository on loopback, and calls `onPush` whenever a branch has moved.
 * The address has a random part, since any user of this machine can reach the port.
 */
export async function serveRepository(gitDir: string, onPush: (url: string) => void): Promise<GitHost> {
  const path = `/${randomBytes(8).toString("hex")}.git`;
  const server = createServer((request, response) => answer(gitDir, path, request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;

  let timer: NodeJS.Timeout | undefined;
  // Node's recursive watch loses a file once Git has replaced it. A branch with a slash in its name waits for the sweep.
  const watcher = watch(join(gitDir, "refs/heads"), () => {
    clearTimeout(timer);
    timer = setTimeout(onPush, SETTLE_MS, url);
  });
  return {
    url,
    stop() {
      clearTimeout(timer);
      watcher.close();
      server.close();
      server.closeAllConnections();
    },
  };
}
