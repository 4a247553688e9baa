import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { signInToken } from "../../shared/tunnel/keys.ts";
import { SIGN_IN_HEADER } from "../../shared/tunnel/protocol.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, secret, targetsOf, useStage } from "../support/stage.ts";

// One story: each test goes on from where the one before left the agent.

const PLANTED = "pl4nted-s3cret-pl4nted";
const stage = useStage({ spokes: [{ name: "edge", hasAgent: true, isRegistered: false }] });
const { hub, deliver, put, until, rest } = stage;
const edge = stage.spoke("edge");
const pod = () => stage.fleet.agents.get("edge");
const gateway = () => stage.fleet.runner.webSocketApi;
const hubKeys = async () => (await hub.get("secrets/edge-agent")).data;
const note = (value: string) => [configMap("note", { value })];

const agentConnections = () =>
  [...gateway().connections]
    .filter(([, headers]) =>
      atob(headers[SIGN_IN_HEADER].split(".")[0].replaceAll("-", "+").replaceAll("_", "/")).includes('"agent"'),
    )
    .map(([id]) => id);

async function untilReachable(status = "True") {
  await eventually(async () => expect((await hub.get("spokes/edge")).status?.conditions).toMatchObject([{ status }]));
}

/** Resolves to the open socket, or to the status with which the gateway refused. */
function signIn(key: string, claim = {}): Promise<WebSocket | number> {
  const { agentUrl } = JSON.parse(stage.fleet.runner.template.find("AWS::SSM::Parameter").properties.Value);
  const token = signInToken(key, {
    version: 1,
    role: "agent",
    namespace: "hashgate",
    spoke: "edge",
    atMs: Date.now(),
    ...claim,
  });
  const socket = new WebSocket(agentUrl, { headers: { [SIGN_IN_HEADER]: token } });
  return new Promise((resolve) => {
    socket.on("error", () => {}).once("open", () => resolve(socket));
    socket.once("unexpected-response", (_, { statusCode }) => resolve(statusCode));
  });
}

function setFates(fateOf): void {
  gateway().fateOf = fateOf;
  onTestFinished(() => {
    gateway().fateOf = () => 0;
  });
}

let printedKey: string;
beforeAll(async () => {
  const { stdout, stderr, code } = await stage.fleet.cli("spoke add edge --agent --label env=edge".split(" "));
  expect(code, stderr).toBe(0);
  await edge.kubectl(["apply", "-f", "-"], stdout);
  printedKey = atob((await edge.get("hashgate-agent:secrets/hashgate-agent")).data.enrolmentKey);
  await pod().start();
  await untilReachable();
  await eventually(async () => expect(Object.keys(await hubKeys())).toEqual(["key"]));
  await stage.fleet.idle();
});

describe("an agent that has enrolled", () => {
  it("has spent the printed key, and keeps its own when its manifests are printed and applied again", async () => {
    expect(await signIn(printedKey)).toBe(403);
    const before = await hubKeys();
    const { stdout } = await stage.fleet.cli("spoke add edge --agent --label env=edge".split(" "));
    expect(stdout).not.toMatch(/^kind: Secret/m);
    await edge.kubectl(["apply", "-f", "-"], stdout);
    expect(await hubKeys()).toEqual(before);
  });

  it("runs in a pod that meets the restricted security standard, and has no port", async () => {
    await edge.kubectl("label namespace hashgate-agent pod-security.kubernetes.io/enforce=restricted".split(" "));
    const { spec } = (await edge.get("hashgate-agent:deployments/hashgate-agent")).spec.template;
    const body = JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "agent" }, spec });
    expect(await edge.kubectl("-n hashgate-agent create --dry-run=server -f -".split(" "), body)).toContain("created");
    expect(spec.containers[0].ports).toBeUndefined();
  });

  it("carries a delivery, doctor, an audit and a prune under its own account, and shows the gateway no secret", async () => {
    const seen: string[] = [];
    setFates(({ text }) => {
      seen.push(text, Buffer.from(JSON.parse(text).segment?.data ?? "", "base64").toString("latin1"));
      return 0;
    });
    const since = stage.fleet.mark();
    await deliver("vault", [secret("vault", { password: PLANTED }), configMap("plain", { word: PLANTED })]);
    expect(atob((await edge.get("secrets/vault")).data.password)).toBe(PLANTED);
    expect((await stage.fleet.cli(["doctor", "--spoke", "edge"])).code).toBe(0);
    await edge.patch("configmaps/plain", { data: { word: "edited" } });
    expect((await stage.fleet.cli(["audit"])).stdout).toContain("plain");
    await deliver("vault", [configMap("plain")]);
    expect(await edge.get("secrets/vault")).toBeUndefined();
    expect((await since.requests("edge")).filter(({ responseStatus }) => responseStatus?.code === 400)).toEqual([]);

    const users = new Set((await since.requests("edge")).map(({ user }) => user.username));
    expect([...users]).toEqual(["system:serviceaccount:hashgate-agent:hashgate-agent"]);
    expect(seen.length).toBeGreaterThan(20);
    const logged = stage.fleet.logs("relay") + readFileSync(join(stage.fleet.dir, "logs/edge.agent.log"), "utf8");
    for (const text of [PLANTED, btoa(PLANTED), "configmaps", atob((await hubKeys()).key)])
      expect(seen.join() + logged).not.toContain(text);
  });
});

