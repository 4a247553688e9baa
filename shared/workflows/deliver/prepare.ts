import { errorMessage } from "../../api/error-message.ts";
import { interruptionError } from "../../apply/attempt/errors.ts";
import type { ApplyRequest } from "../../apply/attempt/request.ts";
import { loadRenderable } from "../../content/backend.ts";
import { lacksCapabilities } from "../../content/renders.ts";
import { SignInThrottled } from "../../kubernetes/api.ts";
import { type Delivery, type DeliveryError, inventoryRef } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { revisionRef } from "../../model/revision.ts";
import { type Sent, shortHash } from "../../model/sent.ts";
import { type SpokeState, spokeHash } from "../../model/spoke.ts";
import { type Rendering, tryRender } from "../../render/renderer.ts";
import { readCapabilities } from "../capabilities.ts";
import { withCluster } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { changeCause } from "./change-cause.ts";
import { readInventory } from "./read-inventory.ts";
import { withSending } from "./sent.ts";
import type { WorkOrder } from "./work-order.ts";

/** All that a visit needs from the table and the bucket. */
export interface VisitRequest {
  /** Its Spoke has the cluster's Kubernetes version, if the manifests need that. */
  order: WorkOrder;
  /** The delivery as it was when the lease was taken. */
  delivery: Delivery;
  /** The manifests that the spoke is to have. There are none for a removal. */
  rendering: Rendering;
  /** What earlier visits recorded. It counts only if the Spoke still leads to the same cluster. */
  inventory: InventoryEntry[];
  /** The manifests that its objects were written from, with `rendering` first unless it is a removal. */
  sent: Sent[];
  cause: ApplyRequest["cause"];
  /** Whether hook and phase annotations count. */
  hasRoles: boolean;
  /** A write of an earlier visit got no response, and may still land. */
  mayHaveLateWrite: boolean;
  /** Why the spoke cannot be visited. */
  error?: DeliveryError;
}

export async function prepareVisit(ports: Ports, given: WorkOrder, delivery: Delivery): Promise<VisitRequest> {
  const rendered = await renderOrder(ports, given);
  const mayHaveLateWrite = (delivery.lateWriteUntilMs ?? 0) > ports.now();
  const request: VisitRequest = { ...rendered, delivery, inventory: [], sent: [], cause: "Change", mayHaveLateWrite };
  const { order, rendering, error } = rendered;
  if (error) return request;
  try {
    const inventory = await readInventory(ports, order, delivery, rendering.objects);
    if (order.task === "checkHealth") return { ...request, inventory };
    // Once hooks have run here, a rollback to a revision that knows no hooks must not deliver them as plain objects.
    const hasRoles = rendered.hasRoles || inventory.some(({ state }) => state === "Hook");
    const cause = await changeCause(ports, order, delivery, rendering.hash);
    const recorded = { inventory, sent: inventoryRef(delivery)?.sent ?? [] };
    const begun = order.task === "remove" ? recorded : withSending(recorded, sendingOf(order, rendering));
    return { ...request, ...begun, hasRoles, cause };
  } catch (cause) {
    return { ...request, error: interruptionError(cause) };
  }
}

function sendingOf({ bundle, revision, spoke }: WorkOrder, { hash }: Rendering): Omit<Sent, "outcome"> {
  return {
    revision: revisionRef(revision),
    followedKey: bundle.followed?.key,
    spokeHash: spokeHash(spoke),
    hash: shortHash(hash),
  };
}

async function renderOrder(
  ports: Ports,
  given: WorkOrder,
): Promise<Pick<VisitRequest, "order" | "rendering" | "hasRoles" | "error">> {
  const { bundle, revision, task, expectedHash } = given;
  const empty = { order: given, rendering: { hash: expectedHash, objects: [] }, hasRoles: false };
  if (task === "remove") return empty;
  try {
    const renderable = await loadRenderable(ports.store, revision, bundle.followed?.key);
    const read = lacksCapabilities(renderable, given.spoke) ? await readCluster(ports, given.spoke) : given;
    if ("error" in read) return { ...empty, error: read.error };
    const { error: message, ...rendering } = tryRender(
      await ports.renders.renderer(renderable, read.spoke),
      read.spoke,
    );
    return {
      order: { ...given, spoke: read.spoke },
      rendering,
      hasRoles: renderable.content.hasRoles,
      error: message === undefined ? undefined : { kind: "Persistent", reason: "RenderFailed", message },
    };
  } catch (error) {
    if (error instanceof SignInThrottled) throw error;
    const message = `its manifests could not be made: ${errorMessage(error)}`;
    return { ...empty, error: { kind: "Transient", reason: "RenderFailed", message } };
  }
}

/** For a spoke that cannot be rendered until its Kubernetes version is known. */
async function readCluster(ports: Ports, spoke: SpokeState): Promise<{ spoke: SpokeState } | { error: DeliveryError }> {
  try {
    return await withCluster(ports, spoke, async (result) =>
      "error" in result
        ? { error: { kind: "Unreachable" as const, ...result.error } }
        : { spoke: await readCapabilities(ports, spoke, result) },
    );
  } catch (error) {
    if (error instanceof SignInThrottled) throw error;
    return { error: interruptionError(error) };
  }
}
