import {
  HOOK_ANNOTATION,
  PHASE_ANNOTATION,
  PRUNE_ANNOTATION,
  SOURCE_PHASE_ANNOTATION,
  WITH_HOOKS_ANNOTATION,
} from "../api/names.ts";
import { getField, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { ManifestError } from "./error.ts";

// Reads an object's phase and hook annotations: hashgate's own, Helm's and Argo CD's.

const ARGO = "argocd.argoproj.io";

/** Whether the annotations of Helm, Argo CD and Flux count. */
export type ForeignAnnotations = "Honor" | "Ignore";

/** Before all ordinary objects, among them, or after them. */
export const MOMENTS = ["before", "during", "after"] as const;
export type Moment = (typeof MOMENTS)[number];

export interface HookRole {
  kind: "Hook";
  phase: number;
  triggers: { moment: Moment; on: "Install" | "Upgrade" | "Delete" }[];
  deleteOn: ("Succeeded" | "Failed")[];
  /** Helm runs the hooks of one weight one after another, by name, and its post-hooks wait for no object's health. */
  isOfHelm: boolean;
}

/** A `LeftOut` object is a hook for a moment that a delivery does not have, such as a deletion. */
export type Role =
  { kind: "Object"; moment: Moment; phase: number } | HookRole | { kind: "LeftOut"; annotation: string };

type Triggers = HookRole["triggers"];

const always = (moment: Moment): Triggers => [
  { moment, on: "Install" },
  { moment, on: "Upgrade" },
];

const OWN_HOOKS = new Map(Object.entries({ before: always("before"), after: always("after") }));
const ARGO_HOOKS = new Map(
  Object.entries({ PreSync: always("before"), Sync: always("during"), PostSync: always("after") }),
);
const HELM_HOOKS = new Map<string, Triggers>([
  ["pre-install", [{ moment: "before", on: "Install" }]],
  ["pre-upgrade", [{ moment: "before", on: "Upgrade" }]],
  ["post-install", [{ moment: "after", on: "Install" }]],
  ["post-upgrade", [{ moment: "after", on: "Upgrade" }]],
]);

const DELETE_HOOKS = new Map<string, Moment>([
  ["pre-delete", "before"],
  ["post-delete", "after"],
  ["PreDelete", "before"],
  ["PostDelete", "after"],
]);

function words(annotations: Json | undefined, key: string): string[] {
  const text = getField(annotations, key);
  return typeof text === "string" ? text.split(",").flatMap((word) => word.trim() || []) : [];
}

/** Helm's annotation values are case-insensitive. */
function helmWords(annotations: Json | undefined, name: string): string[] {
  return words(annotations, `helm.sh/${name}`).map((word) => word.toLowerCase());
}

function readPhase(annotations: Json | undefined, keys: string[], origin: string): number {
  const key = keys.find((each) => getField(annotations, each) !== undefined);
  const text = key ? String(getField(annotations, key)).trim() : "0";
  if (/^[-+]?\d{1,9}$/.test(text)) return Number(text);
  // Helm and Argo CD treat an unreadable number as 0.
  if (key !== PHASE_ANNOTATION) return 0;
  throw new ManifestError(`${origin}: ${key} is not a whole number. Write it like "-1".`);
}

function readDeletePolicy(annotations: Json | undefined): HookRole["deleteOn"] {
  const policies = [
    ...words(annotations, `${ARGO}/hook-delete-policy`),
    ...helmWords(annotations, "hook-delete-policy"),
  ];
  return (["Succeeded", "Failed"] as const).filter(
    (outcome) => policies.includes(`Hook${outcome}`) || policies.includes(`hook-${outcome.toLowerCase()}`),
  );
}

/** hashgate's own annotations win over Argo CD's, and those over Helm's. @throws ManifestError */
export function readRole(manifest: JsonObject, foreign: ForeignAnnotations, origin: string): Role {
  const annotations = valueAt(manifest, ["metadata", "annotations"]);
  const theirs = foreign === "Honor" ? annotations : undefined;
  const own = words(annotations, HOOK_ANNOTATION);
  if (own.some((word) => !OWN_HOOKS.has(word))) {
    throw new ManifestError(`${origin}: ${HOOK_ANNOTATION} must be before or after.`);
  }
  const argo = words(theirs, `${ARGO}/hook`);
  // As a plain object, Helm's delete hook would run at once.
  const helmEvents = helmWords(annotations, "hook");
  if (!theirs && own.length === 0 && helmEvents.length > 0 && helmEvents.every((word) => DELETE_HOOKS.has(word)))
    return { kind: "LeftOut", annotation: "helm.sh/hook" };
  // Helm 2's crd-install is not a hook in later versions.
  const helm = helmWords(theirs, "hook").filter((word) => word !== "crd-install");
  const [names, known] = own.length > 0 ? [own, OWN_HOOKS] : argo.length > 0 ? [argo, ARGO_HOOKS] : [helm, HELM_HOOKS];
  const foreignKeys = theirs ? [`${ARGO}/sync-wave`, ...(names.length > 0 ? ["helm.sh/hook-weight"] : [])] : [];
  const phase = readPhase(annotations, [PHASE_ANNOTATION, ...foreignKeys], origin);
  if (names.length === 0 && getField(theirs, WITH_HOOKS_ANNOTATION) !== undefined)
    return { kind: "Object", moment: "before", phase: readPhase(annotations, [WITH_HOOKS_ANNOTATION], origin) };
  if (names.length === 0) return { kind: "Object", moment: "during", phase };
  const triggers = names.includes("Skip") ? [] : names.flatMap((name) => known.get(name) ?? []);
  if (triggers.length === 0)
    return { kind: "LeftOut", annotation: known === ARGO_HOOKS ? `${ARGO}/hook` : "helm.sh/hook" };
  return { kind: "Hook", phase, triggers, deleteOn: readDeletePolicy(theirs), isOfHelm: known === HELM_HOOKS };
}

/** What the object is when the Bundle's objects are deleted. Undefined if it has no part in that. */
export function readDeleteRole(
  manifest: JsonObject,
  foreign: ForeignAnnotations,
  origin: string,
): HookRole | undefined {
  const annotations = foreign === "Honor" ? valueAt(manifest, ["metadata", "annotations"]) : undefined;
  const argo = words(annotations, `${ARGO}/hook`);
  const names = argo.length > 0 ? argo : helmWords(annotations, "hook");
  const moments = names.includes("Skip") ? [] : names.flatMap((name) => DELETE_HOOKS.get(name) ?? []);
  if (moments.length === 0) return undefined;
  return {
    kind: "Hook",
    phase: readPhase(annotations, [PHASE_ANNOTATION, `${ARGO}/sync-wave`, "helm.sh/hook-weight"], origin),
    triggers: moments.map((moment) => ({ moment, on: "Delete" })),
    deleteOn: readDeletePolicy(annotations),
    isOfHelm: argo.length === 0,
  };
}

/** Argo CD deletes and creates an object that has both options, where an update is refused. */
export function isReplacedByArgo(annotations: Json | undefined, foreign: ForeignAnnotations): boolean {
  const options = foreign === "Honor" ? words(annotations, `${ARGO}/sync-options`) : [];
  return options.includes("Force=true") && options.includes("Replace=true");
}

/** What an object says about being pruned: "true", "false", or nothing. hashgate's own annotation wins. */
export function readPruneChoice(annotations: Json | undefined, foreign: ForeignAnnotations): Json | undefined {
  const isKept =
    foreign === "Honor" &&
    (helmWords(annotations, "resource-policy").includes("keep") ||
      words(annotations, `${ARGO}/sync-options`).some((option) => /^(Prune|Delete)=(false|confirm)$/.test(option)) ||
      words(annotations, "kustomize.toolkit.fluxcd.io/prune").some((word) => word.toLowerCase() === "disabled"));
  return getField(annotations, PRUNE_ANNOTATION) ?? (isKept ? "false" : undefined);
}

/** The `phase` of the source that an object is from. Undefined for 0. */
export function readSourcePhase(manifest: JsonObject): number | undefined {
  return Math.trunc(Number(valueAt(manifest, ["metadata", "annotations", SOURCE_PHASE_ANNOTATION]))) || undefined;
}
