import { useEnvironmentOf, writeEnvFile } from "../../infra/local/env-file.ts";
import { startLocalFleet } from "../../infra/local/fleet.ts";
import { interruption, unlessInterrupted } from "../../infra/local/interrupt.ts";
import { shellWord } from "../../shared/api/shell.ts";
import { type LaunchOptions, serveConsole } from "../console/launch.ts";
import { openFleet } from "../fleet/deployment.ts";
import { tell } from "../output/terminal.ts";
import { SCENE_SPOKES, setScene } from "./demo-scene.ts";

export async function run(options: LaunchOptions): Promise<number> {
  const interrupted = interruption();
  const stack = { sweepIntervalMinutes: 1 };
  const starting = startLocalFleet({ spokes: SCENE_SPOKES, isLive: true, stack, onProgress: tell });
  const local = await unlessInterrupted(starting, interrupted);
  try {
    useEnvironmentOf(local);
    await unlessInterrupted(setScene(local, tell), interrupted);
    local.runner.startSchedules();
    tell(`To use the commands on this fleet too, run in another terminal: . ${shellWord(writeEnvFile(local))}`);
    await serveConsole(await openFleet({ namespace: local.namespace, deployment: "hashgate" }), options, interrupted);
  } finally {
    await local.stop();
  }
  return 0;
}
