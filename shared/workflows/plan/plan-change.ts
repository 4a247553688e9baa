import { notifications } from "../../api/notifications.ts";
import { readPolicy, readSafetySettings } from "../../api/policy-edit.ts";
import { remoteName } from "../../api/sources.ts";
import { hashJson } from "../../json/hash.ts";
import { getField } from "../../json/json.ts";
import { hasFinalizer, isNamespaceOrCrdTerminating } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type BundleState, isGone, type Stall, type Withheld } from "../../model/bundle-state.ts";
import { asAccepted, type RemoteState } from "../../model/remotes.ts";
import type { BundleChange, HubVersion } from "../../rollout/planning/bundle-change.ts";
import { findComeback, judgeComeback } from "../../rollout/planning/comeback.ts";
import { type HubBundle, type HubInputs, inputVersions, objectVersion } from "../../sources/hub-inputs.ts";
import type { Sources } from "../../sources/read-sources.ts";
import { bundlePrefix, readBlobKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";
import { publishedStatus } from "../publish.ts";
import { planContent } from "./plan-content.ts";
import { planRotation, readRotation } from "./plan-rotation.ts";
import { commitsRead, describeSources, newCommits } from "./provenance.ts";

const MAX_SECRETS_NAMED = 10;

/** Works out how the hub's Bundle changes the stored state. If that takes a new revision, stores it in the bucket. */
export async function planChange(
  ports: Ports,
  stored: BundleState,
  { object, inputs, fingerprint }: HubBundle,
  sources: Sources | undefined,
  remotes: RemoteState[] | undefined,
): Promise<BundleChange> {
  if (!object || !inputs || !sources) return planDeletion(ports, stored, object);
  const { uid, generation = 0, labels = {} } = object.metadata;
  const safetySettings = readSafetySettings(object.spec);
  const named = notifications.optional().safeParse(getField(object.spec, "notifications"));
  const seen = { uid, generation, inputVersions: inputVersions(inputs) };
  const comeback = findComeback(stored, { ...seen, status: publishedStatus(object) });
  // This much is recorded whether or not the hub's content is accepted.
  const unaccepted: HubVersion = {
    ...{ ...seen, labels, remotes, comeback },
    firstRevision: stored.firstRevision,
    commits: commitsRead(object, remotes, stored),
    followed: stored.followed,
    receivers: named.success ? named.data : stored.receivers,
  };

  const rotation = await readRotation(ports, stored, inputs, sources);
  const approval = stored.withheld?.fingerprint === fingerprint ? stored.withheld.approval : undefined;
  const nextNumber = (): Promise<number> => nextRevisionNumber(ports, stored, object);
  let startsAnew = stored.lifecycle !== "Live" || uid !== stored.uid;
  if (comeback) {
    if ("stall" in sources) return { kind: "Stall", hub: unaccepted, stall: sources.stall, safetySettings };
    const verdict = judgeComeback(stored, {
      doubt: comeback.doubt,
      contentHash: sources.content.hash,
      policy: sources.policy,
      changedSources: rotation.changed,
      isApproved: approval !== undefined,
    });
    if (verdict.action === "Hold") {
      const withheld: Withheld = {
        reason: "Comeback",
        message: verdict.why,
        revision: await nextNumber(),
        fingerprint,
      };
      return { kind: "Hold", hub: unaccepted, withheld, safetySettings };
    }
    startsAnew = verdict.action === "StartAnew";
  }

  const { followed, rotatedMs } = await planRotation(ports, stored, { inputs, sources }, rotation);
  // Nothing that was recorded before a Bundle's first revision is ever pruned.
  const firstRevision = startsAnew ? stored.lastRevision + 1 : stored.firstRevision;
  const hub: HubVersion = { ...unaccepted, firstRevision, followed, comeback: undefined };
  const stalled = (stall: Stall): BundleChange =>
    comeback
      ? { kind: "Stall", hub: unaccepted, stall, safetySettings }
      : { kind: "Stall", hub, stall, policy: readPolicy(object.spec), safetySettings, rotatedMs };
  if ("stall" in sources) return stalled(sources.stall);

  const { content, policy } = sources;
  const plan = await planContent(ports, stored, {
    ...{ content, policy, followed: rotation.values, nextNumber, fingerprint, approval },
    needsFirstRevision: (stored.history[0]?.number ?? -1) < firstRevision,
    entry: {
      cause: describeCause(stored, hub, startsAnew),
      sourceRef: describeSources(object, remotes),
      commits: newCommits(stored, hub.commits),
      secretVersions: secretVersions(inputs),
    },
  });
  if ("stall" in plan) return stalled(plan.stall);
  if (startsAnew && plan.content.kind === "Withheld") {
    return {
      kind: "Hold",
      hub: { ...unaccepted, comeback: comeback ?? {} },
      withheld: plan.content.withheld,
      safetySettings,
    };
  }
  const warnings = [...new Set([...plan.warnings, ...sources.warnings])];
  return {
    kind: "Accept",
    hub: { ...hub, remotes: remotes?.map(asAccepted) },
    policy,
    warnings,
    content: plan.content,
    rotatedMs,
  };
}

/** Objects are deleted only for a Bundle that is seen being deleted on its own, never for one that is merely absent. */
async function planDeletion(
  { hub, now }: Ports,
  stored: BundleState,
  object: LiveObject | undefined,
): Promise<BundleChange> {
  const deletesObjects =
    object?.metadata.uid === stored.uid &&
    !isGone(stored) &&
    !stored.comeback &&
    hasFinalizer(object) &&
    getField(object.spec, "deletionPolicy") === "Delete" &&
    !(await isNamespaceOrCrdTerminating(hub, stored.namespace));
  if (!deletesObjects) return { kind: "Forget", uid: object?.metadata.uid, atMs: now() };
  const safetySettings = readSafetySettings(object.spec);
  return {
    kind: "Delete",
    generation: object.metadata.generation ?? 0,
    isPaused: safetySettings.paused === true,
    safetySettings,
  };
}

/** The versions of the Secrets whose values go into the revision, so that a rollback can name them. */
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
  // Content that is withheld keeps its number, since the status that this came from has been overwritten meanwhile.
  return Math.max(last + 1, isPlausible ? published + 1 : 0, stored.withheld?.revision ?? 0);
}

function describeCause(
  stored: BundleState,
  { generation, inputVersions: versions, remotes = [] }: HubVersion,
  startsAnew: boolean,
): string {
  if (stored.history.length === 0) return "The Bundle was first seen";
  if (startsAnew) return "The Bundle was created again or restored";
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
