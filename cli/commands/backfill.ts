import type { BackfillResult } from "../../shared/api/requests.ts";
import { type FleetOptions, openBackend, resolveNamespace } from "../fleet/deployment.ts";
import { followAll } from "../fleet/follow.ts";
import { invokeBackfill } from "../fleet/functions.ts";
import { withHub } from "../hub/requests.ts";
import { table } from "../output/layout.ts";
import { print, printJson } from "../output/terminal.ts";

interface BackfillOptions extends FleetOptions {
  spoke?: string;
  force?: boolean;
  dryRun?: boolean;
  wait?: boolean;
  timeout: number;
}

function formatResult({ bundles, dryRun }: BackfillResult): string {
  const rows = bundles.map(({ name, outcome, revision = "-", spokesBehind, message = "" }) => [
    name,
    outcome,
    revision,
    spokesBehind,
    message,
  ]);
  const text = rows.length > 0 ? table([["BUNDLE", "INPUTS", "REVISION", "BEHIND", "NOTE"], ...rows]) : "No Bundles.";
  return dryRun ? `${text}\nThis was a dry run: nothing was changed.` : text;
}

export async function run(bundle: string | undefined, options: BackfillOptions): Promise<number> {
  const { deployment, spoke, force = false, dryRun = false } = options;
  const deadlineMs = Date.now() + options.timeout;
  const namespace = await resolveNamespace(options);
  const result = await invokeBackfill(deployment, { namespace, bundle, spoke, force, dryRun });
  const live = result.bundles.filter(({ outcome }) => outcome !== "Gone");
  if (bundle && live.length === 0) throw new Error(`There is no Bundle ${bundle} in ${namespace}.`);
  if (options.output === "json") printJson(result);
  else print(formatResult(result));
  if (options.wait) {
    const backend = await openBackend(deployment, namespace);
    const names = live.map(({ name }) => name);
    return (await withHub(options, (hub) => followAll(names, { backend, hub, deadlineMs }))) ? 0 : 1;
  }
  const wouldAct = dryRun && live.some(({ outcome, spokesBehind }) => outcome === "Changed" || spokesBehind > 0);
  return wouldAct || live.some(({ outcome }) => outcome === "Stalled") ? 1 : 0;
}
