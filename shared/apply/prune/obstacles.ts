import type { Json, JsonObject } from "../../json/json.ts";
import { expand, valueAt } from "../../json/pointer.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { type Leftover, leftoverEntries, observeLeftovers } from "./leftovers.ts";
import { pruneAtOnce } from "./prune.ts";

// Pruning waits until every object has been applied. But what left the sources may be the very reason for a refusal.

type Rejection = Attempt["rejections"][number];

const ADMISSION_KINDS = /^((Mutating|Validating)(WebhookConfiguration|AdmissionPolicy(Binding)?)|ResourceQuota)$/;

const mayBeObstacle = ({ rejections }: Attempt, { kind }: ObjectRef): boolean =>
  ADMISSION_KINDS.test(kind) || rejections.some(({ object }) => object.ref.kind === kind);

const valuesAt = (object: JsonObject, pointers: string[]): Json[] =>
  pointers.flatMap((pointer) => expand(object, pointer)).flatMap((path) => valueAt(object, path) ?? []);

const allocations = (service: JsonObject): Json[] =>
  valuesAt(service, ["/spec/ports/*/nodePort", "/spec/healthCheckNodePort", "/spec/clusterIP"]).filter(
    (each) => each && each !== "None",
  );

/** Whether the API server's refusal points at this very object. */
export function isBlamed(ref: ObjectRef, live: JsonObject, { object, text }: Rejection): boolean {
  const words = new Set(text.split(/[\s"',:;()]+/));
  if (ref.kind.endsWith("WebhookConfiguration")) {
    return valuesAt(live, ["/webhooks/*/name"]).some((name) => text.includes(`webhook "${name}"`));
  }
  if (ref.kind === "ResourceQuota")
    return ref.namespace === object.ref.namespace && text.includes(`quota: ${ref.name},`);
  if (ADMISSION_KINDS.test(ref.kind)) return text.includes("AdmissionPolicy") && text.includes(`'${ref.name}'`);
  if (ref.kind !== object.ref.kind) return false;
  if (ref.kind === "Service" && text.includes("already allocated")) {
    return allocations(live).some((each) => allocations(object.manifest).includes(each));
  }
  return /already|conflict/i.test(text) && words.has(`${ref.namespace}/${ref.name}`);
}

/** Deletes the leftovers that the refusals of this attempt point at, and has those objects tried again soon. */
export async function pruneObstacles(attempt: Attempt, objects: RenderedObject[]): Promise<void> {
  const { cluster, rejections, errors, writes } = attempt;
  const entries = leftoverEntries(attempt, objects).filter((entry) => mayBeObstacle(attempt, entry));
  const blamed: Leftover[] = [];
  const { observed } = await observeLeftovers(attempt, entries);
  await inParallel(observed, async (leftover) => {
    const live = leftover.live && (await cluster.read(leftover));
    if (live && rejections.some((rejection) => isBlamed(leftover, live, rejection))) blamed.push(leftover);
  });
  const written = writes.length;
  if (blamed.length > 0) await pruneAtOnce(attempt, blamed, objects);
  if (writes.length > written) {
    for (const error of errors) if (error.reason === "Rejected") error.kind = "Transient";
    return;
  }
  const crowded = rejections.filter(({ text }) => text.includes("exceeded quota"));
  const suspect = blamed[0] ?? entries.find(({ kind }) => crowded.some(({ object }) => object.ref.kind === kind));
  if (!suspect) return;
  const message = `${objectId(suspect)} left the sources, is still there, and may be in the way. Delete it by hand`;
  errors.push({ kind: "Persistent", reason: "Rejected", message });
}
