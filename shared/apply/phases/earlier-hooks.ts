import { objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { findRunningHooks, isStartedHook } from "./live-hook.ts";

export const startedHooks = ({ inventory }: Attempt): InventoryEntry[] => [...inventory.values()].filter(isStartedHook);

/** Sets a wait while a hook of an earlier change is running. */
export async function awaitEarlierHooks(attempt: Attempt): Promise<void> {
  const started = startedHooks(attempt);
  const [running] = await findRunningHooks(attempt, started);
  // A hook whose create got no response may still start, and must not do so in the middle of the next change.
  const [unsure] = attempt.mayHaveLateWrite ? started : [];
  const awaited = running ?? unsure;
  if (!awaited) return;
  const message = `${objectId(awaited)}, a hook of the change before, has to end first`;
  attempt.wait = { reason: "AwaitingHook", step: "the change before", message, isFailed: false };
}
