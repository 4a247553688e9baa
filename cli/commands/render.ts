import { formatYaml } from "../../shared/manifest/format-yaml.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { print, printJson, warn } from "../output/terminal.ts";

export async function run(name: string, options: FleetOptions & { spoke: string; revision?: number }): Promise<number> {
  const { spoke, revision } = options;
  const { warnings, ...rendering } = await inquire(await openFleet(options), "render", { name, spoke, revision });
  for (const warning of warnings) warn(warning);
  if (options.output === "json") printJson(rendering);
  else
    print(
      rendering.objects
        .map(
          ({ origin, manifest, isWritten }) =>
            `# ${origin}${isWritten ? "" : ` (not written to ${spoke})`}\n${formatYaml(manifest)}`,
        )
        .join("---\n")
        .trimEnd(),
    );
  return 0;
}
