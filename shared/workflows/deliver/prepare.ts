import { errorMessage } from "../../api/error-message.ts";
import { interruptionError } from "../../apply/attempt/errors.ts";
import type { ApplyRequest } from "../../apply/attempt/request.ts";
import { loadRenderable } from "../../content/backend.ts";
import { lacksCapabilities, type Renderable } from "../../content/renders.ts";
import { SignInThrottled } from "../../kubernetes/api.ts";
import { ManifestError } from "../../manifest/error.ts";
import { type Delivery, type DeliveryError, inventoryRef } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { revisionRef } from "../../model/revision.ts";
import { type Sent, shortHash } from "../../model/sent.ts";
import { type SpokeState, spokeHash } from "../../model/spoke.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Renderer, type Rendering, renderedHash, tryRender } from "../../render/renderer.ts";
import { readWritten } from "../../report/written.ts";
import { readCapabilities } from "../capabilities.ts";
import { type ContactResult, withCluster } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { changeCause } from "./change-cause.ts";
import { currentOwnRenders, makeOwnRenders } from "./own-renders.ts";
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
  /** The cluster that the spoke's own renders were made for. Absent if it needs none. */
  renderedFor?: string;
  /** For a removal: the manifests that were sent last. */
  lastObjects?: RenderedObject[];
  /** Why the spoke cannot be visited. */
  error?: DeliveryError;
}

export async function prepareVisit(ports: Ports, given: WorkOrder, delivery: Delivery): Promise<VisitRequest> {
  const rendered = await renderOrder(ports, given, delivery);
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
    if (order.task !== "remove")
      return { ...request, ...withSending(recorded, sendingOf(order, rendering)), hasRoles, cause };
    const lastObjects = (await readWritten(ports, order.spoke, delivery, undefined))?.lastSent?.objects;
    return { ...request, ...recorded, hasRoles, cause, lastObjects };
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

type Rendered = Pick<VisitRequest, "order" | "rendering" | "hasRoles" | "renderedFor" | "error">;

async function renderOrder(ports: Ports, given: WorkOrder, delivery: Delivery): Promise<Rendered> {
  const { bundle, revision, task, expectedHash } = given;
  const empty = { order: given, rendering: { hash: expectedHash, objects: [] }, hasRoles: false };
  if (task === "remove") return empty;
  try {
    const renderable = await loadRenderable(ports.store, revision, bundle.followed?.key);
    const read = lacksCapabilities(renderable, given.spoke) ? await readCluster(ports, given.spoke) : given;
    if ("error" in read) return { ...empty, error: read.error };
    const order = { ...given, spoke: read.spoke };
    const own = await rendererForVisit(ports, order, delivery, renderable);
    if ("error" in own) return { ...empty, order, rendering: { hash: own.hash, objects: [] }, error: own.error };
    const { error: message, ...rendering } = tryRender(own.renderer, read.spoke);
    return {
      order,
      rendering,
      hasRoles: renderable.content.hasRoles,
      renderedFor: own.clusterUID,
      error: message === undefined ? undefined : { kind: "Persistent", reason: "RenderFailed", message },
    };
  } catch (error) {
    if (error instanceof SignInThrottled) throw error;
    const message = `its manifests could not be made: ${errorMessage(error)}`;
    return { ...empty, error: { kind: "Transient", reason: "RenderFailed", message } };
  }
}

/** A delivery is never given stand-ins: the spoke's own renders are made here, if they are due. */
async function rendererForVisit(
  ports: Ports,
  order: WorkOrder,
  delivery: Delivery,
  renderable: Renderable,
): Promise<{ renderer: Renderer; clusterUID?: string } | { error: DeliveryError; hash: string }> {
  const [{ renders }, { spoke, task }, { recipe }] = [ports, order, renderable.content];
  const variant = recipe && task === "apply" ? await renders.variant(renderable, recipe, spoke) : undefined;
  const charts = variant?.ownCharts(spoke) ?? [];
  if (!recipe || !variant || charts.length === 0) return { renderer: await renders.renderer(renderable, spoke) };

  const request = { order, delivery, charts, hash: renderedHash(variant.renderer, spoke) };
  const failed = (error: DeliveryError) => ({ error, hash: request.hash });
  const make = async (result: ContactResult) =>
    "error" in result ? failed({ kind: "Unreachable", ...result.error }) : makeOwnRenders(ports, request, result);
  try {
    const own = (await currentOwnRenders(ports, request)) ?? (await withCluster(ports, spoke, make));
    if ("error" in own) return own;
    return {
      renderer: await renders.withOwnRenders(renderable, recipe, spoke, own.outputs),
      clusterUID: own.clusterUID,
    };
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    return failed({
      kind: "Persistent",
      reason: "RenderFailed",
      message: error.message,
    });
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
