import { CfnOutput, Duration, type Environment, Stack } from "aws-cdk-lib";
import { SecurityGroup, Vpc } from "aws-cdk-lib/aws-ec2";
import { Key } from "aws-cdk-lib/aws-kms";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import { Secret } from "aws-cdk-lib/aws-secretsmanager";
import { Topic } from "aws-cdk-lib/aws-sns";
import type { Construct } from "constructs";
import * as z from "zod";
import { eksCluster } from "../shared/api/spoke.ts";
import { Hashgate } from "./stack/hashgate.ts";
import { checkDeploymentName } from "./stack/options.ts";
import type { HashgateProps } from "./stack/props.ts";

const ids = z.array(z.string());

/** The `hashgate` key of cdk.json: the construct's props, with ids and numbers in place of CDK objects. */
const appContext = z
  .strictObject({
    deploymentName: z.string(),
    hub: z.union(
      [
        z.strictObject({ eks: eksCluster.partial({ region: true }) }),
        z.strictObject({ kubeconfigSecretArn: z.string() }),
      ],
      'give {"eks": {"name": NAME}} or {"kubeconfigSecretArn": ARN}',
    ),
    namespaces: z.record(
      z.string(),
      z.strictObject({ roleArns: ids, clusterArns: ids, urls: ids, kmsKeyArns: ids, spokesFrom: ids }).partial(),
    ),
    vpc: z.strictObject({ id: z.string(), subnetIds: ids.min(1), securityGroupIds: ids.min(1).optional() }),
    encryptionKeyArn: z.string(),
    alarmTopicArn: z.string(),
    notificationTopicArn: z.string(),
    webhookSecretArn: z.string(),
    webhookConcurrency: z.int(),
    sweepIntervalMinutes: z.int(),
    auditIntervalMinutes: z.int(),
    historyRetentionDays: z.int(),
    batchConcurrency: z.int(),
    deliverTimeoutSeconds: z.int(),
    memorySizeMb: z.int(),
    logRetentionDays: z.enum(RetentionDays),
    dashboard: z.boolean(),
    agents: z.boolean(),
  })
  .partial()
  .required({ hub: true });

export type AppContext = z.infer<typeof appContext>;

/** This repository's stack, as the app's `hashgate` context describes it. */
export function stackFromContext(app: Construct, env?: Environment): Stack {
  const context = parseContext(app.node.tryGetContext("hashgate"));
  const stackName = context.deploymentName ?? "hashgate";
  checkDeploymentName(stackName);
  const stack = new Stack(app, stackName, { env, description: "hashgate fleet reconciler" });
  const hashgate = new Hashgate(stack, "Hashgate", toProps(stack, context));
  const outputs = {
    PlannerRoleArn: hashgate.plannerRole.roleArn,
    DelivererRoleArn: hashgate.delivererRole.roleArn,
    ForwarderRoleArn: hashgate.forwarderRole?.roleArn,
    ForwarderPolicyArn: hashgate.forwarderPolicy.managedPolicyArn,
    OperatorPolicyArn: hashgate.operatorPolicy.managedPolicyArn,
    ReadOnlyPolicyArn: hashgate.readOnlyPolicy.managedPolicyArn,
    WebhookUrl: hashgate.webhookUrl,
    ViewerPolicyArn: hashgate.viewerPolicy.managedPolicyArn,
    TableName: hashgate.table.tableName,
    BucketName: hashgate.bucket.bucketName,
    LogGroupName: hashgate.logGroup.logGroupName,
    SecurityGroupId: hashgate.securityGroups[0]?.securityGroupId,
  };
  for (const [id, value] of Object.entries(outputs)) if (value) new CfnOutput(stack, id, { value });
  return stack;
}

function parseContext(value: unknown): AppContext {
  // `cdk -c hashgate=...` hands over text.
  const result = appContext.safeParse(typeof value === "string" ? JSON.parse(value) : value);
  if (result.success) return result.data;
  throw new Error(
    `The "hashgate" context in cdk.json is not valid (see docs/aws.md):\n${z.prettifyError(result.error)}`,
  );
}

function toProps(stack: Stack, context: AppContext): HashgateProps {
  const { hub, vpc, encryptionKeyArn, alarmTopicArn } = context;
  return {
    deploymentName: context.deploymentName,
    hub: "eks" in hub ? hub : { kubeconfigSecret: Secret.fromSecretCompleteArn(stack, "Hub", hub.kubeconfigSecretArn) },
    namespaces: context.namespaces,
    // From ids, not by look-up, so that synthesis needs no account. Lambda does not ask for the zones.
    vpc:
      vpc &&
      Vpc.fromVpcAttributes(stack, "Vpc", {
        vpcId: vpc.id,
        availabilityZones: ["any"],
        privateSubnetIds: vpc.subnetIds,
      }),
    securityGroups: vpc?.securityGroupIds?.map((id) => SecurityGroup.fromSecurityGroupId(stack, id, id)),
    encryptionKey: ifGiven(encryptionKeyArn, (arn) => Key.fromKeyArn(stack, "Key", arn)),
    alarmTopic: ifGiven(alarmTopicArn, (arn) => Topic.fromTopicArn(stack, "AlarmTopic", arn)),
    notificationTopic: ifGiven(context.notificationTopicArn, (arn) =>
      Topic.fromTopicArn(stack, "NotificationTopic", arn),
    ),
    webhookConcurrency: context.webhookConcurrency,
    agents: context.agents,
    webhookSecret: ifGiven(context.webhookSecretArn, (arn) =>
      Secret.fromSecretCompleteArn(stack, "WebhookSecret", arn),
    ),
    sweepInterval: ifGiven(context.sweepIntervalMinutes, Duration.minutes),
    auditInterval: ifGiven(context.auditIntervalMinutes, Duration.minutes),
    historyRetention: ifGiven(context.historyRetentionDays, Duration.days),
    batchConcurrency: context.batchConcurrency,
    deliverTimeout: ifGiven(context.deliverTimeoutSeconds, Duration.seconds),
    memorySizeMb: context.memorySizeMb,
    logRetention: context.logRetentionDays,
    dashboard: context.dashboard,
  };
}

function ifGiven<T, R>(value: T | undefined, convert: (value: T) => R): R | undefined {
  return value === undefined ? undefined : convert(value);
}
