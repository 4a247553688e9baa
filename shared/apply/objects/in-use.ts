import { valueAt } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { apiGroup, groupKind, type ObjectRef } from "../../manifest/identity.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { isNamespaceOrCrd } from "../attempt/order.ts";

/** Whether any of `refs` would be deleted along with the Namespace or CRD. */
export async function containsAny(cluster: Cluster, parent: Address, refs: ObjectRef[]): Promise<boolean> {
  if (groupKind(parent) === "Namespace") return refs.some(({ namespace }) => namespace === parent.name);
  const ofGroup = refs.filter(({ apiVersion }) => parent.name.endsWith(`.${apiGroup(apiVersion)}`));
  const kind = ofGroup.length > 0 ? valueAt(await cluster.read(parent), ["spec", "names", "kind"]) : undefined;
  return ofGroup.some((ref) => ref.kind === kind);
}

/** Whether deleting the object would cascade to something that another Bundle wants or has delivered. */
export async function isUsedByOthers({ cluster, claims }: Attempt, address: Address): Promise<boolean> {
  if (!isNamespaceOrCrd(address)) return false;
  const wanted = (await claims.others()).flatMap(({ refs }) => refs);
  return containsAny(cluster, address, [...wanted, ...(await claims.heldByOthers())]);
}
