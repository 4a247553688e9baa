import type { Target } from "../api/bundle-content.ts";

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** "" is the core group. */
export function apiGroup(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `Deployment.apps`, or `Service` in the core group. */
export function groupKind({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): string {
  const group = apiGroup(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** `Deployment.apps/shop/web` or `Namespace/shop`. The version is left out: one object is served under many. */
export function objectId(ref: ObjectRef): string {
  return ref.namespace ? `${groupKind(ref)}/${ref.namespace}/${ref.name}` : `${groupKind(ref)}/${ref.name}`;
}

export function isTarget({ group, kind, namespace, name }: Target, ref: ObjectRef): boolean {
  return (
    (kind === undefined || kind === ref.kind) &&
    (name === undefined || name === ref.name) &&
    (namespace === undefined || namespace === (ref.namespace ?? "")) &&
    (group === undefined || group === apiGroup(ref.apiVersion))
  );
}

/** A guess from the API group's name. Stable CRDs under k8s.io are mistaken for built-in kinds. */
export function mayBeCustom(apiVersion: string): boolean {
  const group = apiGroup(apiVersion);
  return group.includes(".") && (!group.endsWith(".k8s.io") || /(alpha|beta)\d+$/.test(apiVersion));
}
