import { expect, it } from "vitest";
import { Store } from "../../shared/store/store.ts";
import { newAgentKey, publicKeyOf, signInToken } from "../../shared/tunnel/keys.ts";
import { SIGN_IN_HEADER } from "../../shared/tunnel/protocol.ts";
import { handleRelay } from "../../shared/workflows/relay/handler.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";

const NOW_MS = Date.UTC(2026, 0, 1);
const [KEY, NEXT, OTHER] = [newAgentKey(), newAgentKey(), newAgentKey()];
const EDGE = { namespace: "hashgate", name: "edge" };

/** A relay for two Spokes: `edge`, which is enrolling, and `other`. */
function newRelay() {
  const store = new Store(new MemoryTable(), new MemoryBucket());
  const agents = {
    edge: { publicKey: publicKeyOf(KEY), nextPublicKey: publicKeyOf(NEXT), isPrinted: true },
    other: { publicKey: publicKeyOf(OTHER), isPrinted: false },
  };
  const [announced, posted] = [[], []];
  const ports = {
    readSpoke: async ({ namespace, name }) =>
      namespace === "hashgate" && agents[name] ? { access: { agent: agents[name] } } : undefined,
    connection: (name) => store.agentConnection(name),
    announce: async ({ name }) => void announced.push(name),
    post: async (to, text) => posted.push([to, JSON.parse(text)]),
    now: () => NOW_MS,
  };
  let count = 0;
  const token = (key: string, claim = {}) =>
    signInToken(key, {
      ...{ version: 1, role: "agent", namespace: "hashgate", spoke: "edge", installation: "first" },
      atMs: NOW_MS + ++count,
      ...claim,
    });
  async function connect(text: string): Promise<number> {
    const requestContext = { eventType: "CONNECT", connectionId: `connection-${++count}` };
    return (await handleRelay(ports, { requestContext, headers: { [SIGN_IN_HEADER]: text } })).statusCode;
  }
  const send = (connectionId: string, body: string) =>
    handleRelay(ports, { requestContext: { eventType: "MESSAGE", connectionId }, body });
  const stored = async () => ({ row: await store.agentConnection(EDGE).read(), announced: [...announced] });
  return { agents, token, connect, send, stored, posted };
}

it.each([
  ["no token", () => "", 403],
  ["text that is no token", () => "e30.bm8", 403],
  ["an unknown key", ({ token }) => token(newAgentKey()), 403],
  ["another Spoke's key", ({ token }) => token(OTHER), 403],
  ["a Spoke that does not exist", ({ token }) => token(KEY, { spoke: "absent" }), 403],
  ["the Spoke's name in another namespace", ({ token }) => token(KEY, { namespace: "team" }), 403],
  ["a claim with another's signature", ({ token }) => `${token(KEY).split(".")[0]}.${token(KEY).split(".")[1]}`, 403],
  ["a token from ten minutes ago", ({ token }) => token(KEY, { atMs: NOW_MS - 600_000 }), 403],
  ["a token from ten minutes ahead", ({ token }) => token(KEY, { atMs: NOW_MS + 600_000 }), 403],
  ["a worker with an unknown key", ({ token }) => token(OTHER, { role: "worker" }), 403],
  ["an unknown version of the protocol", ({ token }) => token(KEY, { version: 2 }), 426],
])("refuses %s, and stores nothing", async (_, tokenOf, status) => {
  const relay = newRelay();
  expect(await relay.connect(tokenOf(relay))).toBe(status);
  expect(await relay.stored()).toEqual({ row: undefined, announced: [] });
});

it("refuses a token that is used again", async () => {
  const { token, connect, stored } = newRelay();
  const once = token(KEY);
  expect(await connect(once)).toBe(200);
  const before = await stored();
  expect(await connect(once)).toBe(403);
  expect(await stored()).toEqual(before);
});

it("takes the printed key from one installation, and only until the next key has been used", async () => {
  const { token, connect, stored } = newRelay();
  expect(await connect(token(KEY))).toBe(200);
  expect(await connect(token(KEY, { installation: "second" }))).toBe(403);
  expect(await connect(token(KEY))).toBe(200);
  expect(await connect(token(NEXT))).toBe(200);
  expect(await connect(token(KEY))).toBe(403);
  expect((await stored()).row).toMatchObject({ publicKey: publicKeyOf(NEXT), installation: "first" });
});

it("takes both keys during a rotation, and only the new one after it", async () => {
  const { agents, token, connect } = newRelay();
  agents.edge.isPrinted = false;
  for (const key of [KEY, NEXT, KEY]) expect(await connect(token(key))).toBe(200);
  agents.edge = { publicKey: publicKeyOf(NEXT), isPrinted: false };
  expect([await connect(token(KEY)), await connect(token(NEXT))]).toEqual([403, 200]);
});

it("wakes the planner for an agent that is back, and not for a renewal or a worker", async () => {
  const { token, connect, stored } = newRelay();
  await connect(token(KEY));
  await connect(token(KEY, { isRenewal: true }));
  const before = await stored();
  expect(before.announced).toEqual(["edge"]);
  expect(await connect(token(KEY, { role: "worker" }))).toBe(200);
  expect(await stored()).toEqual(before);
});

it("learns of a connection that the table has lost from its sign of life, if that is signed", async () => {
  const { token, send, stored } = newRelay();
  await send("open", JSON.stringify({ type: "alive", token: token(OTHER) }));
  expect((await stored()).row).toBeUndefined();
  await send("open", JSON.stringify({ type: "alive", token: token(KEY) }));
  const learnt = await stored();
  expect(learnt).toMatchObject({ row: { id: "open" }, announced: ["edge"] });
  await send("open", JSON.stringify({ type: "alive", token: token(KEY) }));
  expect(await stored()).toEqual(learnt);
});

it("names a message's sender itself, and passes on nothing but the segment", async () => {
  const { send, posted } = newRelay();
  const segment = { ack: 0 };
  await send("agent", JSON.stringify({ type: "forward", to: "worker", from: "another", replyTo: "x", segment }));
  for (const body of ["", "null", "{", '{"type":"alive"}', '{"type":"forward"}']) await send("agent", body);
  expect(posted).toEqual([["worker", { from: "agent", segment }]]);
});
