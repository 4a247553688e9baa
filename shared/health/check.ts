import type { Health } from "../api/bundle-policy.ts";
import type { HubName } from "../api/names.ts";
import { durationMs, SECOND_MS } from "../api/units.ts";
import { hashJson } from "../json/hash.ts";
import { byKind, type Cluster } from "../kubernetes/cluster.ts";
import type { Address } from "../kubernetes/discovery.ts";
import { ApiStatusError, type LiveObject } from "../kubernetes/resources.ts";
import { isTarget, type ObjectRef, objectId } from "../manifest/identity.ts";
import type { Delivery, HealthResult } from "../model/delivery.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { ownerSelector } from "../model/marks.ts";
import { clusterContext } from "./cluster-context.ts";
import { type HealthContext, judgeInContext } from "./context.ts";
import { hasHealth } from "./rules.ts";
import { type HealthVerdict, progressing, worstOf } from "./verdict.ts";

/** A total limit, for many objects that each stay just under the limit for one expression. */
const MAX_EXPRESSIONS_MS = 5 * SECOND_MS;
const OUT_OF_TIME = progressing(`was not checked: the expressions took more than ${MAX_EXPRESSIONS_MS / SECOND_MS} s`);

const MISSING: HealthVerdict = { state: "Progressing", message: "does not exist" };
const FAILED_AND_GONE: HealthVerdict = {
  state: "Failed",
  message: "failed, and then removed itself. Change it to run it again",
};

export interface HealthRequest {
  cluster: Cluster;
  bundle: HubName;
  inventory: InventoryEntry[];
  policy: Health;
  /** The hash of the manifests that the spoke has. */
  hash: string;
  before: Pick<Delivery, "health" | "failedJobs">;
  nowMs: number;
}

const jobRunId = (entry: InventoryEntry): string => `${objectId(entry)} ${entry.hash}`;

/** An error for one kind does not stop the others from being read. Both maps are by object id. */
async function readAll(
  cluster: Cluster,
  bundle: HubName,
  entries: InventoryEntry[],
): Promise<{ live: Map<string, LiveObject>; refusals: Map<string, ApiStatusError> }> {
  const live = new Map<string, LiveObject>();
  const refusals = new Map<string, ApiStatusError>();
  const noteRefusal = (refs: ObjectRef[], error: unknown): undefined => {
    if (!(error instanceof ApiStatusError)) throw error;
    for (const ref of refs) refusals.set(objectId(ref), error);
  };
  const addresses = await Promise.all(
    entries.map((entry) => cluster.discovery.locateAtAnyVersion(entry).catch((error) => noteRefusal([entry], error))),
  );
  const readKind = async (kind: Address[]): Promise<void> => {
    for (const [id, object] of await cluster.list(kind, { labelSelector: ownerSelector(bundle) })) live.set(id, object);
  };
  const kinds = byKind(addresses.filter((address) => address !== undefined));
  await Promise.all(kinds.map((kind) => readKind(kind).catch((error) => noteRefusal(kind, error))));
  return { live, refusals };
}

/** Undefined for a Job that has finished and removed itself. */
async function judgeEntry(
  entry: InventoryEntry,
  object: LiveObject | undefined,
  { policy, before }: HealthRequest,
  context: HealthContext,
): Promise<HealthVerdict | undefined> {
  const hasRemovedItself = entry.mayBeAbsent && (!object || object.metadata.deletionTimestamp);
  if (hasRemovedItself) return before.failedJobs.includes(jobRunId(entry)) ? FAILED_AND_GONE : undefined;
  return object ? judgeInContext(entry, object, policy.checks, context) : MISSING;
}

type EntryVerdict = HealthVerdict & { entry: InventoryEntry };

/** A verdict for each object that has a status or a check. @throws ApiStatusError */
export async function judgeDelivery(request: HealthRequest): Promise<EntryVerdict[]> {
  const { verdicts, refusals } = await judgeReadable(request);
  const [refusal] = refusals.values();
  if (refusal) throw refusal;
  return verdicts;
}

