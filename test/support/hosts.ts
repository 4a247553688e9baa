import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { freePort } from "../../infra/local/free-port.ts";
import { parseManifests } from "../../shared/manifest/parse.ts";
import { eventually } from "./eventually.ts";
import { serveHttp } from "./loopback.ts";

// Real hosts for sources, on loopback: Git's own HTTP backend, a static chart repository and a registry.

export const CHARTS = join(import.meta.dirname, "../../../shared/charts");
export const hasCharts = existsSync(CHARTS);
export const hasRegistry = spawnSync("docker-registry", ["--version"]).status === 0;

const scratch = mkdtempSync(join(tmpdir(), "hashgate-hosts-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Nothing of whoever runs the tests is read: no configuration, no credentials. */
const ENV = { PATH: process.env.PATH, HOME: scratch, GIT_CONFIG_NOSYSTEM: "1" };

export async function run(program: string, args: string[], cwd = scratch): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env: ENV, maxBuffer: 2 ** 28 })).stdout;
}

/** Makes a folder of these files, or adds them to one. Null removes a file. */
export function folderOf(
  files: Record<string, string | Buffer | object | null>,
  folder = mkdtempSync(join(scratch, "files-")),
): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (content === null) rmSync(join(folder, path), { recursive: true });
    else
      writeFileSync(
        join(folder, path),
        typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
      );
  }
  return folder;
}

export const chartFiles = (name: string, version: string, templates: Record<string, string>, more: object = {}) => ({
  "Chart.yaml": { apiVersion: "v2", name, version },
  ...Object.fromEntries(Object.entries(templates).map(([file, text]) => [`templates/${file}`, text])),
  ...more,
});

export const under = (folder: string, files: object) =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

export async function packaged(files: Parameters<typeof folderOf>[0]): Promise<string> {
  const out = folderOf({});
  return /\S+\.tgz/.exec(await run("helm", ["package", folderOf(files), "--destination", out]))[0];
}

export const objectsIn = (text: string) =>
  parseManifests([{ name: "output", bytes: Buffer.from(text), isSecret: false }]).objects.map(
    ({ manifest }) => manifest,
  );

/** A server that notes each request, can be made to fail, and may ask for a password. */
async function serveHost(answer, password?: string) {
  const state = { isDown: false, requests: [] as string[] };
  const server = await serveHttp(async (request, response) => {
    state.requests.push(`${request.method} ${request.url}`);
    if (state.isDown) return response.writeHead(503).end();
    const given = atob(request.headers.authorization?.replace("Basic ", "") ?? "").split(":")[1];
    if (password && given !== password) return response.writeHead(401).end();
    return answer(request, response);
  });
  return Object.assign(state, server);
}

export async function serveGit(password?: string) {
  const root = folderOf({});
  const downloads: string[] = [];
  const traffic = { sentBytes: 0, isVersion0: false };
  const host = await serveHost(async (request, response) => {
    const [path, query = ""] = request.url.split("?");
    const input = await buffer(request);
    if (input.includes("want ")) downloads.push(path);
    const env = {
      ...ENV,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_GIT_PROTOCOL: traffic.isVersion0 ? undefined : request.headers["git-protocol"],
    };
    const { stdout } = spawnSync("git", ["http-backend"], { env, input, maxBuffer: 2 ** 28 });
    traffic.sentBytes += stdout.length;
    const end = stdout.indexOf("\r\n\r\n");
    const lines = stdout.toString("utf8", 0, end).split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), headers).end(stdout.subarray(end + 4));
  }, password);
  function repository(name: string) {
    const folder = join(root, name);
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.test", ...args], {
        cwd: folder,
        env: ENV,
        encoding: "utf8",
      }).trim();
    mkdirSync(folder);
    git("init", "--quiet", "--initial-branch=main");
    git("config", "uploadpack.allowAnySHA1InWant", "true");
    git("config", "uploadpack.allowFilter", "true");
    function commit(files: Parameters<typeof folderOf>[0]): string {
      folderOf(files, folder);
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message", "change");
      return git("rev-parse", "HEAD");
    }
    return { url: `${host.url}/${name}`, folder, git, commit };
  }
  return Object.assign(host, { repository, downloads, traffic, root });
}

export async function serveCharts(password?: string) {
  const folder = folderOf({});
  const host = await serveHost((request, response) => {
    const path = join(folder, request.url);
    if (!existsSync(path)) return response.writeHead(404).end();
    const bytes = readFileSync(path);
    const etag = `"${hash("sha256", bytes)}"`;
    if (request.headers["if-none-match"] === etag) return response.writeHead(304).end();
    response.writeHead(200, { etag }).end(bytes);
  }, password);
  async function publish(...archives: string[]) {
    for (const archive of archives) writeFileSync(join(folder, archive.split("/").at(-1)), readFileSync(archive));
    await run("helm", ["repo", "index", folder]);
  }
  return Object.assign(host, { publish, folder });
}

export async function serveRegistry() {
  const address = `127.0.0.1:${await freePort()}`;
  const config = { version: "0.1", log: { level: "error" }, storage: { inmemory: {} }, http: { addr: address } };
  const child = spawn("docker-registry", ["serve", join(folderOf({ "config.yml": config }), "config.yml")], {
    env: ENV,
    stdio: "ignore",
  });
  await eventually(() => fetch(`http://${address}/v2/`));
  return {
    url: `oci://${address}`,
    pushChart: (archive: string, path: string) =>
      run("helm", ["push", archive, `oci://${address}/${path}`, "--plain-http"]),
    async pushFolder(files: Parameters<typeof folderOf>[0], reference: string): Promise<string> {
      const flags = ["--path", folderOf(files), "--source", "test", "--revision", "test", "--output", "json"];
      return JSON.parse(await run("flux", ["push", "artifact", `oci://${address}/${reference}`, ...flags])).digest;
    },
    async close() {
      child.kill();
      await once(child, "exit");
    },
  };
}
