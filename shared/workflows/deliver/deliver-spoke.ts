import { DEFAULT_HEALTH } from "../../api/bundle-policy.ts";
import { errorMessage } from "../../api/error-message.ts";
import { combineErrors, interruptionError } from "../../apply/attempt/errors.ts";
import { checkHealth } from "../../health/check.ts";
import { SignInThrottled } from "../../kubernetes/api.ts";
import { ManifestError } from "../../manifest/error.ts";
import { type Delivery, type DeliveryError, waitFor } from "../../model/delivery.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { type Rendering, tryRender } from "../../render/renderer.ts";
import { withBackoff } from "../../rollout/backoff.ts";
import { attemptSettingsHash } from "../../rollout/delivery-progress.ts";
import { lacksCapabilities } from "../../store/renders.ts";
import { readCapabilities } from "../capabilities.ts";
import { type Connection, withCluster } from "../contact.ts";
import type { Lease } from "../lease.ts";
import type { Ports } from "../ports.ts";
import { withSpokesOwnValues } from "./private-values.ts";
import { withAttemptBegun, withChangeSettled } from "./record-change.ts";
import type { WorkOrder } from "./work-order.ts";
import { type Outcome, writeToSpoke } from "./write-spoke.ts";

const NO_OBJECTS: Rendering = { hash: "", objects: [] };
const NOTHING_DONE: Outcome = { changes: {}, errors: [] };

/** Carries out a work order on one spoke, records the outcome and releases the lease. */
export async function deliverToSpoke(ports: Ports, lease: Lease, given: WorkOrder): Promise<void> {
  const { bundle, revision, task } = given;
  const { spoke, rendering, failure } = await prepare(ports, given);
  const order = { ...given, spoke };
  const { changes, errors } = failure ?? (await attemptOrder(ports, lease, order, rendering));
  const error = combineErrors(errors);
  const lastError =
    error &&
    withBackoff(error, lease.delivery, {
      intent: task === "remove" ? { action: "remove" } : { action: "apply", hash: rendering.hash },
      settingsHash: attemptSettingsHash(bundle, spoke, lease.delivery, revision.number),
      nowMs: ports.now(),
    });
  if (error && error.kind !== "Waiting") {
    ports.count("DeliveryFailures", 1);
    ports.log("warn", "a delivery failed", {
      bundle: bundle.name,
      spoke: spoke.name,
      reason: error.reason,
      error: error.message,
    });
  }
  await lease.release((current) => {
    const isBegun = error?.kind !== "Unreachable" && !changes.admitted;
    const next = { ...withAttemptBegun(current, order, rendering.hash, isBegun), ...changes };
    const settled = (delivery: Delivery): Delivery => withChangeSettled(delivery, order, rendering.hash);
    if (task === "checkHealth") return settled({ ...next, lastError: lastError ?? current.lastError });
    if (task === "remove" && !lastError && !next.lateWriteUntilMs && !waitFor(next, { action: "remove" })) return null;
    // A recheck that was requested during this attempt still needs an attempt of its own.
    const isRecheckDone = !lastError && current.recheck?.id === lease.delivery.recheck?.id;
    return settled({ ...next, lastError, isOrphaned: false, recheck: isRecheckDone ? undefined : current.recheck });
  });
}

interface Prepared {
  /** With its Kubernetes version, if that had to be read first. */
  spoke: SpokeState;
  rendering: Rendering & { error?: string };
  failure?: Outcome;
}

/** Makes the spoke's manifests. */
async function prepare(
  ports: Ports,
  { bundle, revision, task, spoke: given, expectedHash }: WorkOrder,
): Promise<Prepared> {
  if (task === "remove") return { spoke: given, rendering: NO_OBJECTS };
  let spoke = given;
  try {
    const renderable = await ports.store.renderable(revision, bundle.followed?.key);
    const read = lacksCapabilities(renderable, spoke) ? await readCluster(ports, spoke) : { spoke };
    if ("spoke" in read) spoke = read.spoke;
    const rendering = tryRender(await ports.store.renders.renderer(renderable, spoke), spoke);
    return { spoke, rendering, failure: "spoke" in read ? undefined : read };
  } catch (error) {
    if (error instanceof SignInThrottled) throw error;
    const message = `its manifests could not be made: ${errorMessage(error)}`;
    const failure = failed({ kind: "Transient", reason: "RenderFailed", message });
    return { spoke, rendering: { hash: expectedHash, objects: [] }, failure };
  }
}

const failed = (error: DeliveryError): Outcome => ({ changes: {}, errors: [error] });

function interrupted(error: unknown): Outcome {
  // Our own throttling is not the spoke's failure. With nothing recorded, the next round takes the spoke again.
  if (error instanceof SignInThrottled) throw error;
  if (error instanceof ManifestError)
    return failed({ kind: "Persistent", reason: "RenderFailed", message: error.message });
  return failed(interruptionError(error));
}

/** For a spoke that cannot be rendered until its Kubernetes version is known. */
function readCluster(ports: Ports, spoke: SpokeState): Promise<{ spoke: SpokeState } | Outcome> {
  return withCluster(ports, spoke, async (result) =>
    "error" in result
      ? failed({ kind: "Unreachable", ...result.error })
      : { spoke: await readCapabilities(ports, spoke, result) },
  ).catch(interrupted);
}

async function attemptOrder(
  ports: Ports,
  lease: Lease,
  order: WorkOrder,
  rendering: Rendering & { error?: string },
): Promise<Outcome> {
  if (rendering.error) return failed({ kind: "Persistent", reason: "RenderFailed", message: rendering.error });
  if (order.task === "remove" && lease.delivery.contents.state === "Untouched") return NOTHING_DONE;
  if (order.spoke.conflict) return failed({ kind: "Persistent", reason: "Conflict", message: order.spoke.conflict });
  return withCluster(ports, order.spoke, async (result) => {
    if ("error" in result) return failed({ kind: "Unreachable", ...result.error });
    const outcome =
      order.task === "checkHealth"
        ? NOTHING_DONE
        : await writeToSpoke(
            ports,
            lease,
            order,
            await withSpokesOwnValues(ports, order, rendering, result.cluster),
            result,
          );
    const delivery = { ...lease.delivery, ...outcome.changes };
    const health = await checkSpokeHealth(ports, order, delivery, rendering.hash, result);
    return { changes: { ...outcome.changes, ...health.changes }, errors: [...outcome.errors, ...health.errors] };
  }).catch(interrupted);
}

/** Does nothing unless health is checked and this very cluster holds all the manifests with this hash. */
async function checkSpokeHealth(
  ports: Ports,
  { bundle, policy, isHealthChecked }: WorkOrder,
  delivery: Delivery,
  hash: string,
  { cluster, clusterUID }: Connection,
): Promise<Outcome> {
  const { contents } = delivery;
  const isApplied =
    contents.state === "Applied" && contents.hash === hash && contents.inventory.clusterUID === clusterUID;
  if (!isHealthChecked || !isApplied) return NOTHING_DONE;
  try {
    const inventory = await ports.store.inventory(contents.inventory.key);
    const request = { cluster, bundle, inventory, hash, before: delivery, nowMs: ports.now() };
    return { changes: await checkHealth({ ...request, policy: policy.health ?? DEFAULT_HEALTH }), errors: [] };
  } catch (error) {
    return { changes: {}, errors: [interruptionError(error)] };
  }
}
