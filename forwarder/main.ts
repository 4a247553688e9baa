import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { eventBus } from "./bus.ts";
import { Forwarder } from "./forwarder.ts";
import { logLine } from "./log.ts";
import { readSettings } from "./settings.ts";

async function main(): Promise<void> {
  const settings = readSettings(process.env);
  const stopped = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  const forwarder = new Forwarder({
    hub: { url: settings.HASHGATE_HUB_URL, tokenFile: settings.HASHGATE_TOKEN_FILE, caFile: settings.HASHGATE_CA_FILE },
    namespaces: settings.HASHGATE_NAMESPACES,
    publish: eventBus(settings.HASHGATE_BUS),
    log: logLine,
  });
  // Liveness checks only that the process responds, because a restart does not help while the hub is down.
  const probes = createServer(({ url }, response) => {
    const statuses: Record<string, number> = { "/livez": 200, "/readyz": forwarder.isHealthy ? 200 : 503 };
    response.writeHead(statuses[url ?? ""] ?? 404).end(url === "/readyz" ? JSON.stringify(forwarder.progress) : "");
  });
  await once(probes.listen(settings.HASHGATE_PROBE_PORT, settings.HASHGATE_PROBE_HOST), "listening");
  logLine("info", "Started", { bus: settings.HASHGATE_BUS, probePort: (probes.address() as AddressInfo).port });
  await stopped;
  await forwarder.stop();
}

main().then(
  () => process.exit(0),
  (error) => {
    logLine("warn", "Could not run", { cause: String(error) });
    process.exit(2);
  },
);
