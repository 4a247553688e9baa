import { setTimeout as sleep } from "node:timers/promises";
import type { LocalFleet, SpokeSetup } from "../../infra/local/fleet.ts";
import { expectOk } from "../../infra/local/hub.ts";
import type { BundleStatus } from "../../shared/api/bundle.ts";
import { API_VERSION, SOURCE_REF_ANNOTATION } from "../../shared/api/names.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { statusHeadline } from "../../shared/report/headline.ts";
import { control } from "../fleet/functions.ts";
import { deployment, shopManifests } from "./demo-shop.ts";

// A fleet on an ordinary working day: one Bundle waits for an approval, one has halted, one soaks, one has drifted,
// and the others are quiet.

export const SCENE_SPOKES: SpokeSetup[] = [
  { name: "dev-1", labels: { env: "dev", region: "eu" } },
  { name: "staging-1", labels: { env: "staging", region: "eu" } },
  { name: "prod-eu-1", labels: { env: "prod", region: "eu" } },
  { name: "prod-us-1", labels: { env: "prod", region: "us" } },
];

interface Release {
  name: string;
  /** Oldest first. */
  versions: string[];
  manifests(version: string): string;
  spec: JsonObject;
}

const wave = (env: string, more: JsonObject = {}): JsonObject => ({
  name: env,
  spokeSelector: { matchLabels: { env } },
  ...more,
});

const service =
  (name: string, tags: Record<string, string> = {}) =>
  (version: string): string => {
    const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { logLevel: "info" } };
    const workload = deployment(name, `example.test/platform/${name}:${tags[version] ?? version}`);
    return [settings, workload].map((object) => JSON.stringify(object)).join("\n---\n");
  };

const RELEASES: Release[] = [
  {
    name: "shop",
    versions: ["1.0.0", "1.1.0", "1.2.0"],
    manifests: (webTag) => shopManifests({ webTag, hasBanner: webTag !== "1.0.0" }),
    spec: { rollout: { waves: [wave("dev"), wave("staging"), wave("prod", { approval: true })] } },
  },
  {
    name: "search",
    versions: ["2.3.1", "2.4.0"],
    manifests: service("search", { "2.4.0": "2.4.0-broken" }),
    spec: { rollout: { waves: [wave("dev"), wave("staging"), wave("prod")] } },
  },
  {
    name: "ingress",
    versions: ["4.11.2", "4.12.0"],
    manifests: service("ingress"),
    spec: { rollout: { waves: [wave("dev"), wave("staging", { soak: "30m" }), wave("prod", { maxConcurrency: 1 })] } },
  },
  { name: "metrics", versions: ["0.9.4"], manifests: service("metrics"), spec: {} },
  {
    name: "backups",
    versions: ["3.2.0"],
    manifests: service("backups"),
    spec: { spokeSelector: { matchLabels: { env: "prod" } } },
  },
];

/** The first version goes everywhere at once, and the waves come with the second. */
async function release(
  { hub, namespace }: LocalFleet,
  { name, versions, manifests, spec }: Release,
  step: number,
): Promise<void> {
  const version = versions[step];
  if (version === undefined) return;
  const { rollout, ...always } = spec;
  const content = { sources: [{ inline: manifests(version) }], defaultNamespace: name, createNamespace: true };
  await expectOk(hub.api, {
    method: "PATCH",
    path: `/apis/${API_VERSION}/namespaces/${namespace}/bundles/${name}`,
    query: { fieldManager: "demo" },
    contentType: "application/apply-patch+yaml",
    body: {
      apiVersion: API_VERSION,
      kind: "Bundle",
      metadata: { name, annotations: { [SOURCE_REF_ANNOTATION]: `v${version}` } },
      spec: { spokeSelector: {}, ...content, ...always, ...(rollout && step > 0 && { rollout }) },
    },
  });
}

/** Waits until no Bundle is progressing. A soaking Bundle counts as settled. */
async function settle({ hub, namespace, idle }: LocalFleet): Promise<void> {
  const path = `/apis/${API_VERSION}/namespaces/${namespace}/bundles`;
  const isMoving = ({ status = {} }: { status?: BundleStatus }): boolean =>
    statusHeadline(status).reason === "Progressing";
  for (const deadlineMs = Date.now() + 3 * MINUTE_MS; Date.now() < deadlineMs; await sleep(200)) {
    await idle({ allowWaiting: true });
    const { items } = await expectOk<{ items: { status?: BundleStatus }[] }>(hub.api, { method: "GET", path });
    if (!items.some(isMoving)) return;
  }
  throw new Error("The demo's Bundles did not settle in three minutes.");
}

/** The process's AWS settings must be those of the local fleet. */
export async function setScene(fleet: LocalFleet, onProgress: (message: string) => void): Promise<void> {
  const messages = [
    `Delivering ${RELEASES.length} Bundles`,
    "Releasing new versions, one of them broken",
    "Releasing one more",
  ];
  for (const [step, message] of messages.entries()) {
    onProgress(message);
    await Promise.all(RELEASES.map((each) => release(fleet, each, step)));
    await settle(fleet);
  }
  onProgress("Editing a ConfigMap by hand, and auditing the fleet");
  const edit = JSON.stringify({ data: { logLevel: "debug" } });
  await fleet.clusters.get("prod-us-1").kubectl(["-n", "metrics", "patch", "configmap", "metrics", "-p", edit]);
  await control({ namespace: fleet.namespace, deployment: "hashgate" }, { action: "audit" });
  await settle(fleet);
}
