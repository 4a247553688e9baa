import pMap from "p-map";
import type { DryRunFinding } from "../api/dry-run.ts";
import { isJsonObject, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import type { KubeRequest } from "../kubernetes/api.ts";
import { byKind, type Cluster } from "../kubernetes/cluster.ts";
import type { Address } from "../kubernetes/discovery.ts";
import { ApiStatusError, hasStatus, type Metadata } from "../kubernetes/resources.ts";
import { type ObjectRef, objectId } from "../manifest/identity.ts";
import { isIgnored, isOwnedBy, ownerSelector } from "../model/marks.ts";
import type { RenderedObject } from "../render/object.ts";
import { Attempt } from "./attempt/attempt.ts";
import { kindNotServed, objectError } from "./attempt/errors.ts";
import { defines } from "./attempt/order.ts";
import { describeRejection, type RejectedObject } from "./attempt/rejection.ts";
import type { ApplyRequest } from "./attempt/request.ts";
import { isIfServed } from "./attempt/verdict.ts";
import { writeObject } from "./objects/write-object.ts";
import { planSteps } from "./phases/steps.ts";
// Finds out whether a cluster would accept a change, without making it. Each object goes the way of a real delivery, on a
// connection that turns every write into a dry run. So adoption, conflicts, immutable fields and recreation end as they would.

export type ObjectAnswer = Omit<DryRunFinding, "spoke">;

export interface DryRunRequest
  extends Pick<ApplyRequest, "cluster" | "bundle" | "inventory" | "options" | "claims" | "clock"> {
  /** The objects that the change writes. */
  written: RenderedObject[];
  createdIds: string[];
  deleted: ObjectRef[];
}

/** Ends an object's write. Its later requests would rely on this one having been carried out. */
class Accepted extends Error {}

const isOnlyOwnership = ({ body }: KubeRequest): boolean =>
  isJsonObject(body) &&
  Object.keys(body).join() === "metadata" &&
  valueAt(body, ["metadata", "managedFields"]) !== undefined;

function withoutWrites(cluster: Cluster, warnings: Set<string>): Cluster {
  return cluster.through(async (request, api) => {
    if (request.method === "GET" || request.query?.dryRun) return api.request(request);
    // A DELETE that has a body takes its options from there, and ignores the query.
    const body = request.method === "DELETE" ? { ...(request.body as JsonObject), dryRun: ["All"] } : request.body;
    const response = await api.request({ ...request, query: { ...request.query, dryRun: "All" }, body });
    if (response.status >= 300 || isOnlyOwnership(request)) return response;
    for (const warning of response.warnings ?? []) warnings.add(warning);
    throw new Accepted();
  });
}

/** A webhook's or a policy's warning can quote a secret in any encoding. Kubernetes' own do not. */
function describeWarning(text: string, object: RejectedObject): string {
  const isFromKubernetes = /^would violate PodSecurity |^\S+ \w+ is deprecated in v1\./.test(text);
  if (object.isSecret && !isFromKubernetes) return "a warning is withheld, because the object contains a secret";
  return describeRejection({ code: 299, status: { message: text } }, object);
}

/** The part of the change that has to be in place before the API server can judge this object, if there is one. */
function whyTooEarly(request: DryRunRequest, ref: ObjectRef, error: unknown): string | undefined {
  const { written, createdIds, deleted } = request;
  const text = error instanceof ApiStatusError ? (error.status.message ?? "") : "";
  const crd = written.find((other) => defines(other, ref));
  const isAboutSchema = hasStatus(error, 422) || hasStatus(error, 500) || hasStatus(error, 400);
  if (crd && (isAboutSchema || !(error instanceof ApiStatusError))) {
    return `its CRD ${createdIds.includes(crd.id) ? "is new" : "changes too"}`;
  }
  const needed = written.find(({ id, ref }) => createdIds.includes(id) && text.includes(`"${ref.name}" not found`));
  if (needed) return `it needs ${needed.id}, which is new`;
  return deleted.length > 0 && /already allocated/.test(text) ? "it may need what a pruned object holds" : undefined;
}

function findingFor(request: DryRunRequest, object: RejectedObject, error: unknown): ObjectAnswer {
  const id = objectId(object.ref);
  const { kind, reason, message } = objectError(id, error, object);
  const tooEarly = whyTooEarly(request, object.ref, error);
  if (tooEarly) return { outcome: "NotTried", message: `${id}: ${tooEarly}` };
  // A quota, or a namespace or kind that is missing, refuses the object until someone acts.
  const isPassing =
    kind === "Transient" && reason !== "KindNotServed" && !hasStatus(error, 403) && !hasStatus(error, 404);
  return { outcome: isPassing ? "NotTried" : "Refused", message };
}

async function tryOne(
  request: DryRunRequest,
  object: RejectedObject,
  act: (attempt: Attempt) => Promise<unknown>,
): Promise<ObjectAnswer[]> {
  const warnings = new Set<string>();
  const attempt = new Attempt({
    ...{ ...request, objects: [], hash: "", cause: "Change", jobOutcomes: {} },
    cluster: withoutWrites(request.cluster, warnings),
    claims: { ...request.claims, requestRecheck: async () => {} },
    saveProgress: async () => {},
  });
  try {
    await act(attempt);
  } catch (error) {
    if (!(error instanceof Accepted)) return [findingFor(request, object, error)];
  }
  return [...warnings].map((text) => ({
    outcome: "Warning",
    message: `${objectId(object.ref)}: ${describeWarning(text, object)}`,
  }));
}

/** Reads each kind once, when the first of its objects is tried. */
function liveReader(
  { cluster, bundle }: DryRunRequest,
  addresses: Address[],
): (address: Address) => Promise<Metadata | undefined> {
  const readers = byKind(addresses).flatMap((kind) => {
    let reading: Promise<Map<string, Metadata>> | undefined;
    const read = (): Promise<Map<string, Metadata>> =>
      (reading ??= cluster.observe(kind, kind.length > 1 ? ownerSelector(bundle) : undefined));
    return kind.map((address) => [objectId(address), read] as const);
  });
  const byId = new Map(readers);
  return async (address) => (await byId.get(objectId(address))?.())?.get(objectId(address));
}

/** @throws NoResponseError, OutOfTimeError */
export async function dryRunChange(request: DryRunRequest): Promise<ObjectAnswer[]> {
  const { cluster, bundle, options, deleted } = request;
  const { leftOut, hooks } = planSteps(request.written, options.foreignAnnotations);
  const written = request.written.filter((object) => !leftOut.includes(object));
  const locate = (ref: ObjectRef): Promise<Address | undefined> => cluster.discovery.locate(ref);
  const refs = [...written.map(({ ref }) => ref), ...deleted];
  const addresses = await Promise.all(refs.map((ref) => locate(ref).catch(() => undefined)));
  const readLive = liveReader(
    request,
    addresses.filter((address) => address !== undefined),
  );

  const tryWrite = (wanted: RenderedObject): Promise<ObjectAnswer[]> =>
    tryOne(request, wanted, async (attempt) => {
      const address = await locate(wanted.ref);
      if (!address && isIfServed(wanted)) return;
      if (!address) throw kindNotServed(wanted.ref);
      const [id, isHook] = [objectId(address), hooks.some(({ object }) => object === wanted)];
      const entry = attempt.inventory.get(id);
      await writeObject(attempt, { id, wanted, address, entry, isHook, live: await readLive(address) });
    });
  // A webhook that denies a deletion may quote the object, which may be secret.
  const tryDelete = (ref: ObjectRef): Promise<ObjectAnswer[]> =>
    tryOne(request, { ref, manifest: {}, isSecret: true }, async (attempt) => {
      const address = await locate(ref);
      const live = address && (await readLive(address));
      if (live && isOwnedBy(live, bundle) && !isIgnored(live)) await attempt.cluster.remove(address, live);
    });
  const concurrency = 8;
  return [
    ...(await pMap(written, tryWrite, { concurrency })),
    ...(await pMap(deleted, tryDelete, { concurrency })),
  ].flat();
}
