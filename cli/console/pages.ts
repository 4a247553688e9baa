import { formatYaml } from "../../shared/manifest/format-yaml.ts";
import type { SpokeReport } from "../../shared/report/bundle-report.ts";
import type { HeldObject } from "../../shared/report/holding.ts";
import type { Stage } from "../../shared/report/stages.ts";
import { inquire } from "../fleet/inquire.ts";
import type { FleetWatch } from "./fleet-watch.ts";
import type { BundlePage, Cell, DeliveryPage, SpokePage, StageView, Tone } from "./protocol.ts";

type Shown = SpokeReport & Cell;

const WORST_FIRST: Tone[] = ["failed", "unreachable", "degraded", "drifted", "held", "progressing", "queued", "ready"];
const MAX_STAGE_SPOKES = 96;
const MAX_PROBLEMS = 30;
const MAX_NAMES = 6;

function messageOf({ state, message, degraded, drift }: SpokeReport): string {
  return [state !== "ready" && message, degraded, ...drift].filter(Boolean).join("; ");
}

function stageView(stage: Stage, members: Shown[]): StageView {
  const counts = Object.entries(Object.groupBy(members, ({ tone }) => tone)).map(([tone, all]) => [tone, all.length]);
  const revisions = [...Map.groupBy(members, ({ revision }) => revision)].flatMap(([revision, all]) =>
    revision === undefined ? [] : [{ revision, spokes: all.length }],
  );
  return {
    ...stage,
    counts: Object.fromEntries(counts),
    revisions: revisions.sort((a, b) => b.spokes - a.spokes),
    spokes: members
      .slice(0, MAX_STAGE_SPOKES)
      .map(({ name, tone, reason, revision, finding }) => ({ name, tone, reason, revision, finding })),
    members: members.map(({ name }) => name),
  };
}

function problemsOf(deliveries: Shown[]): BundlePage["problems"] {
  const affected = deliveries.filter(
    (delivery) => delivery.tone !== "ready" && (delivery.tone !== "queued" || delivery.finding) && messageOf(delivery),
  );
  const groups = Map.groupBy(affected, (delivery) => `${delivery.tone} ${messageOf(delivery)}`);
  return [...groups.values()].slice(0, MAX_PROBLEMS).map((members) => {
    const [first] = members as [Shown];
    const spokes = members.slice(0, MAX_NAMES).map(({ name }) => name);
    return {
      tone: first.tone === "queued" ? (first.finding ?? "queued") : first.tone,
      message: messageOf(first),
      count: members.length,
      spokes,
    };
  });
}

export async function bundlePage(watch: FleetWatch, name: string): Promise<BundlePage> {
  const { board, cells } = await watch.board(name);
  const deliveries = board.deliveries
    .map((delivery) => ({ ...(cells.get(delivery.name) as Cell), ...delivery }))
    .sort((a, b) => WORST_FIRST.indexOf(a.tone) - WORST_FIRST.indexOf(b.tone));
  const byWave = Map.groupBy(deliveries, ({ wave }) => wave);
  const { history, operations, warnings, orphaned, approval } = board;
  return {
    history,
    operations,
    warnings,
    orphaned,
    approval: approval && { subject: approval.subject, revision: approval.revision, wave: approval.wave },
    stages: board.stages.map((stage) => stageView(stage, byWave.get(stage.name) ?? [])),
    problems: problemsOf(
      deliveries.filter(({ tone, reason, finding }) => finding || tone !== "held" || reason !== "WaveNotOpen"),
    ),
  };
}

async function findDelivery(watch: FleetWatch, bundle: string, spoke: string): Promise<DeliveryPage["delivery"]> {
  const { board, cells } = await watch.board(bundle);
  const delivery = board.deliveries.find(({ name }) => name === spoke);
  const cell = cells.get(spoke);
  if (!delivery || !cell) return undefined;
  const isAwaited = cell.reason === "AwaitingApproval" && delivery.reason === "WaveNotOpen";
  const isBehindStop = delivery.reason === "WaveNotOpen" && (board.state === "Stalled" || board.state === "Held");
  const waits = isBehindStop ? `${delivery.message}: ${board.message}` : delivery.message;
  const message = isAwaited ? `revision ${board.approval?.revision} waits for approval of its wave` : waits;
  return { ...delivery, message, tone: cell.tone, reason: isAwaited ? "AwaitingApproval" : delivery.reason };
}

export async function deliveryPage(watch: FleetWatch, name: string, spoke: string): Promise<DeliveryPage> {
  const holding = await inquire(watch.fleet, "holding", { name, spoke });
  const yamlOf = ({ manifest, pending }: HeldObject): string =>
    [
      manifest && `# Written\n${formatYaml(manifest)}`,
      pending && `# Pending: not written yet\n${formatYaml(pending.manifest)}`,
    ]
      .filter(Boolean)
      .join("---\n");
  const withoutManifests = ({ manifest: _manifest, pending, ...object }: HeldObject) => ({
    ...object,
    pendingImages: pending?.images,
  });
  return {
    objects: holding.objects.map(withoutManifests),
    yaml: Object.fromEntries(holding.objects.map((object) => [object.id, yamlOf(object)])),
    delivery: await findDelivery(watch, name, spoke),
  };
}

export async function spokePage(watch: FleetWatch, spoke: string): Promise<SpokePage> {
  const images = await inquire(watch.fleet, "images", { name: "", spoke });
  const messages: SpokePage["messages"] = {};
  for (const { name, uniform } of await watch.bundles()) {
    const delivery = uniform ? undefined : await findDelivery(watch, name, spoke);
    if (delivery) messages[name] = messageOf(delivery);
  }
  return { images, messages };
}
