import { setTimeout as sleep } from "node:timers/promises";
import type { Backend } from "../../shared/content/backend.ts";
import { previewFiles } from "../../shared/content/remote-files.ts";
import { hashJson } from "../../shared/json/hash.ts";
import { getField } from "../../shared/json/json.ts";
import { listOnHub, readFromHub } from "../../shared/kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../../shared/kubernetes/resources.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import { grantOf } from "../../shared/model/spoke.ts";
import { type BundleReport, bundleReport } from "../../shared/report/bundle-report.ts";
import { statusHeadline } from "../../shared/report/headline.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { isSelected } from "../../shared/rollout/releases/waves.ts";
import type { Snapshot } from "../../shared/rollout/snapshot.ts";
import { readFollowedValues } from "../../shared/sources/followed-values.ts";
import { inputVersions, readHubInputs } from "../../shared/sources/hub-inputs.ts";
import { readSources } from "../../shared/sources/read-sources.ts";
import type { HubSession } from "../hub/requests.ts";
import { wrapped } from "../output/layout.ts";
import { ProgressLine } from "../output/progress.ts";
import { tell, warn } from "../output/terminal.ts";
import { isChunkName } from "../proposal/pack.ts";

export interface WaitRequest {
  backend: Backend;
  hub: HubSession;
  name: string;
  deadlineMs: number;
  /** Warnings that the command has printed already. */
  shownWarnings?: string[];
  /** Returns a reason to stop waiting, given the Bundle as it is on the hub now. */
  whyGiveUp?(bundle: LiveObject, stored: BundleState): string | undefined;
}

type Ending = { isReady: boolean; message: string; warnings?: string[] };

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 2000;

/**
 * Whether the planner has seen the Bundle's ConfigMaps and Secrets as they are now, which its generation does not show.
 * An edit to their metadata changes their version and is never planned, so if the versions differ the content is compared.
 */
async function hasSeenInputs(
  { backend, hub, name }: WaitRequest,
  bundle: LiveObject,
  stored: BundleState,
): Promise<boolean> {
  const isMutable = (label: string): boolean => !isChunkName(label.slice(label.indexOf("/") + 1), name);
  if (!Object.keys(stored.inputVersions).some(isMutable)) return true;
  const inputs = await readHubInputs(hub.api, stored, bundle.spec);
  if (hashJson(inputVersions(inputs)) === hashJson(stored.inputVersions)) return true;
  const followed = await backend.store.followedValues(stored.followed?.key);
  if (hashJson(readFollowedValues(inputs, followed)) !== hashJson(followed ?? {})) return false;
  if (stored.pin) return true;
  const fetched = await previewFiles(backend, stored, inputs, { isPolling: false });
  const sources = await readSources(inputs, { lastGood: followed, fetched, tools: backend.tools });
  if ("stall" in sources) return sources.stall.message === stored.stall?.message;
  return !stored.stall && sources.content.hash === stored.hubContentHash;
}

/** Whether the planner has seen the Spokes as they are now. Otherwise Ready could leave out one that was just added. */
async function hasSeenSpokes({ hub }: WaitRequest, { bundle: stored, spokes }: Snapshot): Promise<boolean> {
  const onHub = (await listOnHub(hub.api, "Spoke", hub.namespace)).map(({ metadata: { name, labels = {} }, spec }) => ({
    name,
    labels,
    values: getField(spec, "values") ?? {},
    isPaused: getField(spec, "paused") === true,
  }));
  // The table lacks the values of an invalid Spoke, which the report shows as unreachable anyway.
  const refused = new Set(spokes.filter(({ access }) => "error" in access).map(({ name }) => name));
  const hashSelected = (all: typeof onHub): string => {
    const selected = all.filter(({ name, labels }) => isSelected(stored, labels) && !refused.has(name));
    return hashJson(
      Object.fromEntries(selected.map(({ name, labels, values, isPaused }) => [name, [labels, values, isPaused]])),
    );
  };
  return hashSelected(onHub) === hashSelected(spokes.filter((spoke) => !grantOf(spoke)));
}

