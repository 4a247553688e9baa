import { dirname } from "node:path";
import { Duration, Stack } from "aws-cdk-lib";
import type { ISecurityGroup } from "aws-cdk-lib/aws-ec2";
import type { Role } from "aws-cdk-lib/aws-iam";
import { Architecture, Code, Function as LambdaFunction, RecursiveLoop, Runtime } from "aws-cdk-lib/aws-lambda";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import { SETTINGS_VARIABLE, type Settings } from "../../shared/api/settings.ts";
import { bundlePath, type FunctionName } from "../bundles.ts";
import { machineArn } from "./names.ts";
import { namespacesVariable } from "./namespaces.ts";
import type { Options } from "./options.ts";
import type { Roles } from "./roles.ts";
import type { Storage } from "./storage.ts";
import { THREAD_POOL } from "./tool-functions.ts";

export type Functions = Record<FunctionName, LambdaFunction>;

interface Surroundings {
  storage: Storage;
  roles: Roles;
  logGroup: ILogGroup;
  securityGroups: ISecurityGroup[] | undefined;
  agentUrl: string | undefined;
}

/** Lambda gives processor time in proportion to memory. These functions may render a Bundle for every spoke in turn. */
const ONE_CORE_MB = 1769;
/** These mostly wait, for spokes or for receivers. */
const DEFAULT_MEMORY_MB: Partial<Record<FunctionName, number>> = { deliver: 1024, audit: 1024, notify: 512 };

/** `plan` hands work back to its own queue, and a rollout starts its own successor. Lambda would end both after 16 turns. */
const LOOPING: FunctionName[] = ["plan", "step"];

export function createFunctions(scope: Construct, options: Options, surroundings: Surroundings): Functions {
  const { storage, roles, logGroup, securityGroups, agentUrl } = surroundings;
  const settings = Stack.of(scope).toJsonString({ ...buildSettings(scope, options, storage), agentUrl });
  const namespaces = namespacesVariable(options.namespaces);
  const network = { vpc: options.vpc, vpcSubnets: options.vpcSubnets, securityGroups };
  const ownRoles: Partial<Record<FunctionName, Role>> = { deliver: roles.deliverer, view: roles.viewer };
  const create = (name: FunctionName, timeout: Duration, description: string): LambdaFunction =>
    new LambdaFunction(scope, name.charAt(0).toUpperCase() + name.slice(1), {
      functionName: `${options.deploymentName}-${name}`,
      description,
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      code: Code.fromAsset(dirname(bundlePath(name))),
      handler: "index.handler",
      memorySize: options.memorySizeMb ?? DEFAULT_MEMORY_MB[name] ?? ONE_CORE_MB,
      timeout,
      role: ownRoles[name] ?? roles.planner,
      logGroup,
      environment: { [SETTINGS_VARIABLE]: settings, ...namespaces, ...THREAD_POOL },
      recursiveLoop: LOOPING.includes(name) ? RecursiveLoop.ALLOW : undefined,
      // `view` reaches no cluster, and in a VPC its role would have to make network interfaces.
      ...(name !== "view" && network),
    });
  return {
    plan: create("plan", Duration.minutes(2), "Turns hub events into revisions"),
    step: create("step", Duration.minutes(2), "Decides a rollout's next round"),
    deliver: create("deliver", options.deliverTimeout, "Applies and prunes on a batch of spokes"),
    audit: create("audit", Duration.minutes(5), "Looks for drift"),
    sweep: create("sweep", Duration.minutes(5), "Catches lost events, due retries and dead runs"),
    backfill: create("backfill", Duration.minutes(5), "Reconciles on request"),
    control: create("control", Duration.minutes(5), "Serves the command line"),
    notify: create("notify", Duration.minutes(2), "Tells people and programs of a Bundle's transitions"),
    view: create("view", Duration.minutes(2), "Shows viewers the fleet, without secret values"),
    keys: create("keys", Duration.minutes(1), "Tells view the names of the keys in a Bundle's Secrets"),
  };
}

function buildSettings(
  scope: Construct,
  { deploymentName, hub, notificationTopic, historyRetention }: Options,
  storage: Storage,
): Omit<Settings, "namespaces"> {
  return {
    tableName: storage.table.tableName,
    bucketName: storage.bucket.bucketName,
    rolloutMachineArn: machineArn(scope, deploymentName, "rollout"),
    auditMachineArn: machineArn(scope, deploymentName, "audit"),
    deploymentName,
    hub:
      "eks" in hub
        ? { eks: { ...hub.eks, region: hub.eks.region ?? Stack.of(scope).region } }
        : { kubeconfigSecretArn: hub.kubeconfigSecret.secretArn },
    notificationTopicArn: notificationTopic?.topicArn,
    historyRetentionDays: historyRetention.toDays({ integral: false }),
  };
}
