import type { Settings } from "../api/settings.ts";
import type { EksDirectory } from "../workflows/ports.ts";
import { clusterRefusal, roleRefusal } from "./grants.ts";

/** EKS's client is loaded on first use. */
export function eksDirectory(settings: Settings): EksDirectory {
  const [, partition, , region, account] = settings.rolloutMachineArn.split(":");
  return {
    ownRoleArns: ["planner", "deliverer"].map(
      (role) => `arn:${partition}:iam::${account}:role/${settings.deploymentName}-${region}-${role}`,
    ),
    refusal: (namespace, cluster) => clusterRefusal(settings, namespace, cluster),
    async list(namespace, place, deadlineMs) {
      const failure = roleRefusal(settings, namespace, place.roleArn);
      if (failure) return { clusters: [], notGiven: [], failure };
      const isGiven = (name: string): boolean => !clusterRefusal(settings, namespace, { ...place, name });
      return (await import("./eks-listing.ts")).listEksClusters(place, isGiven, deadlineMs);
    },
  };
}
