import type { Directive, Job } from "../../api/directive.ts";
import { errorMessage } from "../../api/error-message.ts";
import type { Ports } from "../ports.ts";
import { reconcileOnce } from "../reconcile/reconcile-once.ts";
import { bundlesWatching, requeue, requeueForSpokes } from "../reconcile/requeue.ts";

/** The `step` function. A rollout's execution calls it after each round or wait, and does what it returns. */
export async function handleStep(ports: Ports, job: Job): Promise<Directive> {
  const name = { namespace: job.namespace, name: job.bundle ?? "" };
  const { directive, snapshot } = await reconcileOnce(ports, name, job.run);
  try {
    if (snapshot) await requeue(ports, bundlesWatching(snapshot));
    // A superseded execution takes no snapshot, but its last workers may have left requeue tokens on their Spokes.
    await requeueForSpokes(ports, job.namespace, snapshot?.spokes ?? (await ports.store.spokes(job.namespace)));
  } catch (error) {
    ports.log("warn", "other Bundles were not requeued, which is left to the sweep", {
      ...job,
      error: errorMessage(error),
    });
  }
  return directive ?? { next: "end", job };
}
