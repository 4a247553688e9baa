import { type FleetOptions, openBackend } from "../fleet/deployment.ts";
import { withHub } from "../hub/requests.ts";
import { fail, print, printJson, warn } from "../output/terminal.ts";
import { mergeComment } from "../preview/comment.ts";
import type { Comparison } from "../preview/fleet.ts";
import { printMergeText } from "../preview/print.ts";
import { previewMerge } from "../preview/repository/preview.ts";
import type { RepositoryOptions } from "../preview/repository/readers.ts";
import { checkOnServers, type ServerCheck } from "../preview/server.ts";

/** `diff --ref` and `diff --checkout`. */
export async function run(
  name: string | undefined,
  options: FleetOptions & RepositoryOptions & { server?: boolean },
): Promise<number> {
  const preview = await withHub(options, async (hub) => {
    const { namespace } = hub;
    const check = (comparison: Comparison): Promise<ServerCheck> =>
      checkOnServers({ ...options, namespace }, comparison);
    return previewMerge(
      hub,
      await openBackend(options.deployment, namespace),
      name,
      options,
      options.server ? check : undefined,
    );
  });
  for (const bundle of preview.bundles) for (const warning of bundle.warnings) warn(`${bundle.name}: ${warning}`);
  for (const { message } of preview.problems) fail(message);
  if (options.output === "json") printJson(preview);
  else if (options.output === "markdown") print(mergeComment(preview));
  else printMergeText(preview);

  if (preview.problems.length > 0) return 2;
  if (preview.bundles.some(({ server }) => server?.findings.some(({ outcome }) => outcome === "Refused"))) return 3;
  return preview.hasChanges ? 1 : 0;
}
