import { SOURCE_REF_ANNOTATION } from "../../api/names.ts";
import { notifications } from "../../api/notifications.ts";
import { remoteName } from "../../api/sources.ts";
import { hashJson } from "../../json/hash.ts";
import { getField } from "../../json/json.ts";
import { hasFinalizer, isNamespaceOrCrdTerminating } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type BundleState, isGone, type Stall } from "../../model/bundle-state.ts";
import { asAccepted, type RemoteState } from "../../model/remotes.ts";
import type { BundleChange, HubVersion } from "../../rollout/bundle-change.ts";
import type { HubInputs } from "../../sources/hub-inputs.ts";
import { type HubBundle, inputVersions, objectVersion } from "../../sources/hub-inputs.ts";
import type { Sources } from "../../sources/read-sources.ts";
import { bundlePrefix, readBlobKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";
import { planContent } from "./plan-content.ts";
import { planRotation } from "./plan-rotation.ts";

const MAX_SECRETS_NAMED = 10;

/** Works out how the hub's Bundle changes the stored state. If that takes a new revision, stores it in the bucket. */
export async function planChange(
  ports: Ports,
  stored: BundleState,
  { object, inputs }: HubBundle,
  sources: Sources | undefined,
  remotes: RemoteState[] | undefined,
): Promise<BundleChange> {
  if (!object || !inputs || !sources) return planDeletion(ports, stored, object);
  const { uid, generation = 0 } = object.metadata;
  // A new UID or a lower generation means a new or restored Bundle, so nothing recorded before now is pruned.
  const isNewBundle = stored.lifecycle !== "Live" || uid !== stored.uid || generation < stored.generation;
  const firstRevision = isNewBundle ? stored.lastRevision + 1 : stored.firstRevision;
  const { followed, values } = await planRotation(ports, stored, inputs, sources);
  const { labels } = object.metadata;
  const named = notifications.optional().safeParse(getField(object.spec, "notifications"));
  const hub = {
    ...{ uid, generation, firstRevision, labels, followed, remotes },
    inputVersions: inputVersions(inputs),
    receivers: named.success ? named.data : stored.receivers,
  };
  const stalled = (stall: Stall): BundleChange => ({ kind: "Stall", hub, stall, isPaused: isPausedOnHub(object) });
  if ("stall" in sources) return stalled(sources.stall);
  const { content, policy } = sources;
  const plan = await planContent(ports, stored, {
    ...{ content, policy, followed: values },
    needsFirstRevision: (stored.history[0]?.number ?? -1) < firstRevision,
    nextNumber: () => nextRevisionNumber(ports, stored, object),
    entry: {
      cause: describeCause(stored, hub),
      sourceRef: describeSources(object, remotes),
      secretVersions: secretVersions(inputs),
    },
  });
  if ("stall" in plan) return stalled(plan.stall);
  return {
    kind: "Accept",
    hub: { ...hub, remotes: remotes?.map(asAccepted) },
    policy,
    warnings: [...new Set([...plan.warnings, ...sources.warnings])],
    content: plan.content,
  };
}

/** What `--source-ref` said, and the commit, digest or version of each source that is fetched. */
function describeSources({ metadata }: LiveObject, remotes: RemoteState[] = []): string | undefined {
  const labels = remotes.flatMap(({ answer }) => ("label" in answer ? answer.label : []));
  return (
    [...new Set([metadata.annotations?.[SOURCE_REF_ANNOTATION] ?? [], labels].flat())].join(", ").slice(0, 200) ||
    undefined
  );
}

const isPausedOnHub = (object: LiveObject): boolean => getField(object.spec, "paused") === true;

/** Objects are deleted only for a Bundle that is seen being deleted on its own, never for one that is merely absent. */
async function planDeletion(
  { hub }: Ports,
  stored: BundleState,
  object: LiveObject | undefined,
): Promise<BundleChange> {
  const deletesObjects =
    object?.metadata.uid === stored.uid &&
    !isGone(stored) &&
    hasFinalizer(object) &&
    getField(object.spec, "deletionPolicy") === "Delete" &&
    !(await isNamespaceOrCrdTerminating(hub, stored.namespace));
  if (!deletesObjects) return { kind: "Forget", uid: object?.metadata.uid };
  return { kind: "Delete", generation: object.metadata.generation ?? 0, isPaused: isPausedOnHub(object) };
}

/** Of the Secrets whose values go into the revision, so that a rollback can name them. */
function secretVersions(inputs: HubInputs): Record<string, string> | undefined {
  if ("stall" in inputs) return undefined;
  const entries = inputs.spec.valuesFrom
    .slice(0, MAX_SECRETS_NAMED)
    .flatMap(({ secret, follow }) =>
      secret && !follow ? [[secret.name, objectVersion(inputs.objects.get(`Secret/${secret.name}`))]] : [],
    );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/**
 * If the table was lost or restored, the bucket's keys still have the last number. Anyone can edit the hub's status,
 * so its number counts only if the table and the bucket have none.
 */
async function nextRevisionNumber({ store }: Ports, stored: BundleState, object: LiveObject): Promise<number> {
  const published = Number(getField(object.status, "revision") ?? 0);
  const isTableBehind = stored.lastRevision === 0 || published > stored.lastRevision;
  const keys = isTableBehind ? await store.bucket.list(bundlePrefix(stored)) : [];
  const numbered = keys.map(readBlobKey).filter(({ kind }) => kind === "revisions" || kind === "inventories");
  const last = numbered.reduce((most, { revision }) => Math.max(most, revision), stored.lastRevision);
  // A rollback has no key of its own, so a few numbers may be missing from the bucket.
  const isPlausible = last === 0 ? published < 2 ** 30 : stored.lastRevision === 0 && published <= last + 100;
  return Math.max(last, isPlausible ? published : 0) + 1;
}

function describeCause(stored: BundleState, { generation, inputVersions: versions, remotes = [] }: HubVersion): string {
  if (stored.history.length === 0) return "The Bundle was first seen";
  const inputs = Object.keys(versions);
  const edited = inputs.filter(
    (input) => input in stored.inputVersions && stored.inputVersions[input] !== versions[input],
  );
  const moved = remotes.filter(({ refId, answer }) =>
    stored.remotes?.some((known) => known.refId === refId && hashJson(known.answer) !== hashJson(answer)),
  );
  edited.push(...new Set(moved.map(({ source }) => remoteName(source))));
  const own = inputs.some((input) => !(input in stored.inputVersions)) ? "the Bundle's sources" : "the Bundle's spec";
  const causes = [...(generation === stored.generation ? [] : [own]), ...edited.slice(0, 3)];
  return causes.length > 0 ? `A change to ${causes.join(", ")}` : "An earlier edit took effect";
}
