import { setTimeout as sleep } from "node:timers/promises";
import { type AuditEntry, auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import { type LocalFleet, startLocalFleet } from "../../infra/local/fleet.ts";
import { expectOk, FUNCTIONS_USER } from "../../infra/local/hub.ts";
import { interruption, unlessInterrupted } from "../../infra/local/interrupt.ts";
import type { BundleStatus } from "../../shared/api/bundle.ts";
import { API_VERSION } from "../../shared/api/names.ts";
import type { Json, JsonObject } from "../../shared/json/json.ts";
import type { BundleReason } from "../../shared/model/reasons.ts";
import { statusHeadline } from "../../shared/report/headline.ts";
import type { LaunchOptions } from "../console/launch.ts";
import { wrapped } from "../output/layout.ts";
import { type Shop, shopManifests, shopObjects } from "./demo-shop.ts";

interface Chapter {
  title: string;
  act(fleet: LocalFleet): Promise<unknown>;
  /** For each spoke. A chapter with no writes must make no requests either. */
  expectedWrites: number[];
  /** The reason that the Bundle's status must have at the end. */
  expectedReason?: BundleReason;
}

const FIRST: Shop = { webTag: "1.0.0", hasBanner: true };
const BUMPED: Shop = { ...FIRST, webTag: "1.1.0" };
const TRIMMED: Shop = { ...BUMPED, hasBanner: false };
const IDLE_EDITS = 100;
const SPOKES = ["canary", "prod", "prod"].map((ring, index) => ({ name: `spoke-${index + 1}`, labels: { ring } }));

const everywhere = (writes: number): number[] => SPOKES.map(() => writes);

const CHAPTERS: Chapter[] = [
  {
    title: `A first delivery: ${shopObjects(FIRST).length} objects to every spoke`,
    act: createBundle,
    expectedWrites: everywhere(shopObjects(FIRST).length),
  },
  {
    title: `${IDLE_EDITS} edits that change nothing: labels, comments, quoting, order`,
    act: editIdly,
    expectedWrites: everywhere(0),
  },
  {
    title: "One image goes from 1.0.0 to 1.1.0",
    act: (fleet) => editShop(fleet, BUMPED),
    expectedWrites: everywhere(1),
  },
  { title: "One object is removed", act: (fleet) => editShop(fleet, TRIMMED), expectedWrites: everywhere(1) },
  {
    title: "A broken image stops at the canary, spoke-1, and is rolled back",
    act: releaseBrokenImage,
    expectedWrites: [2, 0, 0],
    expectedReason: "RolledBack",
  },
];

export async function run(options: LaunchOptions & { ui?: boolean }): Promise<number> {
  if (options.ui) return (await import("./demo-ui.ts")).run(options);
  if (options.port !== undefined || !options.open) throw new Error("--port and --no-open go with --ui.");
  return unlessInterrupted(tellStory(), interruption());
}

async function tellStory(): Promise<number> {
  const fleet = await startLocalFleet({ spokes: SPOKES, isLive: true, onProgress: console.error });
  try {
    console.log("\nA hub and 3 spokes are up: real API servers and controllers, with pods and AWS emulated.");
    console.log("Requests and writes are counted from the spokes' own audit logs.");
    for (const [index, chapter] of CHAPTERS.entries()) {
      console.log(`\n${index + 1}. ${chapter.title}`);
      if (await tell(fleet, chapter)) continue;
      console.error(
        `That is not what should happen: the spokes were to have ${chapter.expectedWrites.join(", ")} writes.`,
      );
      return 1;
    }
    console.log("\nTo try it with your own manifests: hashgate local --dir fleet");
    return 0;
  } finally {
    await fleet.stop();
  }
}

/** Plays one chapter, and returns whether the spokes saw the expected writes. */
async function tell(
  fleet: LocalFleet,
  { act, expectedWrites, expectedReason = "UpToDate" }: Chapter,
): Promise<boolean> {
  const { runner, spokes } = fleet;
  const marks = spokes.map((spoke) => auditMark(spoke.auditLogPath));
  const executions = runner.journal.collect("executions");
  await act(fleet);
  await fleet.idle();
  const { status = {} } = await expectOk<{ status?: BundleStatus }>(fleet.hub.api, {
    method: "GET",
    path: bundlePath(fleet),
  });
  const { reason, message } = statusHeadline(status);
  console.log(`   hub      revision ${status.revision ?? "none"}, ${counted(executions.length, "new execution")}`);
  if (reason !== "UpToDate") console.log(wrapped("            ", `${reason}: ${message}`));
  const isQuiet = expectedWrites.every((count) => count === 0);
  let isAsExpected = reason === expectedReason;
  for (const [index, spoke] of spokes.entries()) {
    const entries = await readAuditLog(spoke.auditLogPath, marks[index]);
    const requests = entries.filter(({ user }) => user.username === FUNCTIONS_USER);
    const writes = requests.filter(isWrite);
    console.log(
      `   ${spoke.name}  ${counted(requests.length, "request")}, ${counted(writes.length, "write")}${describeTarget(writes)}`,
    );
    isAsExpected &&= (isQuiet ? requests : writes).length === expectedWrites[index];
  }
  return isAsExpected;
}

async function createBundle({ hub, namespace }: LocalFleet): Promise<void> {
  const metadata = { name: "shop" };
  const source = { metadata, data: { "shop.yaml": shopManifests(FIRST) } };
  const spec = { sources: [{ configMap: metadata }], spokeSelector: {}, defaultNamespace: "shop" };
  await expectOk(hub.api, { method: "POST", path: `/api/v1/namespaces/${namespace}/configmaps`, body: source });
  await expectOk(hub.api, {
    method: "POST",
    path: `/apis/${API_VERSION}/namespaces/${namespace}/bundles`,
    body: { apiVersion: API_VERSION, kind: "Bundle", metadata, spec },
  });
}

async function editIdly(fleet: LocalFleet): Promise<void> {
  for (let edit = 1; edit <= IDLE_EDITS / 2; edit++) {
    await patchSource(fleet, { metadata: { labels: { edit: String(edit) } } });
    await editShop(fleet, FIRST, edit);
    // Spread out, or the forwarder would fold them into one event and gate 2 would have little to show.
    await sleep(50);
  }
}

async function releaseBrokenImage(fleet: LocalFleet): Promise<void> {
  const waves: JsonObject[] = [
    { name: "canary", spokeSelector: { matchLabels: { ring: "canary" } } },
    { name: "prod" },
  ];
  await patch(fleet, bundlePath(fleet), { spec: { rollout: { waves, onFailure: "Rollback" } } });
  await fleet.idle();
  await editShop(fleet, { ...TRIMMED, webTag: "1.2.0-broken" });
}

function editShop(fleet: LocalFleet, shop: Shop, style = 0): Promise<Json> {
  return patchSource(fleet, { data: { "shop.yaml": shopManifests(shop, style) } });
}

function patchSource(fleet: LocalFleet, body: JsonObject): Promise<Json> {
  return patch(fleet, `/api/v1/namespaces/${fleet.namespace}/configmaps/shop`, body);
}

function patch({ hub }: LocalFleet, path: string, body: JsonObject): Promise<Json> {
  return expectOk(hub.api, { method: "PATCH", path, body, contentType: "application/merge-patch+json" });
}

function bundlePath({ namespace }: LocalFleet): string {
  return `/apis/${API_VERSION}/namespaces/${namespace}/bundles/shop`;
}

/** Names the write, if all were the same. */
function describeTarget(writes: AuditEntry[]): string {
  const targets = new Set(writes.map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}/${objectRef?.name}`));
  return targets.size === 1 ? `: ${[...targets].join()}` : "";
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
