import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseManifests } from "../../shared/manifest/parse.ts";
import type { Fleet } from "../support/fleet.ts";

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
export const MANIFESTS = join(import.meta.dirname, "../../../shared/manifests");

export const median = (numbers: number[]): number => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
export const times = (a: number, b: number): string => `${(a / b).toFixed(1)}×`;
export const progress = (message: string): void => console.error(`… ${message}`);

export function table(title: string, rows: (string | number)[][]): void {
  const [header, ...body] = rows.map((row) => `| ${row.join(" | ")} |`);
  console.log([`\n## ${title}\n`, header, `|${"---|".repeat(rows[0].length)}`, ...body].join("\n"));
}

function generatedShop(): object[] {
  return Array.from({ length: 12 }, (_, index) => {
    const name = `service-${index}`;
    const env = Array.from({ length: 6 }, (_, variable) => ({
      name: `SETTING_${variable}`,
      value: `${name}:${variable}`,
    }));
    const probe = { grpc: { port: 8080 } };
    const resources = { requests: { cpu: "100m", memory: "64Mi" }, limits: { cpu: "200m", memory: "128Mi" } };
    const container = {
      name: "server",
      image: `example.test/${name}:1`,
      env,
      resources,
      readinessProbe: probe,
      livenessProbe: probe,
    };
    const template = {
      metadata: { labels: { app: name } },
      spec: { serviceAccountName: name, containers: [container] },
    };
    return [
      {
        apiVersion: "apps/v1",
        kind: "Deployment",
        metadata: { name },
        spec: { selector: { matchLabels: { app: name } }, template },
      },
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: { name },
        spec: { selector: { app: name }, ports: [{ port: 8080 }] },
      },
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name } },
    ];
  })
    .flat()
    .slice(0, 35);
}

const BOUTIQUE = join(MANIFESTS, "online-boutique/manifests.yaml");
export const WORKLOAD = existsSync(BOUTIQUE) ? "Online Boutique" : "a generated shop";

/** 35 objects of three kinds. Each version has another image in the first Deployment, which is the first object. */
export function shop(version: number) {
  const objects = existsSync(BOUTIQUE)
    ? parseManifests([{ name: "shop", bytes: readFileSync(BOUTIQUE), isSecret: false }]).objects.map(
        ({ manifest }) => manifest,
      )
    : generatedShop();
  const first = objects.find(({ kind }) => kind === "Deployment");
  first.spec.template.spec.containers[0].image = `example.test/first:${version}`;
  return [first, ...objects.filter((object) => object !== first)];
}

export const textOf = (objects: object[]): string => objects.map((object) => JSON.stringify(object)).join("\n---\n");

export async function applyTo(api, path: string, body: object): Promise<void> {
  const query = { fieldManager: "bench", force: "true" };
  const answer = await api.request({ method: "PATCH", path, query, body, contentType: "application/apply-patch+yaml" });
  if (answer.status >= 300) throw new Error(`${path}: ${JSON.stringify(answer.body)}`);
}

export const HUB = "/apis/hashgate.dev/v1alpha1/namespaces/hashgate";

export const putOnHub = (fleet: Fleet, kind: "Bundle" | "Spoke", name: string, spec: object, labels = {}) =>
  applyTo(fleet.hub.api, `${HUB}/${kind.toLowerCase()}s/${name}`, {
    apiVersion: "hashgate.dev/v1alpha1",
    kind,
    metadata: { name, labels },
    // Most benchmarks have spokes without controllers.
    spec: kind === "Bundle" ? { health: { enabled: "rollout" in spec }, ...spec } : spec,
  });

export const putSource = (fleet: Fleet, name: string, text: string, labels: object = {}) =>
  applyTo(fleet.hub.api, `/api/v1/namespaces/hashgate/configmaps/${name}`, {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, labels },
    data: { "all.yaml": text },
  });

export const removeBundle = (fleet: Fleet, name: string) =>
  fleet.hub.api.request({ method: "DELETE", path: `${HUB}/bundles/${name}` });

/** Waits for the stack, and fails unless the Bundle is then ready on that many spokes. */
export async function untilReady(fleet: Fleet, name: string, spokes: number): Promise<void> {
  await sleep(500);
  await fleet.idle({ timeoutMs: 1_800_000 });
  const { status } = (await fleet.hub.api.request({ method: "GET", path: `${HUB}/bundles/${name}` })).body;
  if (status?.spokes?.ready !== spokes)
    throw new Error(`${name} is not ready on ${spokes} spokes: ${JSON.stringify(status)}`);
}
