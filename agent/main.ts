import { Agent } from "./agent.ts";
import { readAgentSettings } from "./settings.ts";

// Node as a container's first process has no default for these signals.
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => process.exit(0));

void new Agent(readAgentSettings(process.env)).run();
