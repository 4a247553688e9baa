import { valueAt } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { apiGroup, groupKind, type ObjectRef } from "../../manifest/identity.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { isContainer } from "../attempt/order.ts";

/** Whether any of `refs` would be deleted along with the Namespace or CRD. */
export async function containsAny(cluster: Cluster, container: Address, refs: ObjectRef[]): Promise<boolean> {
  if (groupKind(container) === "Namespace") return refs.some(({ namespace }) => namespace === container.name);
  const ofGroup = refs.filter(({ apiVersion }) => container.name.endsWith(`.${apiGroup(apiVersion)}`));
  const kind = ofGroup.length > 0 ? valueAt(await cluster.read(container), ["spec", "names", "kind"]) : undefined;
  return ofGroup.some((ref) => ref.kind === kind);
}

/** Whether deleting the object would take along something that another Bundle wants or has delivered. */
export async function isUsedByOthers({ cluster, claims }: Attempt, address: Address): Promise<boolean> {
  if (!isContainer(address)) return false;
  const wanted = (await claims.others()).flatMap(({ refs }) => refs);
  return containsAny(cluster, address, [...wanted, ...(await claims.heldByOthers())]);
}
