// One journey for each way to steer a release, through the command line. test/workflows has the decisions behind them.
import { createHmac } from "node:crypto";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { localArn } from "../../infra/local/aws/account.ts";
import { eventually } from "../support/eventually.ts";
import { serveHttp } from "../support/loopback.ts";
import { configMap, secret, useStage } from "../support/stage.ts";
import { allRows } from "../support/table.ts";

const SPOKES = ["canary", "prod"];
const stage = useStage({
  spokes: SPOKES.map((name) => ({ name, labels: { ring: name } })),
  stack: { notificationTopicArn: localArn("sns", "releases") },
});
const { hub, until, put, deliver, rest, control } = stage;
const prod = stage.spoke("prod");

const wave = (name: string) => ({ name, spokeSelector: { matchLabels: { ring: name } } });
const rings = (forProd: object = {}) => ({ rollout: { waves: [wave("canary"), { ...wave("prod"), ...forProd }] } });
const note = (name: string, v: string) => [configMap(name, { v })];
const onEach = (object: string) => Promise.all(SPOKES.map((name) => stage.spoke(name).get(object)));
const notes = async (name: string) => (await onEach(`configmaps/${name}`)).map((live) => live?.data.v);

/** Runs a command that must succeed. Returns all that it printed, on one line. */
async function hashgate(...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await stage.fleet.cli(args);
  expect(code, stderr).toBe(0);
  return `${stdout} ${stderr}`.replace(/\s+/g, " ");
}

async function refusal(...args: string[]): Promise<string> {
  const { code, stderr } = await stage.fleet.cli(args);
  expect(code).toBe(2);
  return stderr.replace(/\s+/g, " ");
}

async function sweep() {
  await stage.fleet.tick("sweep");
  await rest();
}

it("promotes to prod what the canary has tested, while the canary is ahead", async () => {
  await deliver("shop", note("shop", "1"));
  for (const revision of [2, 3]) {
    await put("shop", note("shop", `${revision}`), rings({ approval: true }));
    await until("shop", "AwaitingApproval", { revision, wave: "prod" });
  }
  const diff = await stage.fleet.cli(["diff", "shop", "--from", "1", "--to", "2"], { as: "readOnly" });
  expect(diff).toMatchObject({ code: 1, stdout: expect.stringMatching(/-\s+v: '1'\n\+\s+v: '2'/) });
  await hashgate("promote", "shop", "--revision", "2", "--wave", "prod");
  await rest();
  expect(await notes("shop")).toEqual(["3", "2"]);
  expect(await refusal("promote", "shop", "--revision", "1", "--wave", "prod")).toContain("never lowers a wave");
});

it("pauses, and rolls back a wave and a spoke, with the hub down", async () => {
  const { fleet } = stage;
  await deliver("back", note("back", "good"));
  await deliver("back", note("back", "bad"), rings());
  await put("back", note("back", "next"), rings({ approval: true }));
  await until("back", "AwaitingApproval");

  await fleet.hub.stop();
  const { stdout } = await fleet.cli(["rollback", "back", "--dry-run"], { as: "readOnly" });
  expect(stdout.replace(/\s+/g, " ")).toMatch(
    /canary 3 2 1 spoke to change.* prod 2 2 untouched.*`hashgate rollback back --wave prod`/,
  );
  await hashgate("pause", "--all");
  await hashgate("resume", "--all");
  expect(await hashgate("rollback", "back", "--wave", "prod")).toContain("prod 2 1 1 spoke to change");
  await hashgate("rollback", "back", "--spoke", "canary", "--to", "1");
  await eventually(async () => expect(await notes("back")).toEqual(["good", "good"]));

  await fleet.hub.start();
  await fleet.forwarder.ready();
  await fleet.tick("sweep");
  await until("back", "RolledBack");
  await deliver("back", note("back", "later"), rings());
});

