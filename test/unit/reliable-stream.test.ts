import * as fc from "fast-check";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import type { Segment } from "../../shared/tunnel/protocol.ts";
import { ReliableStream } from "../../shared/tunnel/reliable-stream.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Two ends. `delaysOf` says after how long each copy of a message arrives: none is a loss, and two are a repeat. */
function pair(delaysOf: (segment: Segment) => number[]) {
  const ends = [0, 1].map((index) => {
    const stream = new ReliableStream((segment) => {
      for (const delayMs of delaysOf(segment)) setTimeout(() => ends[1 - index].stream.receive(segment), delayMs);
    });
    const received: Buffer[] = [];
    stream.on("data", (bytes) => received.push(bytes)).on("error", () => {});
    return { stream, received: () => Buffer.concat(received) };
  });
  return ends;
}

const numbered = (size: number, start: number) =>
  Buffer.from(Uint16Array.from({ length: size }, (_, at) => start + at).buffer);

it("delivers every byte once and in order, both ways, while messages are lost, repeated and reordered", async () => {
  const sizes = fc.array(fc.nat(150_000), { maxLength: 5, size: "max" });
  const delay = fc.nat(900);
  const fate = fc.oneof(
    { weight: 6, arbitrary: fc.tuple(delay) },
    { weight: 1, arbitrary: fc.tuple(delay, delay) },
    { weight: 1, arbitrary: fc.constant([]) },
  );
  const fates = fc.array(fate, { minLength: 100, maxLength: 200 });
  const property = fc.asyncProperty(sizes, sizes, fates, async (there, back, inTurn) => {
    let count = 0;
    const [near, far] = pair(() => inTurn[count++ % inTurn.length]);
    const [sentThere, sentBack] = [there, back].map((list) => list.map(numbered));
    for (const bytes of sentThere) near.stream.write(bytes);
    for (const bytes of sentBack) far.stream.write(bytes);
    await vi.advanceTimersByTimeAsync(60_000);
    expect(far.received().equals(Buffer.concat(sentThere))).toBe(true);
    expect(near.received().equals(Buffer.concat(sentBack))).toBe(true);
    expect([near.stream.errored, far.stream.errored]).toEqual([null, null]);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

it("sends no message that is larger than API Gateway's frame, and falls silent when all has arrived", async () => {
  const sizes: number[] = [];
  const [near, far] = pair((segment) => {
    sizes.push(JSON.stringify({ type: "forward", to: "x".repeat(40), segment }).length);
    return [50];
  });
  near.stream.write(Buffer.alloc(1_000_000));
  await vi.advanceTimersByTimeAsync(10_000);
  expect(far.received()).toHaveLength(1_000_000);
  expect(Math.max(...sizes)).toBeLessThan(32 * 1024);
  expect(sizes.length).toBeLessThan(60);
  expect(vi.getTimerCount()).toBe(0);
});

it("fails when the other end acknowledges nothing", async () => {
  const [near] = pair(() => []);
  near.stream.write("hello");
  await vi.advanceTimersByTimeAsync(25_000);
  expect(near.stream.errored?.message).toBe("nothing was acknowledged for 20 s");
});
