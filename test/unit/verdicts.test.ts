import { describe, expect, it } from "vitest";
import { verdictFor } from "../../shared/apply/attempt/verdict.ts";
import { pruneVerdictFor } from "../../shared/apply/prune/prune-verdict.ts";
import { ownerLabel, qualifiedName } from "../../shared/model/marks.ts";

const bundle = { namespace: "hashgate", name: "shop" };
const other = { namespace: "hashgate", name: "other" };
const IGNORE = { "hashgate.dev/ignore": "true" };

const ownedBy = (owner, annotations = {}, fields = {}) => ({
  name: "app",
  uid: "uid",
  resourceVersion: "5",
  labels: { "hashgate.dev/owner": ownerLabel(owner) },
  annotations: { "hashgate.dev/bundle": qualifiedName(owner), ...annotations },
  ...fields,
});
const ours = (hash?: string, annotations = {}, fields = {}) =>
  ownedBy(bundle, { "hashgate.dev/hash": hash, ...annotations }, fields);
const unowned = { name: "app", uid: "uid", resourceVersion: "5" };
const terminating = ours("v1:old", {}, { deletionTimestamp: "now" });

describe("gate 4", () => {
  const wanted = (apiVersion, kind, manifest = {}) => ({
    ref: { apiVersion, kind, name: "app" },
    hash: "v1:new",
    manifest,
  });
  const plain = wanted("v1", "ConfigMap");
  const once = wanted("v1", "ConfigMap", { metadata: { annotations: IGNORE } });
  const job = wanted("batch/v1", "Job", { spec: { ttlSecondsAfterFinished: 0 } });
  const applied = (fields = {}) => ({ state: "Applied", ...fields });
  const ignoredByUs = ours("v1:old", IGNORE, {
    managedFields: [
      { manager: "hashgate", fieldsV1: { "f:metadata": { "f:annotations": { "f:hashgate.dev/ignore": {} } } } },
    ],
  });

  it.each([
    ["creates what is missing", plain, undefined, undefined, {}, "apply Missing"],
    ["skips the same hash", plain, ours("v1:new"), applied(), {}, "skip SameHash"],
    ["applies another hash", plain, ours("v1:old"), applied(), {}, "apply HashChanged"],
    ["applies the same hash when forced", plain, ours("v1:new"), applied(), { isForced: true }, "apply Forced"],
    ["takes a secret's hash from the inventory", plain, ours(), applied({ hash: "v1:new" }), {}, "skip SameHash"],
    [
      "distrusts that hash while a write is pending",
      plain,
      ours(),
      applied({ hash: "v1:new", isPending: true }),
      {},
      "compare HashUnknown",
    ],
    ["corrects drift", plain, ours("v1:new"), applied({ isCorrectionDue: true }), {}, "apply Drifted"],
    [
      "compares after a correction that may have landed",
      plain,
      ours("v1:new"),
      applied({ isCorrectionDue: true, isPending: true }),
      {},
      "compare HashUnknown",
    ],
    [
      "leaves an ignored object alone, even when forced",
      plain,
      ours("v1:old", IGNORE),
      applied(),
      { isForced: true },
      "skip Ignored",
    ],
    [
      "removes an ignore annotation that an earlier manifest set",
      plain,
      ignoredByUs,
      applied(),
      {},
      "apply HashChanged",
    ],
    [
      "catches up once an object is no longer ignored",
      plain,
      ours("v1:new"),
      { state: "Ignored" },
      {},
      "apply NoLongerIgnored",
    ],
    ["waits for a terminating object", plain, terminating, applied(), {}, "wait Terminating"],
    ["adopts what no Bundle owns", plain, unowned, undefined, {}, "adopt Unowned"],
    ["takes back its own object that lost its marks", plain, unowned, applied(), {}, "adopt MarksLost"],
    ["claims another Bundle's object", plain, ownedBy(other), undefined, { isForced: true }, "claim OwnedByOther"],
    ["creates a create-once object", once, undefined, undefined, {}, "apply Missing"],
    ["does not create it twice", once, undefined, { state: "Ignored", mayBeAbsent: true }, {}, "skip CreatedOnce"],
    [
      "does not rerun a Job that removed itself",
      job,
      undefined,
      applied({ hash: "v1:new" }),
      { isForced: true },
      "skip AlreadyRun",
    ],
    ["reruns it when it has changed", job, undefined, applied({ hash: "v1:old" }), {}, "apply Missing"],
    [
      "does not rerun it for a new hash scheme",
      job,
      undefined,
      applied({ hash: "v0:old" }),
      { isRedelivery: true },
      "skip AlreadyRun",
    ],
    ["does not rerun it after a lost table", job, undefined, undefined, { isRecovery: true }, "skip AlreadyRun"],
  ])("%s", (_title, object, live, entry, facts, expected) => {
    const { action, reason } = verdictFor(object, live, entry, { bundle, ...facts });
    expect(`${action} ${reason}`).toBe(expected);
  });
});

describe("pruning", () => {
  const prune = (value: string) => ours("v1:old", { "hashgate.dev/prune": value });

  it.each([
    ["deletes its own object", "ConfigMap", ours(), {}, "delete"],
    ["forgets what is gone", "ConfigMap", undefined, {}, "forget"],
    ["forgets what has lost its marks", "ConfigMap", unowned, {}, "forget"],
    ["forgets what another Bundle has taken", "ConfigMap", ownedBy(other), {}, "forget"],
    ["leaves an ignored object", "ConfigMap", ours("v1:old", IGNORE), {}, "ignore"],
    ["hands over what another Bundle wants", "ConfigMap", ours(), { isWantedByOther: true }, "handOver"],
    ["keeps what is marked to be kept", "ConfigMap", prune("false"), {}, "keep MarkedToKeep"],
    ["keeps it for a misspelt mark", "ConfigMap", prune("no"), {}, "keep MarkedToKeep"],
    [
      "keeps it for a mark that never reached the spoke",
      "ConfigMap",
      ours(),
      { wasMarkedToKeep: true },
      "keep MarkedToKeep",
    ],
    ["keeps a Namespace", "Namespace", ours(), {}, "keep NeedsOptIn"],
    ["keeps a claim", "PersistentVolumeClaim", ours(), {}, "keep NeedsOptIn"],
    ["deletes a Namespace that has opted in", "Namespace", prune("true"), {}, "delete"],
    ["keeps it while it is in use", "Namespace", prune("true"), { isInUse: true }, "keep InUse"],
    ["keeps everything when prune is off", "ConfigMap", prune("true"), { isPruning: false }, "keep PruneDisabled"],
  ])("%s", (_title, kind, live, facts, expected) => {
    const verdict = pruneVerdictFor({ apiVersion: "v1", kind, name: "app" }, live, {
      bundle,
      isPruning: true,
      ...facts,
    });
    expect(Object.values(verdict).join(" ")).toBe(expected);
  });
});
