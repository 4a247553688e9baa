import pMap from "p-map";
import type { Batch } from "../../api/directive.ts";
import { errorMessage } from "../../api/error-message.ts";
import { SECOND_MS } from "../../api/units.ts";
import type { Delivery } from "../../model/delivery.ts";
import { ROUND_FORMAT, type WorkItem } from "../../model/round.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { currentSpoke } from "../granted-spokes.ts";
import { Lease } from "../lease.ts";
import type { Ports } from "../ports.ts";
import { deliverToSpoke } from "./deliver-spoke.ts";
import { confirmWork } from "./work-order.ts";

const PARALLEL_SPOKES = 25;
/** How many bytes of manifests may be in flight at once, over all the spokes of a batch. */
const BYTES_IN_FLIGHT = 32 * 1024 * 1024;
/** With less time than this left, a spoke is left for the next round. */
const MIN_TIME_LEFT_MS = 45 * SECOND_MS;

/**
 * The `deliver` function: serves one batch of a round. The next reconcile finds in the table whatever it leaves undone.
 * `job` names the Bundle, and its `run` is the name of the execution.
 */
export async function handleDeliver(ports: Ports, { job, key, from, to }: Batch): Promise<void> {
  const bundle = { namespace: job.namespace, name: job.bundle ?? "" };
  await ports.store.upgrade(job.namespace, ports.now());
  const round = await ports.store.round(key, ROUND_FORMAT);
  const items = round.items.slice(from, to);
  const rows = await ports.store.deliveryRows(items.map(({ spoke }) => ({ bundle, spoke })));
  const concurrency = Math.max(1, Math.min(PARALLEL_SPOKES, Math.floor(BYTES_IN_FLIGHT / (round.sizeBytes || 1))));
  // Large manifests and renders make each spoke slow, so those are begun only in the first third of the time.
  const reserveMs = concurrency < PARALLEL_SPOKES ? ((ports.deadlineMs - ports.now()) * 2) / 3 : 0;
  const lastStartMs = ports.deadlineMs - Math.max(MIN_TIME_LEFT_MS, reserveMs);
  let isSuperseded = false;

  async function serve(item: WorkItem, row: RowHandle<Delivery> | undefined): Promise<void> {
    if (!row || isSuperseded || ports.now() > lastStartMs) return;
    // Lease first, then read: a planner that commits after the read sees the delivery as leased, and comes back to it.
    const lease = await Lease.take(ports, row, item.spoke);
    if (!lease) return;
    try {
      const context = await ports.store.deliveryContext(bundle, item.spoke);
      // For a team, the grant is checked again, and the Spoke gets the labels and values that its owner has now.
      context.spoke = await currentSpoke(ports, context.spoke);
      const order = confirmWork(context, lease.delivery, { executionName: job.run, round, nowMs: ports.now() }, item);
      isSuperseded ||= order === "Superseded";
      if (typeof order !== "string") await deliverToSpoke(ports, lease, order);
    } finally {
      await lease.release();
    }
  }

  const serveOrLog = (item: WorkItem, index: number): Promise<void> =>
    serve(item, rows[index]).catch((error: unknown) => {
      ports.log("warn", "a delivery was interrupted, and will be tried again", {
        ...job,
        spoke: item.spoke,
        error: errorMessage(error),
      });
    });
  await pMap(items, serveOrLog, { concurrency });
}
