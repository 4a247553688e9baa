import pMap from "p-map";
import type { HubName } from "../../api/names.ts";
import type { LinkCheck } from "../../api/requests.ts";
import { hasPlanningFailed } from "../../rollout/planning/planning.ts";
import { ABSENT, readHubBundle } from "../../sources/hub-inputs.ts";
import { allBundleNames } from "../plan/resync.ts";
import type { Ports } from "../ports.ts";

/** An edit that was made a moment ago is given about ten seconds to be planned. */
const POLLS_MS = [0, 500, 1500, 3000, 5000];

async function isBehind({ store, hub }: Ports, name: HubName): Promise<boolean> {
  const bundle = await store.bundle(name).read();
  if (bundle && hasPlanningFailed(bundle)) return true;
  return (await readHubBundle(hub, name)).fingerprint !== (bundle?.fingerprint ?? ABSENT);
}

/** Compares every Bundle on the hub with its row. Returns a failed check if some edit has not been planned. */
export async function checkPlanning(ports: Ports, namespace: string): Promise<LinkCheck[]> {
  let behind = await allBundleNames(ports, namespace);
  for (const ms of POLLS_MS) {
    await ports.sleep(ms);
    const results = await pMap(behind, (name) => isBehind(ports, { namespace, name }), { concurrency: 4 });
    behind = behind.filter((_, index) => results[index]);
    if (behind.length === 0) return [];
  }
  const more = behind.length > 5 ? ` and ${behind.length - 5} more` : "";
  const message = `the hub has edits to ${behind.slice(0, 5).join(", ")}${more} that have not been planned`;
  const remedy = "Read `hashgate status` and the plan function's log. `hashgate backfill NAME` plans one Bundle now.";
  return [{ link: "planning", isWorking: false, message, remedy }];
}
