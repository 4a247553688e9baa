import { BUNDLE_ANNOTATION, HASH_ANNOTATION, OWNER_LABEL } from "../api/names.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { expand, valueAt, withValue } from "../json/pointer.ts";
import { ManifestError } from "./error.ts";
import { groupKind, type ObjectRef } from "./identity.ts";

const SERVER_FIELDS = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

const TOOL_MARKS = {
  labels: [OWNER_LABEL],
  annotations: [
    BUNDLE_ANNOTATION,
    HASH_ANNOTATION,
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
  ],
};

const TEMPLATE_TIMESTAMP = "/spec/template/metadata/creationTimestamp";

/**
 * Fields that are dropped when null or "". The timestamps are what Go tools write for "unset". A forced empty caBundle
 * would wipe what an injector has filled in.
 */
const BLANKS = new Map([
  ...["Deployment.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch", "ReplicationController"].map(
    (kind): [string, string[]] => [kind, [TEMPLATE_TIMESTAMP]],
  ),
  ["StatefulSet.apps", [TEMPLATE_TIMESTAMP, "/spec/volumeClaimTemplates/*/metadata/creationTimestamp"]],
  ["CronJob.batch", ["/spec/jobTemplate/metadata/creationTimestamp", `/spec/jobTemplate${TEMPLATE_TIMESTAMP}`]],
  ["MutatingWebhookConfiguration.admissionregistration.k8s.io", ["/webhooks/*/clientConfig/caBundle"]],
  ["ValidatingWebhookConfiguration.admissionregistration.k8s.io", ["/webhooks/*/clientConfig/caBundle"]],
  ["APIService.apiregistration.k8s.io", ["/spec/caBundle"]],
  ["CustomResourceDefinition.apiextensions.k8s.io", ["/spec/conversion/webhook/clientConfig/caBundle"]],
]);

const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
const JOB_LABELS = [...JOB_UID_LABELS, "job-name", "batch.kubernetes.io/job-name"];

function without(object: JsonObject, keys: string[]): JsonObject {
  if (!keys.some((key) => Object.hasOwn(object, key))) return object;
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}

/** Removes keys from the map at `path`, and the map itself if nothing is left in it. */
function withoutKeys(root: JsonObject, path: string[], keys: string[]): JsonObject {
  const map = valueAt(root, path);
  if (!isJsonObject(map)) return map === null ? withValue(root, path, undefined) : root;
  const rest = without(map, keys);
  if (Object.keys(rest).length === 0) return withValue(root, path, undefined);
  return rest === map ? root : withValue(root, path, rest);
}

function cleanMetadata(metadata: JsonObject, namespace: string | undefined): JsonObject {
  // An exported object's owners are named by UIDs of another cluster, so the garbage collector would delete it.
  const dropped = [...SERVER_FIELDS, "namespace", ...(metadata.uid ? ["ownerReferences"] : [])];
  const kept = { ...without(metadata, dropped), ...(namespace ? { namespace } : {}) };
  return withoutKeys(withoutKeys(kept, ["labels"], TOOL_MARKS.labels), ["annotations"], TOOL_MARKS.annotations);
}

/** A key that is removed from stringData would stay in the Secret forever, so only `data` is ever sent. */
function foldStringData(secret: JsonObject, origin: string): JsonObject {
  if (secret.stringData === undefined) return secret;
  const [data, stringData] = [secret.data ?? {}, secret.stringData ?? {}];
  if (!isJsonObject(data) || !isJsonObject(stringData)) {
    throw new ManifestError(`${origin}: data and stringData must be maps of keys to strings.`);
  }
  const encoded = Object.entries(stringData).map(([key, value]): [string, Json] => {
    if (value === null || typeof value === "string") return [key, Buffer.from(value ?? "").toString("base64")];
    throw new ManifestError(`${origin}: a value in stringData is not a string. Quote it.`);
  });
  const rest = without(secret, ["stringData"]);
  return encoded.length === 0 ? rest : { ...rest, data: { ...data, ...Object.fromEntries(encoded) } };
}

/** The server makes a Job's selector from its UID, and refuses one made for another UID. */
function withoutGeneratedSelector(job: JsonObject): JsonObject {
  const selector = valueAt(job, ["spec", "selector", "matchLabels"]);
  const isGenerated = JOB_UID_LABELS.some((label) => getField(selector, label) !== undefined);
  if (!isGenerated || getField(job.spec, "manualSelector") === true) return job;
  const bare = withoutKeys(withValue(job, ["spec", "selector"], undefined), ["metadata", "labels"], JOB_LABELS);
  return withoutKeys(bare, ["spec", "template", "metadata", "labels"], JOB_LABELS);
}

function withoutBlanks(manifest: JsonObject, pointers: string[]): JsonObject {
  const blanks = pointers.flatMap((pointer) => expand(manifest, pointer)).filter((path) => !valueAt(manifest, path));
  return blanks.reduce((rest, path) => withValue(rest, path, undefined), manifest);
}

/** Removes fields that the API server sets, and fields that would overwrite the work of another controller. */
export function normalise(written: JsonObject, ref: ObjectRef, origin: string): JsonObject {
  const kind = groupKind(ref);
  const metadata = cleanMetadata(written.metadata as JsonObject, ref.namespace);
  const manifest = withoutBlanks({ ...without(written, ["status"]), metadata }, BLANKS.get(kind) ?? []);
  if (kind === "Secret") return foldStringData(manifest, origin);
  if (kind === "Job.batch") return withoutGeneratedSelector(manifest);
  const isAggregated = kind === "ClusterRole.rbac.authorization.k8s.io" && manifest.aggregationRule;
  return isAggregated ? without(manifest, ["rules"]) : manifest;
}
