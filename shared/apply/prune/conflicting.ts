import type { Json, JsonObject } from "../../json/json.ts";
import { expand, valueAt } from "../../json/pointer.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { type Leftover, leftoverEntries, observeLeftovers } from "./leftovers.ts";
import { pruneAtOnce } from "./prune.ts";

// Pruning normally waits until every object is applied. But a leftover, such as a webhook, may be what rejects an
// apply.

type Rejection = Attempt["rejections"][number];

const ADMISSION_KINDS = /^((Mutating|Validating)(WebhookConfiguration|AdmissionPolicy(Binding)?)|ResourceQuota)$/;

const mayConflict = ({ rejections }: Attempt, { kind }: ObjectRef): boolean =>
  ADMISSION_KINDS.test(kind) || rejections.some(({ object }) => object.ref.kind === kind);

const valuesAt = (object: JsonObject, pointers: string[]): Json[] =>
  pointers.flatMap((pointer) => expand(object, pointer)).flatMap((path) => valueAt(object, path) ?? []);

const allocations = (service: JsonObject): Json[] =>
  valuesAt(service, ["/spec/ports/*/nodePort", "/spec/healthCheckNodePort", "/spec/clusterIP"]).filter(
    (each) => each && each !== "None",
  );

/** Whether the API server's error names this object as the cause. */
function isBlamed(ref: ObjectRef, live: JsonObject, { object, text }: Rejection): boolean {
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

/** Deletes the leftovers that this attempt's errors name as the cause, and marks those errors for a quick retry. */
export async function pruneConflicting(attempt: Attempt, objects: RenderedObject[]): Promise<void> {
  const { cluster, rejections, errors, writes } = attempt;
  const entries = leftoverEntries(attempt, objects).filter((entry) => mayConflict(attempt, entry));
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
  const overQuota = rejections.filter(({ text }) => text.includes("exceeded quota"));
  const likelyCause = blamed[0] ?? entries.find(({ kind }) => overQuota.some(({ object }) => object.ref.kind === kind));
  if (!likelyCause) return;
  const message = `${objectId(likelyCause)} left the sources, is still there, and may be in the way. Delete it by hand`;
  errors.push({ kind: "Persistent", reason: "Rejected", message });
}
