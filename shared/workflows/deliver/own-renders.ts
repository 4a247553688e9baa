import type { ToolOutput } from "../../api/tools.ts";
import type { OwnChart } from "../../content/assemble.ts";
import { readOwnRender } from "../../content/own-renders.ts";
import { isFromCrdsFolder } from "../../manifest/defined-apis.ts";
import { manifestAnnotation, writtenRef } from "../../manifest/objects.ts";
import { type Delivery, inventoryRef } from "../../model/delivery.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { OWN_RELEASES_FORMAT, OWN_RENDER_FORMAT, type OwnReleases, type OwnRender } from "../../model/renders.ts";
import { isRollback } from "../../rollout/releases/assignments.ts";
import { ownReleasesKey, ownRenderKey } from "../../store/keys.ts";
import type { Connection } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { Answers, renderWithLookups } from "./chart-lookups.ts";
import { readHelmRelease } from "./helm-release.ts";
import type { WorkOrder } from "./work-order.ts";

// A chart that looks things up, generates values or asks whether it is new is rendered for each spoke, by the worker that
// has the delivery's lease. The render is stored before the first write, and used until one of the chart's inputs changes.

/** How many renders of one release a rollback can restore. */
const KEPT_RENDERS = 10;

type Release = OwnReleases["releases"][string];

export interface OwnRenderRequest {
  order: WorkOrder;
  delivery: Delivery;
  /** Of the manifests that are to be delivered. */
  hash: string;
  charts: OwnChart[];
}

/** By the id of their job, and the cluster that they were made for. */
export interface OwnOutputs {
  outputs: Map<string, ToolOutput>;
  clusterUID: string;
}

/** Lookups are made once for each change and each backfill, and never between two visits of one change. */
function isChecked({ checkedFor }: OwnRender, { hash, delivery }: OwnRenderRequest): boolean {
  const backfillId = delivery.recheck?.backfillId;
  return checkedFor.hash === hash && (backfillId === undefined || backfillId === checkedFor.backfillId);
}

const placeOf = ({ order }: OwnRenderRequest, { release }: OwnChart) => ({
  bundle: order.bundle,
  spoke: order.spoke.name,
  release,
});

/** Undefined unless every chart's current render is for this change, on the cluster that the Spoke is known to lead to. */
export async function currentOwnRenders({ store }: Ports, request: OwnRenderRequest): Promise<OwnOutputs | undefined> {
  const { bundle, spoke } = request.order;
  const stored = await store.get(ownReleasesKey(bundle, spoke.name), OWN_RELEASES_FORMAT);
  if (!stored || stored.clusterUID !== spoke.clusterUID) return undefined;
  const outputs = new Map<string, ToolOutput>();
  for (const chart of request.charts) {
    const [current] = stored.releases[chart.release]?.renders ?? [];
    const isCurrent = current?.inputsId === chart.inputsId && isChecked(current, request);
    const output = isCurrent ? await readOwnRender(store, placeOf(request, chart), current) : undefined;
    if (!output) return undefined;
    outputs.set(chart.job.id, output);
  }
  return { outputs, clusterUID: stored.clusterUID };
}

/** Whether some of the chart's objects are on the cluster as this Bundle's. */
async function hasOwnObjects(
  { order }: OwnRenderRequest,
  { job, shared }: OwnChart,
  { cluster }: Connection,
): Promise<boolean> {
  const lasting = ("error" in shared ? [] : shared.objects).filter(
    (object) => !isFromCrdsFolder(object) && manifestAnnotation(object.manifest, "helm.sh/hook") === undefined,
  );
  for (const { manifest, origin } of lasting.slice(0, 3)) {
    const address = await cluster.discovery.locate({ namespace: job.helm.namespace, ...writtenRef(manifest, origin) });
    const live = address && (await cluster.read(address, true));
    if (live && isOwnedBy(live.metadata, order.bundle)) return true;
  }
  return false;
}

/** An install whose hooks have not passed is tried again as an install. */
async function isInstalled(
  request: OwnRenderRequest,
  chart: OwnChart,
  release: Release | undefined,
  connection: Connection,
): Promise<boolean> {
  const { sequence } = request.delivery;
  const isRecorded = inventoryRef(request.delivery)?.clusterUID === connection.clusterUID;
  if (isRecorded && sequence?.hooks === "Install" && !sequence.isFinished) return false;
  // Otherwise the chart is new to the Bundle, has so far been rendered for all spokes together, or the table was lost.
  return (isRecorded && release !== undefined) || hasOwnObjects(request, chart, connection);
}

