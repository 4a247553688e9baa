import { describeIssues } from "../../api/common.ts";
import type { HubName } from "../../api/names.ts";
import { type SpokeSetSpec, spokeSetSpec } from "../../api/sets.ts";
import { listOnHub, readFromHub } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { Stall } from "../../model/bundle-state.ts";
import { newSetState } from "../../model/sets.ts";
import { MAX_SET_NAME_LENGTH } from "../../sets/bundle-set-spec.ts";
import { invalidLabel, planSpokeSet } from "../../sets/spoke-set-plan.ts";
import type { Ports } from "../ports.ts";
import { listClusters } from "./list-clusters.ts";
import { SetRow } from "./set-row.ts";
import { syncAndPublish } from "./sync-and-publish.ts";
import { carryOutWrites, prepareWrites } from "./write-spokes.ts";

/** Lists a SpokeSet's clusters, and brings its Spokes on the hub in line with them. Their own events then have them planned. */
export async function syncSpokeSet(ports: Ports, name: HubName): Promise<void> {
  await syncAndPublish(ports, "SpokeSet", name, () => attempt(ports, name));
}

function parse({ metadata, spec: written }: LiveObject): { spec: SpokeSetSpec } | { stall: Stall } {
  const invalid = (message: string): { stall: Stall } => ({ stall: { reason: "InvalidSpec", message } });
  if (metadata.name.length > MAX_SET_NAME_LENGTH)
    return invalid(`its name has more than ${MAX_SET_NAME_LENGTH} characters`);
  const { data: spec, error } = spokeSetSpec.safeParse(written);
  if (error) return invalid(describeIssues(error, "spec"));
  const label = invalidLabel(spec.labels);
  return label ? invalid(`spec.labels: ${label}`) : { spec };
}

async function attempt(ports: Ports, name: HubName): Promise<void> {
  const { hub } = ports;
  const row = new SetRow(ports, "SpokeSet", ports.store.sets.row("SpokeSet", name));
  // The row first, and the clusters after the Spokes, so that no Spoke is judged by a listing that is older than it.
  const found = await row.read();
  const object = await readFromHub(hub, "SpokeSet", name);
  if (!object || object.metadata.deletionTimestamp) return row.remove();
  const { uid, generation = 0 } = object.metadata;
  const stored = { ...(found?.uid === uid ? found : { ...newSetState(name, uid), spokes: [] }), generation };
  const parsed = parse(object);
  if ("stall" in parsed) return row.commit({ ...stored, stall: parsed.stall });

  const { spec } = parsed;
  const onHub = new Map((await listOnHub(hub, "Spoke", name.namespace)).map((live) => [live.metadata.name, live]));
  const listing = await listClusters(ports, name.namespace, spec);
  const plan = planSpokeSet({ set: name, spec, listing, onHub, heldDeletions: stored.heldDeletions });
  const writes = await prepareWrites(ports, name, plan, onHub);
  const hasWrites = writes.clusters.length + writes.deletions.length > 0;
  const refusals = hasWrites
    ? await row.writing(stored, (checkLease) => carryOutWrites(ports, name.namespace, writes, checkLease))
    : [];
  const ofCredentials = [...writes.problems, ...refusals].sort((a, b) => (a.subject < b.subject ? -1 : 1));
  const problems = [...plan.problems, ...ofCredentials];
  await row.commit({
    ...stored,
    writer: undefined,
    stall: undefined,
    spokes: [...writes.spokes].sort(),
    problems,
    problemCount: problems.length,
    warnings: plan.warnings.slice(0, 10),
    heldDeletions: plan.heldDeletions,
  });
}
