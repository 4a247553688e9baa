import type { HubName } from "../../api/names.ts";
import type { BackfillOutcome, BackfillRequest } from "../../api/requests.ts";
import { selects } from "../../api/selector.ts";
import { forPreview, loadRenderable } from "../../content/backend.ts";
import { previewFiles } from "../../content/remote-files.ts";
import { loadSpokeHashes } from "../../content/spoke-hashes.ts";
import { getField, isJsonObject } from "../../json/json.ts";
import { listOnHub, readFromHub } from "../../kubernetes/hub.ts";
import { appliedHash } from "../../model/delivery.ts";
import { grantOf } from "../../model/spoke.ts";
import type { SpokeFacts } from "../../render/values.ts";
import { describePlanning, hasPlanningFailed } from "../../rollout/planning/planning.ts";
import { readFollowedValues, withFollowedFiles } from "../../sources/followed-values.ts";
import { readHubInputs } from "../../sources/hub-inputs.ts";
import { readSources } from "../../sources/read-sources.ts";
import type { Ports } from "../ports.ts";
import { renderBudget } from "../render-budget.ts";

/** What a backfill would find for one Bundle. It reads the hub and the table, and writes nothing. */
export async function previewBackfill(
  ports: Ports,
  name: HubName,
  { spoke: only, force }: BackfillRequest,
): Promise<BackfillOutcome> {
  const { hub, store, now } = ports;
  const [bundle, object] = [await store.bundle(name).read(), await readFromHub(hub, "Bundle", name)];
  if (!object) return { outcome: "Gone", spokesBehind: 0 };
  const newest = bundle?.history[0];
  // Parsing it has crashed a planner, and might crash this function too.
  if (bundle?.planning) {
    const message = describePlanning(bundle, now()) ?? bundle.stall?.message;
    const outcome = hasPlanningFailed(bundle) ? "Stalled" : "Changed";
    return { outcome, revision: newest?.number, spokesBehind: 0, message };
  }
  const inputs = await readHubInputs(hub, name, object.spec);
  const followed = readFollowedValues(inputs, await store.followedValues(bundle?.followed?.key));
  const fetched = await previewFiles(ports, bundle, inputs, { isPolling: true });
  const sources = await readSources(inputs, { lastGood: followed, fetched, tools: ports.tools });
  if ("stall" in sources)
    return { outcome: "Stalled", revision: newest?.number, spokesBehind: 0, message: sources.stall.message };
  const isSeen = newest && (bundle.pin !== undefined || sources.content.hash === bundle.hubContentHash);
  const stored = newest && (await loadRenderable(store, newest, undefined));
  const content = isSeen && stored ? stored.content : sources.content;
  const renderable = {
    bundle: name,
    number: stored?.number ?? 0,
    content,
    followed: withFollowedFiles(followed, sources.looseFiles),
  };
  const rows = await store.spokes(name.namespace);
  const capabilities = new Map(rows.map((row) => [row.name, row.capabilities]));
  const own = (await listOnHub(hub, "Spoke", name.namespace)).map(
    ({ metadata: { name: spoke, labels = {} }, spec }) => {
      const values = getField(spec, "values");
      return { name: spoke, labels, values: isJsonObject(values) ? values : {}, capabilities: capabilities.get(spoke) };
    },
  );
  const spokes = [...own, ...rows.filter(grantOf)].filter(
    (spoke) => (!only || spoke.name === only) && selects(sources.policy.spokeSelector, spoke.labels),
  );
  const hashes = await loadSpokeHashes(forPreview(ports), renderable, spokes, renderBudget(ports));
  const deliveries = await store.deliveries(name);
  const isBehind = (spoke: SpokeFacts): boolean =>
    force || (appliedHash(deliveries.get(spoke.name)) ?? "") !== hashes.of(spoke);
  const spokesBehind = spokes.filter(isBehind).length;
  return { outcome: isSeen ? "Unchanged" : "Changed", revision: newest?.number, spokesBehind };
}
