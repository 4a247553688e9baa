import type { JsonObject } from "../../json/json.ts";
import { expand, type Path, valueAt, withValue } from "../../json/pointer.ts";
import { ApiStatusError, hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import { isAboutFields } from "../attempt/rejection.ts";
import type { Edit } from "./rewrite.ts";

// Dry runs that show how the API server would treat an object if it did not exist yet.

const OTHER_NAME = "hashgate-dry-run";
const ALLOCATED = ["/spec/clusterIP", "/spec/clusterIPs", "/spec/ports/*/nodePort", "/spec/healthCheckNodePort"];

/** A Service's allocated IP addresses and node ports. Any value there is as good as one that the API server picks. */
export function allocatedPaths(object: JsonObject): Path[] {
  if (object.apiVersion !== "v1" || object.kind !== "Service") return [];
  return ALLOCATED.flatMap((pointer) => expand(object, pointer)).filter(
    (path) => String(valueAt(object, path)) !== "None",
  );
}

/** The live Service has these allocated, so a dry run that used them would fail before any other validation. */
const withoutAllocations = (object: JsonObject): JsonObject =>
  allocatedPaths(object).reduce((rest, path) => withValue(rest, path, undefined), object);

/** Throws if the manifest is invalid. Returns false if the dry run is inconclusive, as with an exhausted quota. */
export async function isValidAsNew({ attempt, address }: Edit, body: JsonObject): Promise<boolean> {
  try {
    await attempt.cluster.create(address, withoutAllocations(body), { isDryRun: true });
    return true;
  } catch (error) {
    // The server validates a new object before it finds the name taken.
    if (hasStatus(error, 409)) return true;
    const isInvalid = isAboutFields(error) && !error.status.message?.startsWith("admission webhook");
    if (isInvalid || !(error instanceof ApiStatusError)) throw error;
    return false;
  }
}

/** The object as the API server would create it. Undefined if it cannot have another name, as with a CRD. */
export async function createdAfresh({ attempt, address }: Edit, object: JsonObject): Promise<LiveObject | undefined> {
  const { namespace, labels, annotations } = (object as LiveObject).metadata;
  const { status: _status, ...rest } = withoutAllocations(object);
  const body = { ...rest, metadata: { name: OTHER_NAME, namespace, labels, annotations } } as JsonObject;
  try {
    return await attempt.cluster.create(address, body, { isDryRun: true });
  } catch (error) {
    if (error instanceof ApiStatusError && error.code < 500 && error.code !== 429) return undefined;
    throw error;
  }
}
