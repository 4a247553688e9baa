import { type Labels, labelSelector, selects } from "../../api/selector.ts";
import { field, listAt } from "../../health/status.ts";
import type { Json, JsonObject } from "../../json/json.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import { apiGroup, type ObjectRef } from "../../manifest/identity.ts";

const RBAC = "rbac.authorization.k8s.io";

export const isRbac = ({ apiVersion }: ObjectRef): boolean => apiGroup(apiVersion) === RBAC;
export const isBinding = (ref: ObjectRef): boolean => isRbac(ref) && ref.kind.endsWith("Binding");

function boundAccounts(binding: JsonObject): { namespace: string; name: string }[] {
  return listAt(binding, "subjects").flatMap(({ kind, name, namespace = field(binding, "metadata.namespace") }) => {
    if (kind === "ServiceAccount") return [{ namespace: String(namespace), name: String(name) }];
    const [, ofUser, account] = /^system:serviceaccount:(.+):(.+)$/.exec(String(name)) ?? [];
    return ofUser && account ? [{ namespace: ofUser, name: account }] : [];
  });
}

export const boundAccountIds = (binding: JsonObject): string[] =>
  boundAccounts(binding).map(({ namespace, name }) => `ServiceAccount/${namespace}/${name}`);

function boundRole(binding: JsonObject): Address {
  const [kind, name] = [String(field(binding, "roleRef.kind")), String(field(binding, "roleRef.name"))];
  const namespace = kind === "Role" ? String(field(binding, "metadata.namespace")) : undefined;
  return { apiVersion: `${RBAC}/v1`, kind, resource: `${kind.toLowerCase()}s`, namespace, name };
}

/** Whether a binding binds the role, or a ClusterRole aggregates it. `roleObject` is undefined if it cannot be read. */
export function isRoleOf(
  ref: ObjectRef,
  object: JsonObject,
  role: ObjectRef,
  roleObject: JsonObject | undefined,
): boolean {
  if (isBinding(ref)) {
    const { kind, namespace, name } = boundRole(object);
    return kind === role.kind && namespace === role.namespace && name === role.name;
  }
  const labels = (field(roleObject ?? {}, "metadata.labels") ?? {}) as Labels;
  return listAt(object, "aggregationRule.clusterRoleSelectors").some(
    (selector) => role.kind === "ClusterRole" && (!roleObject || selects(labelSelector.parse(selector), labels)),
  );
}

/** The rule must name the API group. Otherwise a stuck finalizer would keep every binding to cluster-admin. */
function allowsEditing(
  { apiGroups, resources, verbs }: JsonObject,
  { apiVersion }: ObjectRef,
  resource: string | undefined,
): boolean {
  const hasAny = (list: Json | undefined, wanted: string[]): boolean =>
    Array.isArray(list) && wanted.some((item) => list.includes(item));
  return (
    hasAny(apiGroups, [apiGroup(apiVersion)]) &&
    (!resource || hasAny(resources, [resource, "*"])) &&
    hasAny(verbs, ["update", "patch", "*"])
  );
}

async function isInUse(cluster: Cluster, { namespace, name }: { namespace: string; name: string }): Promise<boolean> {
  for await (const pod of cluster.each({ apiVersion: "v1", kind: "Pod", resource: "pods", namespace })) {
    const hasEnded = ["Succeeded", "Failed"].includes(String(field(pod, "status.phase")));
    if (!hasEnded && field(pod, "spec.serviceAccountName") === name) return true;
  }
  return false;
}

/** Whether the binding lets a running pod remove a finalizer from the object. Also true if that cannot be read. */
export async function letsRunningPodsFinalize(
  cluster: Cluster,
  binding: JsonObject,
  object: ObjectRef & { resource?: string },
): Promise<boolean> {
  const [accounts, scope] = [boundAccounts(binding), field(binding, "metadata.namespace")];
  if (accounts.length === 0 || (scope !== undefined && scope !== object.namespace)) return false;
  const unlessRefused = (error: unknown): true => {
    if (error instanceof ApiStatusError) return true;
    throw error;
  };
  const hasRight = await cluster
    .read(boundRole(binding))
    .then(
      (role) => listAt(role ?? {}, "rules").some((rule) => allowsEditing(rule, object, object.resource)),
      unlessRefused,
    );
  if (!hasRight) return false;
  const uses = await Promise.all(accounts.map((account) => isInUse(cluster, account).catch(unlessRefused)));
  return uses.includes(true);
}
