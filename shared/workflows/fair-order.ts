import { hash } from "node:crypto";

// A sweep may run out of time. These orders keep it from always skipping the same work.

/** Starts the list at a random place, and keeps neighbours together. */
export function fromAnywhere<T>(items: T[], nonce: string): T[] {
  const start = hash("sha256", nonce, "buffer").readUInt32BE() % Math.max(items.length, 1);
  return [...items.slice(start), ...items.slice(0, start)];
}

/** The first of each list, then the second of each, and so on. A long list then does not keep a short one waiting. */
export function takingTurns<T>(lists: T[][]): T[] {
  const turns = lists.flatMap((list) => list.map((item, turn) => ({ item, turn })));
  return turns.sort((a, b) => a.turn - b.turn).map(({ item }) => item);
}