/** A user who may not read sources or Spokes has only the Bundle's generation to go by. */
function unlessForbidden(error: unknown): boolean {
  if (hasStatus(error, 403)) return true;
  throw error;
}

function progressText({ name, revision, waves, message, failures = [] }: BundleReport): string {
  const [problem] = failures.filter((failure) => failure.reason !== "Drifted" && !message.includes(failure.message));
  const byWave = waves.map((wave) => `${wave.name} ${wave.ready}/${wave.total}`).join(", ");
  return `${name}: ${byWave ? `revision ${revision} [${byWave}] ` : ""}${message}${problem ? `; ${problem.spoke}: ${problem.message}` : ""}`;
}

/** A result is final once the rollout has stored it too. A failure is final only if no retry is in progress. */
function isFinal(report: BundleReport, stored: BundleState): boolean {
  if (report.state === "Reconciling" || statusHeadline(stored.status).state !== report.state) return false;
  return report.state === "Ready" || stored.stall !== undefined || !report.isBusy;
}

/** Returns how the wait ends, or a line of progress if it goes on. */
async function poll(request: WaitRequest): Promise<Ending | string> {
  const { backend, hub, name } = request;
  const { store } = backend;
  const hubName = { namespace: hub.namespace, name };
  const [bundle, stored] = await Promise.all([readFromHub(hub.api, "Bundle", hubName), store.bundle(hubName).read()]);
  if (!bundle) return { isReady: false, message: `${name} was deleted` };
  const unplanned = `${name}: the hub's last edit has not been planned yet`;
  if (!stored || stored.uid !== bundle.metadata.uid || stored.generation !== bundle.metadata.generation)
    return unplanned;
  const whyGiveUp = request.whyGiveUp?.(bundle, stored);
  if (whyGiveUp) return { isReady: false, message: wrapped("", `${name} will not get this push: ${whyGiveUp}`, 2) };
  const view = await readBundleView(backend, stored, Date.now);
  const soFar = bundleReport(view, []);
  const report = isFinal(soFar, stored) ? bundleReport(view, await store.bundles(hub.namespace)) : soFar;
  if (!isFinal(report, stored)) return progressText(report);
  const checks = [hasSeenInputs(request, bundle, stored), hasSeenSpokes(request, view.snapshot)];
  if ((await Promise.all(checks.map((check) => check.catch(unlessForbidden)))).includes(false)) return unplanned;
  const isReady = report.state === "Ready";
  const failures = isReady ? [] : (report.failures ?? []).filter(({ message }) => !report.message.includes(message));
  const lines = failures.map(({ spoke, message }) => `\n${wrapped(`  ${spoke}: `, message, 4)}`);
  const verdict = isReady ? "is ready" : `is not ready (${report.reason})`;
  const message = wrapped("", `${name} ${verdict}: ${report.message}`, 2) + lines.join("");
  return { isReady, message, warnings: report.warnings };
}

/** Shows progress on stderr until the Bundle is ready, can go no further by itself, or the time is up. */
export async function follow(request: WaitRequest): Promise<boolean> {
  const line = new ProgressLine();
  for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(pauseMs * 1.15, SLOWEST_POLL_MS)) {
    const seen = await poll(request).catch((error: unknown) => {
      line.clear();
      throw error;
    });
    if (typeof seen === "string" && Date.now() < request.deadlineMs) {
      line.show(seen);
      await sleep(Math.min(pauseMs, request.deadlineMs - Date.now()));
      continue;
    }
    line.clear();
    if (typeof seen !== "string") {
      tell(seen.message);
      for (const warning of seen.warnings ?? []) if (!request.shownWarnings?.includes(warning)) warn(warning);
      return seen.isReady;
    }
    tell(
      wrapped(
        "",
        `Timed out. ${seen.replace(/\.$/, "")}. See \`hashgate why ${request.name}\` and \`hashgate doctor\`.`,
        2,
      ),
    );
    return false;
  }
}

/** One after another, against one deadline. */
export async function followAll(names: string[], request: Omit<WaitRequest, "name">): Promise<boolean> {
  let areReady = true;
  for (const name of names) areReady = (await follow({ ...request, name })) && areReady;
  return areReady;
}
