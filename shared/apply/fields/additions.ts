import { FIELD_MANAGER, GROUP } from "../../api/names.ts";
import { hashJson } from "../../json/hash.ts";
import { isJsonObject, type JsonObject } from "../../json/json.ts";
import { expand, overlaps, type Path, valueAt } from "../../json/pointer.ts";
import type { LiveObject, ManagedFields, Metadata } from "../../kubernetes/resources.ts";
import { apiGroup, groupKind, type ObjectRef } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/object.ts";
import { withoutNulls } from "./body.ts";
import { isEmpty } from "./differences.ts";
import { locate, type Place } from "./field-sets.ts";
import { isLeaf, ourFields } from "./managed-fields.ts";
// Finds what others have added to an object: fields that another manager owns and our apply does not set. Most of those
// are the ordinary work of controllers. The rest are drift.

export interface Addition {
  place: Place;
  manager: string;
  /** When that manager last changed anything in the object. */
  editedMs: number;
}

/** kubectl and its plug-ins, other command lines, and the user agents by which dashboards and IDEs write. */
const PEOPLES_TOOLS =
  /^(kubectl.*|oc(\.exe)?|k9s.*|curl|Mozilla|PostmanRuntime|node-fetch|dashboard|headlamp.*|(free|open)?lens)$/i;

/** What kubectl records by itself, and the annotations that people are meant to put on a live object. */
const EXPECTED_ANNOTATIONS = new Set([
  "kubectl.kubernetes.io/last-applied-configuration",
  "kubectl.kubernetes.io/restartedAt",
  "kubernetes.io/change-cause",
  "helm.sh/resource-policy",
  "argocd.argoproj.io/sync-options",
  "kustomize.toolkit.fluxcd.io/prune",
]);

/** A manifest leaves out `replicas` so that it can be scaled, and removing the field would scale it to one. */
const EXPECTED_FIELDS = new Set(["status", "spec.replicas", "spec.restartAt"]);

const POD_SPEC = /^spec\.(?:template\.spec\.|jobTemplate\.spec\.template\.spec\.)?(.*)$/;
const POD_PRIVILEGE =
  /^(host(Network|PID|IPC|Users)|shareProcessNamespace|securityContext|serviceAccount(Name)?|automountServiceAccountToken|volumes\.\*)$/;
const CONTAINER_PRIVILEGE =
  /^(containers|initContainers)\.\*(\.(securityContext|volumeMounts\.\*|ports\.\*\.hostPort))?$/;
const RBAC_GRANT = /^(rules|subjects|aggregationRule|metadata\.labels\.rbac\.authorization\.k8s\.io\/aggregate-to-.*)$/;

/** Such as `spec.containers.*.image`. */
const dotted = (place: Place): string => place.map((key) => (key.startsWith("f:") ? key.slice(2) : "*")).join(".");

function isExpected(place: Place): boolean {
  const name = place.at(-1)?.slice(2) ?? "";
  if (place.at(-2) === "f:annotations") return EXPECTED_ANNOTATIONS.has(name) || name.startsWith(`${GROUP}/`);
  return EXPECTED_FIELDS.has(dotted(place));
}

/** Whether the field, or one that it is within, is drift whoever added it. */
function grantsPrivilege(ref: ObjectRef, manager: string, place: Place): boolean {
  if (apiGroup(ref.apiVersion) === "rbac.authorization.k8s.io") {
    return manager !== "clusterrole-aggregation-controller" && RBAC_GRANT.test(dotted(place));
  }
  // Operators fill in the spec of their own resources, so only a real pod template counts there.
  const isPodOrTemplate = groupKind(ref) === "Pod" || place[1] === "f:template" || place[1] === "f:jobTemplate";
  const inPod = isPodOrTemplate ? POD_SPEC.exec(dotted(place))?.[1] : undefined;
  if (inPod === undefined) return false;
  const outer = inPod.replace(/(securityContext)\..*/, "$1");
  return POD_PRIVILEGE.test(outer) || CONTAINER_PRIVILEGE.test(outer);
}

/** Maps that many managers share, and lists, are never taken as a whole. Their members are. */
function isShared(place: Place, fields: JsonObject): boolean {
  const isList = Object.keys(fields).some((key) => /^[kv]:/.test(key));
  return isList || ["f:metadata", "f:labels", "f:annotations"].includes(place.at(-1) ?? "") || place.length === 1;
}

function placesAddedBy(
  ref: ObjectRef,
  { manager, operation, fieldsV1 = {} }: ManagedFields,
  ours: JsonObject,
): Place[] {
  const isDrift = (place: Place): boolean => PEOPLES_TOOLS.test(manager) || grantsPrivilege(ref, manager, place);
  const search = (theirs: JsonObject, parent: Place): Place[] =>
    Object.entries(theirs).flatMap(([key, fields]) => {
      const place = [...parent, key];
      if (key === "." || !isJsonObject(fields) || isExpected(place)) return [];
      // An update marks a map that it has created with ".". An apply does not, and is taken to have created it.
      const isWhole = isLeaf(fields) || (!isShared(place, fields) && ("." in fields || operation === "Apply"));
      const isAdded = isWhole && valueAt(ours, place) === undefined && isDrift(place);
      return isAdded ? [place] : search(fields, place);
    });
  return search(fieldsV1, []);
}

/** From metadata alone. A field of ours that someone has edited is among them, since it has left `ours`. */
export function possibleAdditions(ref: ObjectRef, live: Metadata, ours = ourFields(live) ?? {}): Addition[] {
  const others = (live.managedFields ?? []).filter(
    ({ manager, subresource }) => manager !== FIELD_MANAGER && !subresource,
  );
  return others.flatMap((entry) =>
    placesAddedBy(ref, entry, ours).map((place) => ({
      place,
      manager: entry.manager,
      editedMs: Date.parse(entry.time ?? "") || 0,
    })),
  );
}

export const placeDigest = ({ place }: Addition): string => hashJson(place).slice(-12);

export function additionsDigest(additions: Addition[]): string | undefined {
  return additions.length > 0 ? hashJson(additions.map(placeDigest).sort()).slice(-16) : undefined;
}

export type FoundAddition = Addition & { path: Path };

/** The additions that are drift. `ours` is what our apply sets. Ignored fields and empty values are left out. */
export function findAdditions(live: LiveObject, wanted: RenderedObject, ours: JsonObject | undefined): FoundAddition[] {
  const ignored = wanted.ignoredPaths.flatMap((pointer) => expand(live, pointer));
  return possibleAdditions(wanted.ref, live.metadata, ours).flatMap((addition) => {
    const path = locate(live, addition.place);
    const isInManifest = locate(withoutNulls(wanted.manifest), addition.place) !== undefined;
    if (!path || isInManifest || isEmpty(valueAt(live, path))) return [];
    return ignored.some((other) => overlaps(path, other)) ? [] : [{ ...addition, path }];
  });
}
