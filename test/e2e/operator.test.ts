import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { configMap, yamlOf } from "../support/bundle-content.ts";
import { type CliOptions, type Fleet, startFleet } from "../support/fleet.ts";
import { spokesSynced } from "../support/spokes-synced.ts";

const dir = mkdtempSync(join(tmpdir(), "hashgate-operator-"));
const bundleFile = join(dir, "shop.yaml");
let fleet: Fleet;

const shop = (colour: string, password = "hunter2") =>
  yamlOf(configMap({ colour, home: "${hashgate:spoke.name}" }), {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "db" },
    stringData: { password },
  });

/** Runs commands, and compares all that they print with a file. Progress lines and times vary, so they are left out. */
async function expectSession(name: string, commands: (string | [string, CliOptions])[]) {
  let transcript = "";
  for (const command of commands) {
    const [line, options] = typeof command === "string" ? [command] : command;
    const { stdout, stderr, code } = await fleet.cli(line.replace("shop.yaml", bundleFile).split(" "), options);
    transcript += `$ hashgate ${line}\n${stderr.replace(/^shop: .*\n/gm, "")}${stdout}[exit ${code}]\n\n`;
    await fleet.idle();
  }
  expect(transcript).not.toMatch(/hunter|aHVudGVy/);
  expect(transcript.split("\n").filter((line) => line.length > 80 && !/^(\$|error:|warning:)/.test(line))).toEqual([]);
  const steady = transcript.replace(/\d+[sm] ago/g, "1m ago").replace(/[0-9a-f]{8}(-[0-9a-f]+){4}/g, "UID");
  await expect(steady).toMatchFileSnapshot(`../golden/${name}.txt`);
}

beforeAll(async () => {
  fleet = await startFleet({ spokes: 2, isLive: true });
  await fleet.hub.kubectl(["label", "-n", fleet.namespace, "spoke", "spoke-1", "ring=canary"]);
  const waves = [
    { name: "canary", spokeSelector: { matchLabels: { ring: "canary" } } },
    { name: "rest", approval: true },
  ];
  writeFileSync(bundleFile, yamlOf({ kind: "Bundle", spec: { spokeSelector: {}, rollout: { waves } } }));
  await fleet.idle();
});

afterAll(async () => {
  await fleet?.stop();
  rmSync(dir, { recursive: true });
});

it("previews a change and rolls it out through a canary", async () => {
  await expectSession("canary", [
    ["push shop -f - --all --wait --source-ref 1a2b3c", { stdin: shop("red") }],
    ["diff shop -f -", { stdin: shop("red"), as: "readOnly" }],
    ["diff shop -f - --bundle shop.yaml", { stdin: shop("blue", "hunter3"), as: "readOnly" }],
    ["push shop -f - --bundle shop.yaml --wait", { stdin: shop("blue", "hunter3") }],
    ["status shop", { as: "readOnly" }],
    "why shop --spoke spoke-2",
    "render shop --spoke spoke-2",
    "approve shop --revision 1",
    "approve shop",
    "status --wait",
  ]);
});

it("pauses, rolls back, and keeps the history", async () => {
  await expectSession("rollback", [
    "pause spoke/spoke-2",
    "rollback shop",
    "spoke list",
    "why shop",
    "resume spoke/spoke-2",
    ["push shop -f - --wait", { stdin: shop("blue", "hunter3") }],
    "history shop",
  ]);
});

it("finds drift and mends it by a forced backfill", async () => {
  await fleet.cluster("spoke-2").kubectl(["patch", "configmap", "app", "-p", '{"data":{"colour":"pink"}}']);
  await expectSession("drift", [
    "audit",
    "status",
    "backfill --dry-run",
    "backfill shop --spoke spoke-2 --force --wait",
    "audit shop",
  ]);
});

it("speaks of a rollback no more once the hub holds the good content again", async () => {
  await fleet.cli(["push", "shop", "-f", "-", "--wait"], { stdin: shop("red") });
  const [diff, why] = await Promise.all([
    fleet.cli(["diff", "shop", "-f", "-"], { stdin: shop("red") }),
    fleet.cli(["why", "shop"]),
  ]);
  expect(diff).toMatchObject({ code: 0, stderr: "" });
  expect(why.stdout).not.toContain("still holds");
});

