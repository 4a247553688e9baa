import { selects } from "../../api/selector.ts";
import type { EksSource } from "../../api/sets.ts";
import type { EksCluster } from "../../api/spoke.ts";
import { type FoundCluster, spokeNameFor } from "./found.ts";

/** What DescribeCluster says of one cluster. */
export interface EksDescription {
  arn: string;
  status: string;
  createdMs: number;
  tags: Record<string, string>;
}

/** Undefined for a cluster without the set's tags. */
export function eksFound(
  source: EksSource,
  eks: EksCluster,
  { arn, status, createdMs, tags }: EksDescription,
): FoundCluster | undefined {
  if (!selects({ matchLabels: source.matchTags }, tags)) return undefined;
  const about = { name: spokeNameFor(eks.name), foundAt: arn, instance: String(createdMs) };
  if (status === "DELETING") return { ...about, state: "Deleting" };
  if (status === "FAILED") return { ...about, state: "Unusable", why: "EKS says that it has failed" };
  if (status !== "ACTIVE" && status !== "UPDATING") return { ...about, state: "Waiting", why: `it is ${status}` };
  const picked = (keys: string[]): Record<string, string> =>
    Object.fromEntries(Object.entries(tags).filter(([key]) => keys.includes(key)));
  return {
    ...about,
    state: "Usable",
    labels: picked(source.labelsFromTags),
    values: picked(source.valuesFromTags),
    access: { eks },
  };
}