it("warns that a rollback would restore a Secret's old value, and rotates a followed one under a pin", async () => {
  const objects = (v: string) => [...note("vault", v), secret("vault", { password: "${hashgate:values.password}" })];
  const spec = (follow: boolean) => ({ ...rings(), valuesFrom: [{ secret: { name: "db" }, follow }] });
  const setPassword = (password: string) => hub.apply("secrets/db", secret("db", { password }));
  const passwords = async () => (await onEach("secrets/vault")).map(({ data }) => atob(data.password));
  await setPassword("revoked");
  await deliver("vault", objects("1"), spec(false));
  await setPassword("first");
  await until("vault", "UpToDate", { revision: 2 });
  const warning = await hashgate("rollback", "vault", "--dry-run");
  expect(warning).toContain("older secret values of the hub's Secret db, in Secret/default/vault");
  expect(warning).not.toContain("revoked");

  for (const v of ["1", "2"]) await deliver("vault", objects(v), spec(true));
  expect(await hashgate("rollback", "vault", "--pin")).not.toContain("secret");
  await until("vault", "RolledBack");
  await setPassword("second");
  await eventually(async () => expect(await passwords()).toEqual(["second", "second"]));
  await rest();
  expect(await hashgate("history", "vault")).toMatch(/Rotation, \w+ ago, Succeeded: Rotation of Secret\/db/);
});

it("pauses prod by its label, and shows until when and why on its Spoke", async () => {
  const { fleet } = stage;
  await hashgate("pause", "-l", "ring=prod", "--until", "9d", "--reason", "holidays");
  await put("frozen", note("frozen", "1"), rings());
  await until("frozen", "Paused", { wave: "prod" });
  const listed = await fleet.hub.kubectl(["get", "spokes", "-n", fleet.namespace, "-o", "wide"]);
  expect(listed).toMatch(/prod .* 20\d\d-\d\d-\d\dT\S+Z .* holidays/);
  expect(await fleet.cli(["status", "frozen", "--wait"])).toMatchObject({ code: 1 });
  await hashgate("resume", "-l", "ring=prod");
  await until("frozen", "UpToDate");
});

it("waits for a closed window in one sleeping execution, until the Bundle's labels take it out of the window", async () => {
  const { fleet } = stage;
  await deliver("night", note("night", "1"), rings());
  await hub.patch("bundles/night", { metadata: { labels: { tier: "app" } } });
  onTestFinished(() => hub.discard("deliverywindows/freeze"));
  await hub.apply("deliverywindows/freeze", {
    apiVersion: "hashgate.dev/v1alpha1",
    kind: "DeliveryWindow",
    metadata: { name: "freeze" },
    spec: {
      spokeSelector: wave("prod").spokeSelector,
      bundleSelector: { matchLabels: { tier: "app" } },
      type: "Deny",
      from: "2020-01-01T00:00:00Z",
      until: new Date(Date.now() + 3_600_000).toISOString(),
    },
  });
  await put("night", note("night", "2"), rings());
  await until("night", "WindowClosed", { wave: "prod" });
  await rest();
  const closed = fleet.mark();
  await sweep();
  expect(closed.invocations().map(({ functionName }) => functionName.split("-").at(-1))).toEqual(["sweep"]);
  const running = fleet.executions.filter(({ status }) => status === "RUNNING");
  expect(running.map(({ payloads }) => JSON.parse(payloads.at(-1)).seconds > 3000)).toEqual([true]);

  await hub.patch("bundles/night", { metadata: { labels: { tier: "base" } } });
  await until("night", "UpToDate");
  expect(await notes("night")).toEqual(["2", "2"]);
});

it("delivers the canary example", async () => {
  const cwd = join(import.meta.dirname, "../../examples/canary");
  const pushed = await stage.fleet.cli(["push", "notice", "-f", "manifests", "--bundle", "bundle.yaml", "--wait"], {
    cwd,
  });
  expect(pushed).toMatchObject({ code: 1, stderr: expect.stringContaining("hashgate approve notice") });
  await control("approve", { bundle: "notice" });
  await until("notice", "UpToDate");
  expect((await prod.get("configmaps/notice")).data.text).toBe("Open on prod");
});