async function renderAnew(
  { renders }: Ports,
  request: OwnRenderRequest,
  { chart, release, answers }: { chart: OwnChart; release: Release | undefined; answers: Answers },
  connection: Connection,
): Promise<{ output: ToolOutput; revision: number }> {
  const ofHelm = release ? undefined : await readHelmRelease(connection.cluster, chart.job.helm);
  const isUpgrade = await isInstalled(request, chart, release, connection);
  if (ofHelm && !isUpgrade) {
    const facts = { revision: ofHelm.version, isUpgrade: ofHelm.version > 1, adopted: ofHelm.manifest };
    const output = await renderWithLookups(renders, chart, facts, answers);
    if (output.matchesAdopted) return { output, revision: ofHelm.version };
  }
  const revision = (release?.revision ?? ofHelm?.version ?? (isUpgrade ? 1 : 0)) + 1;
  const facts = { revision, isUpgrade: isUpgrade || ofHelm !== undefined };
  return { output: await renderWithLookups(renders, chart, facts, answers), revision };
}

function freeSlot(renders: OwnRender[]): number {
  let slot = 0;
  while (renders.some((render) => render.slot === slot)) slot++;
  return slot;
}

async function nextRelease(
  ports: Ports,
  request: OwnRenderRequest,
  { chart, release }: { chart: OwnChart; release: Release | undefined },
  connection: Connection,
): Promise<{ release: Release; output: ToolOutput }> {
  const { store } = ports;
  const { order, delivery, hash } = request;
  const { inputsId, job } = chart;
  const checkedFor = { hash, backfillId: delivery.recheck?.backfillId };
  const answers = new Answers(connection.cluster);
  const all = release?.renders ?? [];
  const others = all.filter((render) => render.inputsId !== inputsId);
  const earlier = all.find((render) => render.inputsId === inputsId);
  const isCurrent = earlier !== undefined && earlier === all[0];
  const isRestored = !isCurrent && isRollback(order.bundle, order.revision);
  const stored =
    earlier && (isCurrent || isRestored) ? await readOwnRender(store, placeOf(request, chart), earlier) : undefined;

  if (release && earlier && stored) {
    const needsNoLookups = isRestored || isChecked(earlier, request);
    if (!needsNoLookups) await answers.read(stored.lookups ?? []);
    if (needsNoLookups || answers.digestFor(stored, job.helm.namespace) === earlier.answersDigest) {
      const revision = release.revision + (isRestored ? 1 : 0);
      return { release: { revision, renders: [{ ...earlier, checkedFor }, ...others] }, output: stored };
    }
  }
  const { output, revision } = await renderAnew(ports, request, { chart, release, answers }, connection);
  const kept = others.slice(0, KEPT_RENDERS - 1);
  // The current render keeps its slot until this one has taken its place.
  const slot = freeSlot([...all.slice(0, 1), ...kept]);
  await store.put(ownRenderKey(order.bundle, order.spoke.name, chart.release, slot), OWN_RENDER_FORMAT, {
    inputsId,
    output,
  });
  const render = { inputsId, slot, answersDigest: answers.digestFor(output, job.helm.namespace), checkedFor };
  return { release: { revision, renders: [render, ...kept] }, output };
}

/** Renders the charts whose inputs or lookups have changed. @throws ManifestError */
export async function makeOwnRenders(
  ports: Ports,
  request: OwnRenderRequest,
  connection: Connection,
): Promise<OwnOutputs> {
  const { clusterUID } = connection;
  const key = ownReleasesKey(request.order.bundle, request.order.spoke.name);
  const stored = await ports.store.get(key, OWN_RELEASES_FORMAT);
  // Another cluster under the same Spoke gets values of its own.
  const releases = stored?.clusterUID === clusterUID ? { ...stored.releases } : {};
  const outputs = new Map<string, ToolOutput>();
  for (const chart of request.charts) {
    const { release, output } = await nextRelease(
      ports,
      request,
      { chart, release: releases[chart.release] },
      connection,
    );
    releases[chart.release] = release;
    outputs.set(chart.job.id, output);
  }
  await ports.store.put(key, OWN_RELEASES_FORMAT, { clusterUID, releases });
  return { outputs, clusterUID };
}

/** Once a Bundle's objects have been deleted from a spoke, its next delivery there is an install. */
export async function forgetOwnRenders({ store }: Ports, { bundle, spoke }: WorkOrder): Promise<void> {
  const key = ownReleasesKey(bundle, spoke.name);
  const stored = await store.get(key, OWN_RELEASES_FORMAT);
  if (stored) await store.put(key, OWN_RELEASES_FORMAT, { ...stored, releases: {} });
}
