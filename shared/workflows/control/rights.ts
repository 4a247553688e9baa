import pMap from "p-map";
import { loadRenderer } from "../../content/backend.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { type Address, collectionPath } from "../../kubernetes/discovery.ts";
import { apiGroup } from "../../manifest/identity.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import type { Ports } from "../ports.ts";

/** A server-side apply is a `patch`, and also a `create` while the object does not exist. */
const APPLY_VERBS = ["get", "list", "create", "patch"];
const PARALLEL_REVIEWS = 8;

/** The verbs that a spoke's Bundles use on one kind in one namespace. */
interface Need {
  target: Address;
  verbs: string[];
}

/** A kind that the cluster does not serve yet has no resource to ask about, and is left out. */
async function findNeeds(ports: Ports, cluster: Cluster, spoke: SpokeState, bundles: BundleState[]): Promise<Need[]> {
  const needs = new Map<string, Need>();
  for (const bundle of bundles) {
    const [newest] = bundle.history;
    if (!newest || !isSelected(bundle, spoke.labels)) continue;
    const verbs = bundle.policy?.prune === false ? APPLY_VERBS : [...APPLY_VERBS, "delete"];
    for (const ref of (await loadRenderer(ports, newest, bundle.followed?.key, spoke)).refsFor(spoke) ?? []) {
      const target = await cluster.discovery.locate(ref);
      if (!target) continue;
      const key = collectionPath(target);
      needs.set(key, { target, verbs: [...new Set([...(needs.get(key)?.verbs ?? []), ...verbs])] });
    }
  }
  return [...needs.values()];
}

function describeNeed({ target: { apiVersion, resource, namespace }, verbs }: Need): string {
  const name = [resource, apiGroup(apiVersion)].filter(Boolean).join(".");
  return `${verbs.join(", ")} ${name}${namespace ? ` in ${namespace}` : ""}`;
}

/** What the spoke's Bundles need and its credentials may not do, such as "create, patch configmaps in shop". */
export async function missingRights(
  ports: Ports,
  cluster: Cluster,
  spoke: SpokeState,
  bundles: BundleState[],
): Promise<string[]> {
  if (!bundles.some((bundle) => isSelected(bundle, spoke.labels)) || (await cluster.allows("*"))) return [];
  const review = async ({ target, verbs }: Need): Promise<Need> => {
    const answers = await Promise.all(verbs.map((verb) => cluster.allows(verb, target)));
    return { target, verbs: verbs.filter((_, index) => !answers[index]) };
  };
  const unmet = await pMap(await findNeeds(ports, cluster, spoke, bundles), review, { concurrency: PARALLEL_REVIEWS });
  return unmet
    .filter(({ verbs }) => verbs.length > 0)
    .sort((a, b) => a.target.resource.localeCompare(b.target.resource))
    .map(describeNeed);
}