describe("notifications", () => {
  /** A webhook on loopback, with the Secret that names it. `answer` may fail a request or hold it up. */
  async function receiver(name: string, more = {}) {
    const state = { received: [], answer: (_body): number | Promise<number> => 200 };
    const server = await serveHttp(async (request, response) => {
      const body = await text(request);
      const status = await state.answer(JSON.parse(body));
      if (status === 200) state.received.push({ ...JSON.parse(body), body, headers: request.headers });
      response.writeHead(status).end();
    });
    await hub.apply(`secrets/${name}`, secret(name, { url: `${server.url}/hooks/pl4nted-path`, ...more }));
    onTestFinished(() => Promise.all([server.close(), hub.discard(`secrets/${name}`)]));
    return state;
  }

  const summary = (notifications) =>
    [...new Map(notifications.map((each) => [each.id, each])).values()].map(({ reason, revision, wave }) =>
      [reason, revision, wave].filter(Boolean).join(" "),
    );

  it("tell of the start, the wait for approval, the halt and the rollback, though functions are killed in between", async () => {
    const { fleet } = stage;
    const hook = await receiver("hook", { signingKey: "key" });
    const published = fleet.runner.journal.collect("published");
    const { waves } = rings({ approval: true }).rollout;
    const spec = (onProd: string) => ({
      rollout: { waves, onFailure: "Rollback" },
      notifications: [{ secretName: "hook" }],
      health: { checks: [{ target: {}, failed: "data.v == 'broken'" }] },
      overrides: [
        { spokeSelector: waves[1].spokeSelector, patches: [{ target: {}, mergePatch: { data: { v: onProd } } }] },
      ],
    });
    const since = fleet.mark();
    await put("told", note("told", "1"), spec("1"));
    await until("told", "AwaitingApproval");
    await control("approve", { bundle: "told" });
    await until("told", "UpToDate");
    await rest();

    // The sender dies with its request unanswered.
    hook.answer = async () => {
      hook.answer = () => 200;
      await fleet.kill("notify");
      return 500;
    };
    await put("told", note("told", "2"), spec("broken"));
    await until("told", "AwaitingApproval", { revision: 2 });
    await sweep();
    expect(await fleet.cli(["approve", "told", "--wave", "canary"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("and not of wave canary"),
    });
    // The step dies between recording the halt and having it sent.
    const death = fleet.killAtCall("step", 1, "lambda:Invoke");
    await control("approve", { bundle: "told", revision: 2, wave: "prod" });
    await death;
    await until("told", "RolledBack", { revision: 3 });
    await sweep();

    const story = [
      ...["RolloutStarted 1", "WavePassed 1 canary", "AwaitingApproval 1 prod", "WavePassed 1 prod", "Succeeded 1"],
      ...["RolloutStarted 2", "WavePassed 2 canary", "AwaitingApproval 2 prod", "Halted 2 prod", "RolledBack 3"],
    ];
    expect(summary(hook.received)).toEqual(story);
    const onBus = since.events().filter(({ source }) => source === "hashgate.bundle");
    expect(summary(onBus.map(({ detail }) => detail))).toEqual(story);
    expect(new Set(published.map((message) => JSON.parse(message).id)).size).toBe(story.length);
    expect(JSON.parse(published[0])).toMatchObject({
      version: "1.0",
      source: "custom",
      content: { title: "hashgate/told: RolloutStarted" },
    });
    const events = JSON.parse(
      await hub.kubectl([
        "get",
        "events",
        "-n",
        "hashgate",
        "--field-selector",
        "involvedObject.name=told",
        "-o",
        "json",
      ]),
    );
    expect(events.items.map(({ reason }) => reason).sort()).toEqual(story.map((line) => line.split(" ")[0]).sort());

    const { body, headers, ...approval } = hook.received.findLast(({ reason }) => reason === "AwaitingApproval");
    expect(headers["x-hashgate-signature"]).toBe(`sha256=${createHmac("sha256", "key").update(body).digest("hex")}`);
    expect(approval).toEqual({
      ...{ id: expect.any(String), time: expect.stringMatching(/Z$/), namespace: "hashgate", bundle: "told" },
      ...{ revision: 2, wave: "prod", reason: "AwaitingApproval" },
      message: "Revision 2 waits for approval of wave prod. Next: hashgate approve told --revision 2 --wave prod",
    });

    const quiet = fleet.mark();
    await sweep();
    await fleet.tick("audit");
    await rest();
    expect(quiet.invocations("notify")).toEqual([]);
  });

  it("hold up no delivery while a receiver hangs, and show one that fails without its address", async () => {
    const slow = await receiver("slow");
    const answered = Promise.withResolvers<number>();
    slow.answer = () => answered.promise;
    await hub.apply("secrets/far", secret("far", { url: "http://not-granted.invalid/pl4nted-path" }));
    await deliver("patient", note("patient", "1"), { notifications: [{ secretName: "slow" }, { secretName: "far" }] });
    expect(slow.received).toEqual([]);

    answered.resolve(503);
    await rest();
    expect((await until("patient", "UpToDate")).warnings).toEqual([
      expect.stringMatching(/^notifications to Secret\/slow \(JSON\) have failed since .*: it answered 503$/),
      expect.stringContaining("is not among the urls of namespace hashgate"),
    ]);
    expect(JSON.stringify(await allRows(stage.fleet)) + stage.fleet.logs()).not.toContain("pl4nted-path");
  });
});
