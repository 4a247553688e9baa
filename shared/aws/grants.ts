import type { Settings } from "../api/settings.ts";
import type { EksCluster } from "../api/spoke.ts";

export function isAmong(arn: string, patterns: string[]): boolean {
  return patterns.some((pattern) => new RegExp(`^${pattern.split("*").map(RegExp.escape).join(".*")}$`).test(arn));
}

/** DescribeCluster looks in the caller's account: the role's if there is one, else the deployment's. */
function clusterArnFor({ name, region, roleArn }: EksCluster, ownArn: string): string {
  const [, partition, , , account] = (roleArn ?? ownArn).split(":");
  return `arn:${partition}:eks:${region}:${account}:cluster/${name}`;
}

type Grants = Pick<Settings, "namespaces" | "rolloutMachineArn">;

const notGiven = (namespace: string, arn: string, list: string): string =>
  `Namespace ${namespace} was not given ${arn}. Add it to its ${list} and deploy the stack.`;

export function roleRefusal(
  { namespaces }: Grants,
  namespace: string,
  roleArn: string | undefined,
): string | undefined {
  return roleArn && !isAmong(roleArn, namespaces[namespace]?.roleArns ?? [])
    ? notGiven(namespace, roleArn, "roleArns")
    : undefined;
}

/** IAM sees one role for all namespaces, so only this check keeps one namespace off another's clusters. */
export function clusterRefusal(settings: Grants, namespace: string, cluster: EksCluster): string | undefined {
  const arn = clusterArnFor(cluster, settings.rolloutMachineArn);
  const isGiven = isAmong(arn, settings.namespaces[namespace]?.clusterArns ?? []);
  return (
    roleRefusal(settings, namespace, cluster.roleArn) ?? (isGiven ? undefined : notGiven(namespace, arn, "clusterArns"))
  );
}