describe("on a bad link", async () => {
  const NAMES = Array.from({ length: 6 }, (_, index) => `part-${index}`);

  /** Delivers new objects and a hook, which would be deleted and made again if it ran twice. */
  async function deliversOnce(name: string) {
    const since = stage.fleet.mark();
    const bulk = crypto.getRandomValues(new Uint32Array(8000)).join();
    const hook = configMap(`${name}-hook`, { bulk }, { annotations: { "hashgate.dev/hook": "before" } });
    const objects = [hook, ...NAMES.map((part) => configMap(`${name}-${part}`, { bulk }))];
    await deliver(name, objects);
    await rest();
    const writes = (await since.writes("edge")).filter(({ objectRef }) => objectRef.name?.startsWith(name));
    // A write whose sender has gone is logged as an error, whether it landed or not.
    const landed = targetsOf(writes.filter(({ responseStatus }) => responseStatus?.code < 300));
    expect(landed.length).toBeGreaterThan(0);
    expect(landed).toEqual([...new Set(landed)]);
    expect(landed.filter((target) => target.startsWith("delete"))).toEqual([]);
    for (const { metadata } of objects)
      expect((await edge.get(`configmaps/${metadata.name}`)).data.bulk === bulk).toBe(true);
  }

  it("delivers while a tenth of the messages are lost and the rest are reordered", async () => {
    const fates = await fc.sample(
      fc.noBias(fc.nat(99)).map((roll) => (roll % 10 === 5 ? "Lost" : roll)),
      { seed: 1, numRuns: 1000 },
    );
    let count = 0;
    setFates(() => fates[count++ % fates.length]);
    await deliversOnce("lossy");
    expect(fates.slice(0, count)).toContain("Lost");
  });

  // Such a delivery has about 70 messages.
  const RUNS = Number(process.env.AGENT_FAULTS ?? 4);
  const points = await fc.sample(fc.noBias(fc.integer({ min: 4, max: 56 })), { seed: 2, numRuns: RUNS });
  it.each(points.map((point, index) => [index % 2 ? "cut" : "killed", point, index]))(
    "loses nothing and makes nothing twice when the agent is %s at message %i",
    async (fault, point, index) => {
      let count = 0;
      let restarted: Promise<void> | undefined;
      setFates(() => {
        if (++count !== point) return 0;
        if (fault === "cut") for (const id of agentConnections()) gateway().cut(id);
        else
          restarted = pod()
            .stop()
            .then(() => pod().start());
        return 0;
      });
      await deliversOnce(`${fault}-${index}`);
      await restarted;
      expect(count).toBeGreaterThan(point);
    },
  );
});

it("is an unreachable spoke while its agent is away, and catches up when that is back, with no sweep", async () => {
  await deliver("note", note("1"));
  await pod().stop();
  const since = stage.fleet.mark();
  await put("note", note("2"));
  const { failures } = await until("note", "SpokesUnreachable");
  expect(failures).toMatchObject([{ spoke: "edge", message: expect.stringContaining("its agent is not connected") }]);
  await untilReachable("False");
  await pod().start();
  await until("note", "UpToDate");
  expect((await edge.get("configmaps/note")).data.value).toBe("2");
  expect(since.invocations("sweep")).toEqual([]);
});

it("rotates the key, also when the agent is away at first, and locks nobody out", async () => {
  const first = await hubKeys();
  expect((await stage.fleet.cli("spoke rotate-key edge".split(" "))).code).toBe(0);
  await stage.fleet.idle();
  expect(await signIn(atob(first.key))).toBe(403);

  await pod().stop();
  const { code, stderr } = await stage.fleet.cli("spoke rotate-key edge --timeout 1s".split(" "));
  expect([code, stderr]).toEqual([1, expect.stringContaining("has not taken its new key yet")]);
  const { nextKey } = await hubKeys();
  await pod().start();
  await eventually(async () => expect(await hubKeys()).toEqual({ key: nextKey }));
  await deliver("note", note("3"));
});

it("has API Gateway's limits on a frame, on idle time and on a connection's life", async () => {
  const { limits } = gateway();
  const closeCodeOf = async (change: object, act = (_: WebSocket) => {}) => {
    const before = { ...limits };
    Object.assign(limits, change);
    const socket = (await signIn(atob((await hubKeys()).key), { role: "worker" })) as WebSocket;
    Object.assign(limits, before);
    act(socket);
    return new Promise((resolve) => socket.once("close", resolve));
  };
  await stage.fleet.idle();
  expect(await closeCodeOf({}, (socket) => socket.send("x".repeat(33 * 1024)))).toBe(1009);
  expect(await closeCodeOf({ idleMs: 100 })).toBe(1001);
  expect(await closeCodeOf({ lifeMs: 100 })).toBe(1001);
});

it("cuts the agent off when its Spoke is removed, and enrols it anew with a new key", async () => {
  const { key } = await hubKeys();
  expect(agentConnections()).not.toEqual([]);
  expect((await stage.fleet.cli("spoke remove edge".split(" "))).code).toBe(0);
  await eventually(() => expect(agentConnections()).toEqual([]));
  expect(await signIn(atob(key))).toBe(403);
  expect(await hub.get("secrets/edge-agent")).toBeUndefined();

  await edge.kubectl(["apply", "-f", "-"], (await stage.fleet.cli("spoke add edge --agent".split(" "))).stdout);
  await untilReachable();
  await deliver("note", note("4"));
});
