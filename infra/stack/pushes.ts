import { Duration, Stack } from "aws-cdk-lib";
import { Rule } from "aws-cdk-lib/aws-events";
import { SqsQueue } from "aws-cdk-lib/aws-events-targets";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { FunctionUrlAuthType, type Function as LambdaFunction } from "aws-cdk-lib/aws-lambda";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import {
  ECR_DETAIL_TYPE,
  ECR_SOURCE,
  PUSH_DETAIL_TYPE,
  WEBHOOK_SOURCE,
  WEBHOOK_VARIABLE,
} from "../../shared/api/pushes.ts";
import { ecrRepositories } from "./ecr.ts";
import type { Options } from "./options.ts";
import { createApart } from "./tool-functions.ts";
import type { Intake } from "./triggers.ts";

/** ECR sends push events to the default bus of its own account and region. */
export function createEcrRule(scope: Construct, options: Options, { queue }: Intake): void {
  if (ecrRepositories(scope, options).length === 0) return;
  const detail = { "action-type": ["PUSH"], result: ["SUCCESS"] };
  new Rule(scope, "EcrPushes", {
    eventPattern: { source: [ECR_SOURCE], detailType: [ECR_DETAIL_TYPE], detail },
    targets: [new SqsQueue(queue)],
  });
}

/** The deployment's one public address. It exists only if there is a `webhookSecret`. */
export function createWebhook(
  scope: Construct,
  options: Options,
  { bus, queue }: Intake,
  logGroup: ILogGroup,
): { receiver: LambdaFunction; url: string } | undefined {
  const { webhookSecret } = options;
  if (!webhookSecret) return undefined;
  const settings = { secretArn: webhookSecret.secretArn, busName: bus.eventBusName };
  const conditions = { StringEquals: { "events:source": WEBHOOK_SOURCE } };
  const receiver = createApart(scope, options, "webhook", {
    description: "Receives push webhooks from GitHub and GitLab",
    environment: { [WEBHOOK_VARIABLE]: Stack.of(scope).toJsonString(settings) },
    statements: [new PolicyStatement({ actions: ["events:PutEvents"], resources: [bus.eventBusArn], conditions })],
    reservedConcurrentExecutions: options.webhookConcurrency,
    memorySize: 256,
    timeout: Duration.seconds(10),
    logGroup,
  });
  webhookSecret.grantRead(receiver);
  new Rule(scope, "WebhookPushes", {
    eventBus: bus,
    eventPattern: { source: [WEBHOOK_SOURCE], detailType: [PUSH_DETAIL_TYPE] },
    targets: [new SqsQueue(queue)],
  });
  return { receiver, url: receiver.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }).url };
}