async function judgeReadable(
  request: HealthRequest,
): Promise<{ verdicts: EntryVerdict[]; refusals: Map<string, ApiStatusError> }> {
  const { cluster, bundle, inventory, policy, before, nowMs } = request;
  const isChecked = (entry: InventoryEntry): boolean =>
    hasHealth(entry) || policy.checks.some(({ target }) => isTarget(target, entry));
  const entries = inventory.filter((entry) => entry.state === "Applied" && isChecked(entry));
  const { live, refusals } = await readAll(cluster, bundle, entries);
  const context = clusterContext(cluster, before.health, policy.timeout, nowMs);
  const hasExpressions = policy.checks.some(({ ready, failed }) => ready ?? failed);
  let spentMs = 0;
  const readable = entries.filter((entry) => !refusals.has(objectId(entry)));
  const verdicts = readable.map(async (entry) => {
    const startMs = performance.now();
    // Expressions run before the first await, so this measures them and not the requests.
    const isOutOfTime = hasExpressions && spentMs > MAX_EXPRESSIONS_MS;
    const judging = isOutOfTime ? OUT_OF_TIME : judgeEntry(entry, live.get(objectId(entry)), request, context);
    spentMs += performance.now() - startMs;
    const verdict = await judging;
    return verdict ? [{ entry, state: verdict.state, message: `${objectId(entry)} ${verdict.message}` }] : [];
  });
  return { verdicts: (await Promise.all(verdicts)).flat(), refusals };
}

/** The health of a whole spoke: that of its worst object, or Failed once it has been Progressing for too long. */
function combineVerdicts(
  verdicts: HealthVerdict[],
  before: HealthResult | undefined,
  timeout: string,
  nowMs: number,
): Pick<HealthResult, "state" | "message" | "sinceMs"> {
  const worst = worstOf(verdicts);
  if (!worst) return { state: "Healthy", message: "", sinceMs: before?.state === "Healthy" ? before.sinceMs : nowMs };
  const { state, message } = worst;
  // A failed spoke stays failed until it is healthy. Going back to Progressing is not enough.
  if (before?.state === "Failed") return { state: "Failed", message, sinceMs: before.sinceMs };
  const sinceMs = before?.state === state ? before.sinceMs : nowMs;
  if (state === "Failed" || nowMs - sinceMs < durationMs(timeout)) return { state, message, sinceMs };
  return { state: "Failed", message: `not healthy after ${timeout}: ${message}`, sinceMs: nowMs };
}

/** The verdict on each object as it is now, with no regard to the timeout. */
export async function observeHealth(
  request: HealthRequest,
): Promise<{ verdicts: HealthVerdict[]; failedJobs: string[] }> {
  const { verdicts, refusals } = await judgeReadable(request);
  const failedJobs = verdicts.filter(({ entry, state }) => entry.mayBeAbsent && state === "Failed");
  const unread = [...new Set(refusals.values())].map(({ message }) =>
    progressing(`health could not be read: ${message}`),
  );
  // A Job that could not be read has not been seen to recover.
  const stillFailed = refusals.size > 0 ? request.before.failedJobs : [];
  return {
    verdicts: [...unread, ...verdicts],
    failedJobs: [...new Set([...stillFailed, ...failedJobs.map(({ entry }) => jobRunId(entry))])],
  };
}

/** Checks the health of one delivery. It lists each kind that has a status, and pods if a workload is unhealthy. */
export async function checkHealth(request: HealthRequest): Promise<Pick<Delivery, "health" | "failedJobs">> {
  const { policy, hash, before, nowMs } = request;
  const { verdicts, failedJobs } = await observeHealth(request);
  const combined = combineVerdicts(verdicts, before.health, policy.timeout, nowMs);
  return { health: { ...combined, hash, checksHash: hashJson(policy.checks), checkedMs: nowMs }, failedJobs };
}
