import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { configMap, renderOf, yamlOf } from "../support/bundle-content.ts";
import { runCli } from "../support/cli.ts";
import { sendJson, serveHttp } from "../support/loopback.ts";

const dir = mkdtempSync(join(tmpdir(), "hashgate-cli-"));
afterAll(() => rmSync(dir, { recursive: true }));

it("hashes a folder, its files and stdin alike", async () => {
  const [a, b] = [configMap({}, "a"), configMap({}, "b")];
  mkdirSync(join(dir, "deep"));
  symlinkSync(dir, join(dir, "deep", "loop"));
  writeFileSync(join(dir, "a.yaml"), yamlOf(a));
  writeFileSync(join(dir, "deep", "b.json"), JSON.stringify(b));
  for (const skipped of ["README.md", ".hidden.yaml"]) writeFileSync(join(dir, skipped), "not a manifest");
  const results = await Promise.all([
    runCli(["hash", "-f", dir]),
    runCli(["hash", "-f", join(dir, "a.yaml"), "-f", "-"], { stdin: yamlOf(b) }),
  ]);
  for (const result of results)
    expect(result).toEqual({ code: 0, stdout: `${renderOf(yamlOf(b, a)).hash}\n`, stderr: "" });
});

it("masks a Secret's values", async () => {
  const stdin = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}";
  const { stdout } = await runCli(["hash", "-f", "-", "-o", "json"], { stdin });
  expect(JSON.parse(stdout).objects).toMatchObject([{ id: "Secret/default/s", manifest: { data: { a: "***" } } }]);
});

it.each([
  [["psuh"], /Did you mean push/],
  [
    ["hash", "-f", "absent\u001b[2J.yaml"],
    /^error: Cannot read absent\\u001b\[2J\.yaml: no such file or directory\.\n$/,
  ],
  [["hash", "-f", "-"], /No objects/],
  [["push", "Bad/Name", "-f", "-"], /lower-case letters/],
])("exits 2 for %j, without a stack trace", async (args, message) => {
  const { code, stdout, stderr } = await runCli(args);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it.each([[["--help"]], [["hash", "-f", "-"]]])("starts %j without the AWS SDK or the CDK", async (args) => {
  const hook = `import { registerHooks } from "node:module";
    registerHooks({ resolve(name, context, next) { if (/^@?aws-/.test(name)) throw new Error(name); return next(name, context); } });`;
  const nodeFlags = ["--import", `data:text/javascript,${encodeURIComponent(hook)}`];
  expect(await runCli(args, { stdin: yamlOf(configMap({})), nodeFlags })).toMatchObject({ code: 0, stderr: "" });
});

it.each([
  ["TooManyRequestsException", 429, { code: 0, calls: 3 }],
  ["ResourceNotReadyException", 502, { code: 0, calls: 3 }],
  ["ServiceException", 500, { code: 2, calls: 1 }],
])("asks for a pause again after %s only if the function cannot have run", async (type, status, expected) => {
  let calls = 0;
  const aws = await serveHttp((_request, response) => {
    if (++calls < 3) return sendJson(response.setHeader("x-amzn-errortype", type), { message: "no" }, status);
    sendJson(response, { outcome: "Done", message: "paused" });
  });
  const { code } = await runCli(["pause", "--all", "-n", "hashgate"], { env: { AWS_ENDPOINT_URL: aws.url } });
  await aws.close();
  expect({ code, calls }).toEqual(expected);
});

it.each([
  ["cannot be parsed", "contexts: [", { code: 2, calls: 0 }],
  ["lacks its current context", "current-context: team-a", { code: 2, calls: 0 }],
  ["has no current context", "contexts: []", { code: 0, calls: 1 }],
  ["is empty", "", { code: 0, calls: 1 }],
])(
  "with a kubeconfig that %s, pauses the default namespace only if no other can be meant",
  async (_title, text, expected) => {
    let calls = 0;
    const aws = await serveHttp((request, response) => {
      calls += Number(request.url.includes("/functions/"));
      sendJson(response, { outcome: "Done", message: "paused" });
    });
    const dir = temporaryFolder();
    writeFileSync(join(dir, "config"), text);
    const { code } = await runCli(["pause", "--all"], {
      env: { AWS_ENDPOINT_URL: aws.url, KUBECONFIG: join(dir, "config") },
    });
    removeFolder(dir);
    await aws.close();
    expect({ code, calls }).toEqual(expected);
  },
);
