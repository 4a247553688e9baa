import { Stack } from "aws-cdk-lib";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import { aliasFor } from "../../shared/api/aliases.ts";
import { EVENT_SOURCE } from "../../shared/api/events.ts";
import { NOTICE_SOURCE, SPOKE_NOTICE_SOURCE } from "../../shared/api/notifications.ts";
import { readableKeys } from "../../shared/store/keys.ts";
import { busArn, executionsArn, functionArn, machineArn } from "./names.ts";
import type { Options } from "./options.ts";
import { allow, attachToVpc, readStorage, writeStorage } from "./statements.ts";
import type { Storage } from "./storage.ts";
import type { ToolFunctions } from "./tool-functions.ts";

/** Only two roles sign in to clusters, because each needs an access entry or trust policy for every cluster. */
export interface Roles {
  planner: Role;
  /** Cannot start an execution, read the queue, delete content or replace a kubeconfig. */
  deliverer: Role;
  /** Only reads, and neither a kubeconfig nor a cluster. */
  viewer: Role;
}

export function createRoles(
  scope: Construct,
  options: Options,
  storage: Storage,
  logGroup: ILogGroup,
  tools: ToolFunctions,
): Roles {
  const { deploymentName, hub } = options;
  const create = (id: string, name: string, statements: PolicyStatement[]): Role => {
    const role = new Role(scope, id, {
      // Names are global in IAM, and a deployment's name is only unique in its region.
      roleName: `${deploymentName}-${Stack.of(scope).region}-${name}`,
      assumedBy: new ServicePrincipal("lambda.amazonaws.com"),
    });
    for (const statement of statements) role.addToPolicy(statement);
    logGroup.grantWrite(role);
    return role;
  };
  const render = (): PolicyStatement[] => allow(["lambda:InvokeFunction"], [tools.render.functionArn]);
  const withoutKubeconfigs = readableKeys("*").objects;
  const roles = {
    planner: create("PlannerRole", "planner", [
      ...readStorage(storage, ["*"]),
      ...writeStorage(storage, ["*"]),
      ...reachClusters(scope, options),
      ...attachToVpc(options),
      ...allow(
        ["lambda:InvokeFunction"],
        [
          `${tools.fetch.functionArn}:${aliasFor("*")}`,
          tools.render.functionArn,
          functionArn(scope, deploymentName, "notify"),
        ],
      ),
      new PolicyStatement({
        actions: ["events:PutEvents"],
        resources: [busArn(scope, deploymentName)],
        conditions: { StringEquals: { "events:source": [NOTICE_SOURCE, SPOKE_NOTICE_SOURCE, EVENT_SOURCE] } },
      }),
      ...allow(["sns:Publish"], options.notificationTopic ? [options.notificationTopic.topicArn] : []),
      // For SpokeSets. EKS lists an account's clusters only for "*", and gives nothing but their names.
      ...allow(
        ["eks:ListClusters"],
        Object.values(options.namespaces).some(({ clusterArns }) => clusterArns.length > 0) ? ["*"] : [],
      ),
      // CloudWatch leaves composite alarms out of its answer unless this is allowed on "*".
      ...allow(["cloudwatch:DescribeAlarms"], ["*"]),
      ...allow(["s3:DeleteObject"], [storage.bucket.arnForObjects("*")]),
      ...allow(
        ["states:StartExecution"],
        [machineArn(scope, deploymentName, "rollout"), machineArn(scope, deploymentName, "audit")],
      ),
      ...allow(["states:DescribeExecution", "states:StopExecution"], [executionsArn(scope, deploymentName, "rollout")]),
    ]),
    deliverer: create("DelivererRole", "deliverer", [
      ...readStorage(storage, ["*"]),
      ...writeStorage(storage, withoutKubeconfigs),
      ...reachClusters(scope, options),
      ...attachToVpc(options),
      ...render(),
    ]),
    viewer: create("ViewRole", "view", [
      ...readStorage(storage, withoutKubeconfigs),
      ...render(),
      ...allow(["lambda:InvokeFunction"], [functionArn(scope, deploymentName, "keys")]),
    ]),
  };
  if ("kubeconfigSecret" in hub) {
    hub.kubeconfigSecret.grantRead(roles.planner);
    hub.kubeconfigSecret.grantRead(roles.deliverer);
  }
  return roles;
}

function reachClusters(scope: Construct, { hub, namespaces }: Options): PolicyStatement[] {
  const roleArns = Object.values(namespaces).flatMap((grant) => grant.roleArns);
  const clusterArns = Object.values(namespaces).flatMap((grant) => grant.clusterArns);
  if ("eks" in hub) {
    const { name, region, roleArn } = hub.eks;
    if (roleArn) roleArns.push(roleArn);
    else
      clusterArns.push(Stack.of(scope).formatArn({ service: "eks", region, resource: "cluster", resourceName: name }));
  }
  return [...allow(["sts:AssumeRole"], roleArns), ...allow(["eks:DescribeCluster"], clusterArns)];
}
