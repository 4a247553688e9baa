import { type BundleStatus, bundleStatus } from "../api/bundle.ts";
import { errorMessage } from "../api/error-message.ts";
import type { HubName } from "../api/names.ts";
import { hashJson } from "../json/hash.ts";
import { NoResponseError } from "../kubernetes/api.ts";
import { readFromHub, writeStatus } from "../kubernetes/hub.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import type { SpokeState } from "../model/spoke.ts";
import { stalledStatus } from "../report/bundle-status.ts";
import { buildSpokeStatus } from "../report/spoke-status.ts";
import type { RowHandle } from "../store/row-handle.ts";
import type { Ports } from "./ports.ts";
import { publishSetOf } from "./publish-sets.ts";

const MAX_PATCHES = 4;

/** Invocations that have waited for the hub in vain. If they waited again for each Bundle, `pause --all` would crawl. */
const withSilentHub = new WeakSet<Ports>();

/**
 * Copies a status from the table to the hub. It then reads the table again and repeats if the status has changed,
 * because our patch may have overwritten a newer one. A failure is only logged: the sweep publishes it later.
 */
async function publishStatus<T extends HubName & { uid: string }>(
  ports: Ports,
  kind: "Bundle" | "Spoke",
  row: RowHandle<T>,
  buildStatus: (state: T) => object | undefined,
): Promise<void> {
  if (withSilentHub.has(ports)) return;
  let written: string | undefined;
  try {
    for (let patches = 0; patches < MAX_PATCHES; patches++) {
      const state = patches === 0 ? row.last : await row.read();
      const status = state && buildStatus(state);
      if (!state || !status || hashJson(status) === written) return;
      await writeStatus(ports.hub, kind, state, status);
      written = hashJson(status);
    }
  } catch (error) {
    if (error instanceof NoResponseError) withSilentHub.add(ports);
    ports.log("warn", "a status could not be written to the hub", {
      kind,
      name: row.last?.name,
      error: errorMessage(error),
    });
  }
}

export async function publishBundleStatus(ports: Ports, row: RowHandle<BundleState>): Promise<void> {
  await publishStatus(ports, "Bundle", row, (bundle) => (isGone(bundle) ? undefined : bundle.status));
  if (row.last && !isGone(row.last) && !withSilentHub.has(ports)) await publishSetOf(ports, row.last);
}

export function publishSpokeStatus(ports: Ports, row: RowHandle<SpokeState>): Promise<void> {
  return publishStatus(ports, "Spoke", row, (spoke) => buildSpokeStatus(spoke, ports.now()));
}

/** A row that cannot be read holds no status, so the one on the hub is edited in place. */
export async function publishUnreadable({ hub, now }: Ports, bundle: BundleState): Promise<void> {
  const object = await readFromHub(hub, "Bundle", bundle);
  if (!object || !bundle.stall) return;
  const { uid, generation = 0 } = object.metadata;
  const status = stalledStatus({ ...bundle, generation, status: publishedStatus(object) ?? {} }, bundle.stall, now());
  if (hashJson(status) !== hashJson(object.status ?? {})) await writeStatus(hub, "Bundle", { ...bundle, uid }, status);
}

/** The status that a Bundle has on the hub. Undefined if it has none that hashgate can have written. */
export const publishedStatus = ({ status }: LiveObject): BundleStatus | undefined =>
  bundleStatus.safeParse(status).data;
