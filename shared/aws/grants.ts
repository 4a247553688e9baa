import type { Settings } from "../api/settings.ts";
import type { EksCluster } from "../api/spoke.ts";
import { AccessRefused } from "../kubernetes/api.ts";

export function isAmong(arn: string, patterns: string[]): boolean {
  return patterns.some((pattern) => new RegExp(`^${pattern.split("*").map(RegExp.escape).join(".*")}$`).test(arn));
}

/** DescribeCluster looks in the caller's account: the role's if there is one, else the deployment's. */
function clusterArnFor({ name, region, roleArn }: EksCluster, ownArn: string): string {
  const [, partition, , , account] = (roleArn ?? ownArn).split(":");
  return `arn:${partition}:eks:${region}:${account}:cluster/${name}`;
}

/**
 * IAM sees one role for all namespaces, so only this check keeps one namespace off another's clusters.
 * @throws AccessRefused
 */
export function checkGrant(
  settings: Pick<Settings, "namespaces" | "rolloutMachineArn">,
  namespace: string,
  cluster: EksCluster,
): void {
  const { roleArns = [], clusterArns = [] } = settings.namespaces[namespace] ?? {};
  const refuse = (arn: string, list: string): never => {
    throw new AccessRefused(`Namespace ${namespace} was not given ${arn}. Add it to its ${list} and deploy the stack.`);
  };
  if (cluster.roleArn && !isAmong(cluster.roleArn, roleArns)) refuse(cluster.roleArn, "roleArns");
  const clusterArn = clusterArnFor(cluster, settings.rolloutMachineArn);
  if (!isAmong(clusterArn, clusterArns)) refuse(clusterArn, "clusterArns");
}
