import type { HubName } from "../api/names.ts";
import { spokeStatus } from "../api/spoke.ts";
import type { Json } from "../json/json.ts";
import { REMEMBERED_MS } from "../model/bundle-state.ts";
import { activePause, type Pause } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { Ports } from "./ports.ts";

// A Spoke's row goes when the Spoke is absent, which it also is while the hub is being restored. Its pause must not.

/** Comes before the Spoke's row is deleted. */
export async function rememberPause({ store, now }: Ports, spoke: SpokeState): Promise<void> {
  const pause = activePause(spoke.pause, now());
  await store.formerPause(spoke).update((former) => (pause ? { pause, goneMs: now() } : former && null));
}

/** The pause that a new row for this Spoke starts with. If the table has lost it, the status on the hub may show it. */
export async function recallPause({ store, now }: Ports, spoke: HubName, status?: Json): Promise<Pause | undefined> {
  const former = await store.formerPause(spoke).read();
  if (former && now() - former.goneMs < REMEMBERED_MS) return activePause(former.pause, now());
  const published = spokeStatus.safeParse(status).data?.pause;
  if (!published) return undefined;
  const { by, until, reason } = published;
  return activePause({ by, atMs: now(), reason, untilMs: Date.parse(until) || undefined }, now());
}
