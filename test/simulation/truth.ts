import { backendOf } from "../../shared/content/backend.ts";
import { Store } from "../../shared/store/store.ts";
import { EXCUSED, findUntruths } from "../support/untruths.ts";
import { chartTools } from "./chart-tools.ts";
import { NAMESPACE } from "./intent.ts";
import { BrokenPromise } from "./referee.ts";
import type { World } from "./world.ts";

const backends = new WeakMap<World, object>();

/** It reads the storage directly, takes no simulated time and throws no dice, so a schedule is the same without it. */
function readerOf(world: World) {
  const tools = chartTools((_, effect) => effect(), world.charts);
  const backend = backends.get(world) ?? backendOf(new Store(world.table, world.bucket).forPreview(), tools);
  backends.set(world, backend);
  return { ...backend, namespace: NAMESPACE };
}

/** Checks promise 10, unless a function is running. `isExcused` names spokes with hand edits that no audit has seen. */
export async function checkTruth(world: World, isExcused = (_spoke: string) => false): Promise<void> {
  if (world.underWay > 0) return;
  const readLive = async (spoke: string, { kind, namespace, name }) =>
    isExcused(spoke) ? EXCUSED : world.cluster(spoke).get({ kind, namespace, name });
  const [untruth] = await findUntruths(readerOf(world), () => world.clock.nowMs, readLive);
  if (untruth) throw new BrokenPromise(`It says only what is so: ${untruth}`);
}