it("registers a cluster from its kubeconfig, and checks it", async () => {
  const { kubeconfigPath } = fleet.hub;
  onTestFinished(() => fleet.cli(["spoke", "remove", "lab"]));
  expect(
    await fleet.cli(["spoke", "add", "lab", "--kubeconfig", kubeconfigPath, "-l", "env=lab", "--value", "a=b"]),
  ).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^spoke\/lab created\nok +hub: .*\nok +spoke\/lab: cluster /),
  });
  const { code, stdout } = await fleet.cli(["doctor", "--spoke", "lab", "-o", "json"]);
  expect(JSON.parse(stdout).checks).toContainEqual(expect.objectContaining({ link: "spoke/lab", isWorking: true }));
  expect(code).toBe(0);
});

it("registers a cluster that cannot be reached yet, and says what is missing", async () => {
  const results = await Promise.all([
    fleet.cli(["spoke", "add", "soon", "--secret", "absent"]),
    fleet.cli(["spoke", "add", "far", "--eks", "far", "--region", "eu-west-1"]),
    fleet.cli(["spoke", "add", "later", "--secret", "absent", "--no-check"]),
  ]);
  await fleet.hub.kubectl(["delete", "-n", fleet.namespace, "spoke", "soon", "far", "later"]);
  expect(results).toMatchObject([
    { code: 1, stdout: expect.stringMatching(/FAIL +spoke\/soon: .*Create the Secret/s) },
    { code: 1, stdout: expect.stringMatching(/FAIL +spoke\/far: .*clusterArns/s) },
    { code: 0, stdout: "spoke/later created\n" },
  ]);
});

it("previews what turning prune on will delete", async () => {
  const file = join(dir, "kept.yaml");
  const run = (command: string, prune: boolean, ...names: string[]) => {
    writeFileSync(file, yamlOf({ spec: { spokeSelector: { matchLabels: { ring: "canary" } }, prune } }));
    const stdin = yamlOf(...names.map((name) => configMap({}, name)));
    return fleet.cli([...command.split(" "), "kept", "-f", "-", "--bundle", file], { stdin });
  };
  await run("push --wait", false, "stays", "left");
  await run("push --wait", false, "stays");
  expect((await run("diff", true, "stays")).stdout).toContain("1 spoke: spoke-1\n- ConfigMap/default/left pruned\n");
});

it("gives the cause that is being retried when the wait runs out", async () => {
  const stdin = yamlOf({ ...configMap({}), metadata: { name: "lost", namespace: "absent" } });
  await fleet.cli(["push", "lost", "-f", "-", "--all"], { stdin });
  onTestFinished(() => fleet.hub.kubectl(["delete", "-n", fleet.namespace, "bundle", "lost"]));
  await fleet.idle({ allowWaiting: true });
  const { code, stderr } = await fleet.cli(["status", "lost", "--wait", "--timeout", "0s"]);
  expect([code, stderr.replace(/\s+/g, " ")]).toEqual([1, expect.stringMatching(/Timed out.*"absent" not found/)]);
});

it("does not call a namespace ready that is not served", async () => {
  expect(await fleet.cli(["status", "--wait", "-n", "hashgat"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("hashgat is not served"),
  });
});

it("delivers the examples", async () => {
  const cwd = join(import.meta.dirname, "../../examples");
  await fleet.hub.kubectl(["apply", "-n", fleet.namespace, "-f", join(cwd, "per-spoke/release-images.yaml")]);
  await fleet.hub.kubectl(["label", "-n", fleet.namespace, "spoke", "spoke-2", "size=large"]);
  await spokesSynced(fleet);
  for (const [name, folder] of Object.entries({ web: "per-spoke", search: "quiet" })) {
    const args = ["push", name, "-f", `${folder}/manifests`, "--bundle", `${folder}/bundle.yaml`, "--wait"];
    expect(await fleet.cli(args, { cwd })).toMatchObject({ code: 0 });
  }
  const chart = ["push", "greeter", "-f", "chart/greeter", "--bundle", "chart/bundle.yaml", "--wait"];
  const pushed = await fleet.cli(chart, { cwd });
  expect(pushed.code, pushed.stderr + pushed.stdout).toBe(0);
  const budgets = fleet.spokes.slice(0, 2).map((spoke) => spoke.kubectl(["get", "pdb", "-o", "name"]));
  expect(await Promise.all(budgets)).toEqual(["", "poddisruptionbudget.policy/greeter\n"]);
  const { spec } = JSON.parse(await fleet.cluster("spoke-2").kubectl(["get", "deployment", "web", "-o", "json"]));
  expect(spec).toMatchObject({
    replicas: 6,
    template: { spec: { containers: [{ image: "registry.example.test/web:1.4.2" }] } },
  });
});
