import type { Labels } from "../../api/selector.ts";
import type { SetProblem } from "../../api/sets.ts";
import type { EksCluster } from "../../api/spoke.ts";

/** Credentials that are on the hub. They are read only if the Spoke's copy is of another version. */
export interface FoundKubeconfig {
  version: string;
  /** @throws AccessRefused */
  read(): Promise<string>;
}

/** One cluster, as its source lists it. */
export type FoundCluster = {
  /** The name that its Spoke is to have. */
  name: string;
  /** Its ARN, or its object on the hub. */
  foundAt: string;
  /** Differs for a cluster that is made again under its name. */
  instance: string;
} & (
  | {
      state: "Usable";
      labels: Labels;
      values: Record<string, string>;
      access: { eks: EksCluster } | { kubeconfig: FoundKubeconfig };
    }
  | { state: "Waiting" | "Unusable"; why: string }
  | { state: "Deleting" }
);

export interface Listing {
  clusters: FoundCluster[];
  /** What could not be listed. While there is any, no Spoke is deleted. */
  failures: SetProblem[];
  warnings: string[];
}

/** A cluster's name with what an object's name cannot have replaced. Of an ARN it is the last part. */
export function spokeNameFor(clusterName: string): string {
  return clusterName
    .replace(/^arn:.*:cluster\//, "")
    .toLowerCase()
    .replace(/[^a-z0-9.]+/g, "-")
    .replace(/^[-.]+|[-.]+$/g, "");
}

/** On a copy, these would make Argo CD take the Spoke for an object of its own, and prune it. */
const TRACKING_LABELS = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance", "argocd.argoproj.io/secret-type"];

export const withoutTrackingLabels = (labels: Labels = {}): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([key]) => !TRACKING_LABELS.includes(key)));
