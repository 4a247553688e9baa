import type { FleetOptions } from "../fleet/deployment.ts";
import { steer } from "../fleet/outlook.ts";

export async function run(
  bundle: string,
  options: FleetOptions & { revision: number; wave?: string },
): Promise<number> {
  return steer(options, { action: "promote", bundle, revision: options.revision, wave: options.wave });
}
