import { errorMessage } from "../api/error-message.ts";
import { BUNDLE_SET_LABEL, type HubName } from "../api/names.ts";
import { type BundleSetStatus, bundleSetStatus } from "../api/sets.ts";
import { hashJson } from "../json/hash.ts";
import { readFromHub, writeStatus } from "../kubernetes/hub.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { BundleSetState } from "../model/sets.ts";
import { conditionsFor } from "../report/conditions.ts";
import { statusHeadline } from "../report/headline.ts";
import { bundleSetReport, isWorse, memberHeadline } from "../report/sets.ts";
import type { Ports } from "./ports.ts";

const MAX_PATCHES = 4;
const SHOWN = 5;

async function buildStatus(
  { store, now }: Ports,
  set: BundleSetState,
  published: BundleSetStatus,
): Promise<BundleSetStatus> {
  const report = bundleSetReport(set, await store.bundles(set.namespace));
  const { generation } = set;
  return {
    observedGeneration: generation,
    bundles: report.members.length,
    lastAppliedCommit: set.changedCommit,
    waitingFor: report.waitingFor,
    problems: report.problems.length > 0 ? report.problems.slice(0, SHOWN) : undefined,
    warnings: report.warnings.length > 0 ? report.warnings : undefined,
    conditions: conditionsFor(report, { earlier: published.conditions, generation, nowMs: now() }),
  };
}

/** After each patch it looks again, since a Bundle may have changed meanwhile and gone by the status before. */
export async function publishBundleSetStatus(ports: Ports, name: HubName): Promise<void> {
  for (let patches = 0; patches < MAX_PATCHES; patches++) {
    const object = await readFromHub(ports.hub, "BundleSet", name);
    const set = await ports.store.sets.bundleSet(name).read();
    if (!object || set?.uid !== object.metadata.uid) return;
    const status = await buildStatus(ports, set, bundleSetStatus.safeParse(object.status).data ?? {});
    if (hashJson(status) === hashJson(object.status ?? {})) return;
    await writeStatus(ports.hub, "BundleSet", set, status);
  }
}

/** Whether the set's status may no longer be true, now that this Bundle has a new one. */
function isOutdatedBy({ name, status }: BundleState, published: BundleSetStatus): boolean {
  const [shown, own] = [statusHeadline(published), memberHeadline(name, statusHeadline(status))];
  if (published.waitingFor === name) return own.message !== shown.message;
  const isAboutSetItself = published.waitingFor === undefined && (shown.state === "Stalled" || shown.state === "Held");
  return !isAboutSetItself && isWorse(own.state, shown.state);
}

/** Most changes to a Bundle's status leave its set's as it is, and cost one read. What fails here is left to the sweep. */
export async function publishSetOf(ports: Ports, bundle: BundleState): Promise<void> {
  const name = bundle.labels[BUNDLE_SET_LABEL];
  if (!name) return;
  const set = { namespace: bundle.namespace, name };
  try {
    const object = await readFromHub(ports.hub, "BundleSet", set);
    if (object && isOutdatedBy(bundle, bundleSetStatus.safeParse(object.status).data ?? {}))
      await publishBundleSetStatus(ports, set);
  } catch (error) {
    ports.log("warn", "a status could not be written to the hub", {
      kind: "BundleSet",
      name,
      error: errorMessage(error),
    });
  }
}
