import type { Health } from "../api/bundle-policy.ts";
import type { HubName } from "../api/names.ts";
import { durationMs, SECOND_MS } from "../api/units.ts";
import { hashJson } from "../json/hash.ts";
import { byKind, type Cluster } from "../kubernetes/cluster.ts";
import type { Address } from "../kubernetes/discovery.ts";
import { ApiStatusError, type LiveObject } from "../kubernetes/resources.ts";
import { isTarget, type ObjectRef, objectId } from "../manifest/identity.ts";
import type { Delivery, HealthResult, JobOutcomes } from "../model/delivery.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { ownerSelector } from "../model/marks.ts";
import { clusterContext } from "./cluster-context.ts";
import { type HealthContext, judgeInContext } from "./context.ts";
import { jobRunId, judgeGoneJob, outcomeFromEvents, outcomeOf } from "./gone-jobs.ts";
import { hasHealth, isOverruled } from "./rules.ts";
import { HEALTHY, type HealthVerdict, progressing, worstOf } from "./verdict.ts";

/** A total limit, for many objects that each stay just under the limit for one expression. */
const MAX_EXPRESSIONS_MS = 5 * SECOND_MS;
const OUT_OF_TIME = progressing(`was not checked: the expressions took more than ${MAX_EXPRESSIONS_MS / SECOND_MS} s`);

const MISSING: HealthVerdict = { state: "Progressing", message: "does not exist" };

export interface HealthRequest {
  cluster: Cluster;
  bundle: HubName;
  inventory: InventoryEntry[];
  policy: Health;
  /** The hash of the manifests that the spoke has. */
  hash: string;
  before: Pick<Delivery, "health" | "jobOutcomes">;
  nowMs: number;
  /** A delivery may delete a StatefulSet's pod that is stuck with an old template. An audit may not. */
  mayWrite: boolean;
}

/** Both maps are by object id. */
interface LiveObjects {
  live: Map<string, LiveObject>;
  refusals: Map<string, ApiStatusError>;
}

/** Whether the object has a status, or a check of the user's. */
export function isHealthChecked(entry: InventoryEntry, { checks }: Health): boolean {
  return entry.state === "Applied" && (hasHealth(entry) || checks.some(({ target }) => isTarget(target, entry)));
}

/** An error for one kind does not stop the others from being read. */
async function readAll(cluster: Cluster, bundle: HubName, entries: InventoryEntry[]): Promise<LiveObjects> {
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

/** `jobOutcome` is set for a Job that removes itself, and has ended. */
type Judged = HealthVerdict & { jobOutcome?: JobOutcomes[string] };
type EntryVerdict = Judged & { entry: InventoryEntry };

async function judgeEntry(
  entry: InventoryEntry,
  object: LiveObject | undefined,
  { cluster, policy, before }: HealthRequest,
  context: HealthContext,
): Promise<Judged> {
  const judge = (live: LiveObject): Promise<HealthVerdict> =>
    judgeInContext(entry, live, policy.checks, { ...context, isSecret: entry.hash !== undefined });
  if (!entry.mayBeAbsent) return object ? judge(object) : MISSING;
  if (object && !object.metadata.deletionTimestamp) return { ...(await judge(object)), jobOutcome: outcomeOf(object) };

  if (isOverruled(entry, policy.checks)) return HEALTHY;
  const seen = (object && outcomeOf(object)) ?? before.jobOutcomes[jobRunId(entry)];
  const jobOutcome = seen ?? (entry.needsOutcome ? await outcomeFromEvents(cluster, entry) : undefined);
  return { ...judgeGoneJob(entry, jobOutcome), jobOutcome };
}

/** A verdict for each of these entries, from objects that have been read already. */
export function judgeEntries(
  request: HealthRequest,
  entries: InventoryEntry[],
  live: LiveObjects["live"],
): Promise<EntryVerdict[]> {
  const context = clusterContext(request);
  const hasExpressions = request.policy.checks.some(({ ready, failed }) => ready ?? failed);
  let spentMs = 0;
  const verdicts = entries.map(async (entry) => {
    const startMs = performance.now();
    // Expressions run before the first await, so this measures them and not the requests.
    const isOutOfTime = hasExpressions && spentMs > MAX_EXPRESSIONS_MS;
    const judging = isOutOfTime ? OUT_OF_TIME : judgeEntry(entry, live.get(objectId(entry)), request, context);
    spentMs += performance.now() - startMs;
    const verdict = await judging;
    return { ...verdict, entry, message: `${objectId(entry)} ${verdict.message}` };
  });
  return Promise.all(verdicts);
}

/** Names the first object that passes only by a guess. Empty if there is none. */
export function describeGuesses(verdicts: HealthVerdict[]): string {
  const [first, ...others] = verdicts.filter(({ isGuess }) => isGuess);
  const more = others.length > 0 ? `, as it is for ${others.length} more` : "";
  return first ? first.message + more : "";
}

/** The health of a whole spoke: that of its worst object, or Failed once it has been Progressing for too long. */
function combineVerdicts(
  verdicts: HealthVerdict[],
  before: HealthResult | undefined,
  timeout: string,
  nowMs: number,
): Pick<HealthResult, "state" | "message" | "sinceMs"> {
  const worst = worstOf(verdicts);
  if (!worst) {
    const sinceMs = before?.state === "Healthy" ? before.sinceMs : nowMs;
    return { state: "Healthy", message: describeGuesses(verdicts), sinceMs };
  }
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
): Promise<{ verdicts: HealthVerdict[]; jobOutcomes: JobOutcomes }> {
  const { cluster, bundle, inventory, policy, before } = request;
  const entries = inventory.filter((entry) => isHealthChecked(entry, policy));
  const { live, refusals } = await readAll(cluster, bundle, entries);
  const readable = entries.filter((entry) => !refusals.has(objectId(entry)));
  const verdicts = await judgeEntries(request, readable, live);
  const unread = [...new Set(refusals.values())].map(({ message }) =>
    progressing(`health could not be read: ${message}`),
  );
  const jobOutcomes = { ...before.jobOutcomes };
  for (const { entry, jobOutcome } of verdicts) {
    if (jobOutcome) jobOutcomes[jobRunId(entry)] = jobOutcome;
    else delete jobOutcomes[jobRunId(entry)];
  }
  return { verdicts: [...unread, ...verdicts], jobOutcomes };
}

/** Checks the health of one delivery. It lists each kind that has a status, and pods if a workload is unhealthy. */
export async function checkHealth(request: HealthRequest): Promise<Pick<Delivery, "health" | "jobOutcomes">> {
  const { policy, inventory, hash, before, nowMs } = request;
  const { verdicts, jobOutcomes } = await observeHealth(request);
  const combined = combineVerdicts(verdicts, before.health, policy.timeout, nowMs);
  const currentRuns = new Set(inventory.map(jobRunId));
  return {
    health: { ...combined, hash, checksHash: hashJson(policy.checks), checkedMs: nowMs },
    jobOutcomes: Object.fromEntries(Object.entries(jobOutcomes).filter(([run]) => currentRuns.has(run))),
  };
}
