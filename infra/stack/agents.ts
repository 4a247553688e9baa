import { Duration, Stack, Validations } from "aws-cdk-lib";
import { CfnApi, CfnIntegration, CfnRoute, CfnStage } from "aws-cdk-lib/aws-apigatewayv2";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { Function as LambdaFunction } from "aws-cdk-lib/aws-lambda";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import { RELAY_VARIABLE } from "../../shared/api/agents.ts";
import { EVENT_SOURCE } from "../../shared/api/events.ts";
import { RELAY_PARTITIONS } from "../../shared/store/keys.ts";
import { busArn } from "./names.ts";
import type { Options } from "./options.ts";
import type { Roles } from "./roles.ts";
import { allow } from "./statements.ts";
import type { Storage } from "./storage.ts";
import { createApart } from "./tool-functions.ts";

const STAGE = "agents";

/** Requests a second, and at once. Anyone can try to connect, and only who has signed in can send. */
const THROTTLES = { connects: { rate: 100, burst: 300 }, messages: { rate: 2000, burst: 4000 } };

export interface AgentGateway {
  url: string;
  relay: LambdaFunction;
}

/** The WebSocket API that agents dial. It exists only with `agents: true`. */
export function createAgentGateway(
  scope: Construct,
  options: Options,
  { storage, roles, logGroup }: { storage: Storage; roles: Roles; logGroup: ILogGroup },
): AgentGateway | undefined {
  if (!options.agents) return undefined;
  const [stack, { deploymentName }] = [Stack.of(scope), options];
  const api = new CfnApi(scope, "AgentApi", {
    name: `${deploymentName}-agents`,
    protocolType: "WEBSOCKET",
    routeSelectionExpression: "$request.body.type",
  });
  const url = `${api.attrApiEndpoint}/${STAGE}`;
  const arnOf = (resourceName: string): string =>
    stack.formatArn({ service: "execute-api", resource: api.ref, resourceName: `${STAGE}/${resourceName}` });
  const manageConnections = (): PolicyStatement =>
    new PolicyStatement({ actions: ["execute-api:ManageConnections"], resources: [arnOf("*/@connections/*")] });
  const onRows = (action: string, partitions: string[]): PolicyStatement =>
    new PolicyStatement({
      actions: [action],
      resources: [storage.table.tableArn],
      conditions: { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": partitions } },
    });

  const relay = createApart(scope, options, "relay", {
    description: "Signs agents in, and passes their messages to workers",
    environment: {
      [RELAY_VARIABLE]: stack.toJsonString({
        tableName: storage.table.tableName,
        busName: deploymentName,
        agentUrl: url,
      }),
    },
    statements: [
      manageConnections(),
      onRows("dynamodb:GetItem", RELAY_PARTITIONS.read),
      onRows("dynamodb:PutItem", RELAY_PARTITIONS.written),
      ...allow(["kms:Decrypt"], options.encryptionKey ? [options.encryptionKey.keyArn] : []),
      new PolicyStatement({
        actions: ["events:PutEvents"],
        resources: [busArn(scope, deploymentName)],
        conditions: { StringEquals: { "events:source": EVENT_SOURCE } },
      }),
    ],
    memorySize: 512,
    timeout: Duration.seconds(10),
    logGroup,
  });
  relay.addPermission("AgentApi", {
    principal: new ServicePrincipal("apigateway.amazonaws.com"),
    sourceArn: arnOf("*"),
  });
  for (const role of [roles.planner, roles.deliverer]) role.addToPolicy(manageConnections());

  const integration = new CfnIntegration(scope, "AgentIntegration", {
    apiId: api.ref,
    integrationType: "AWS_PROXY",
    integrationUri: `arn:${stack.partition}:apigateway:${stack.region}:lambda:path/2015-03-31/functions/${relay.functionArn}/invocations`,
  });
  const routes = ["$connect", "$default"].map(
    (routeKey) =>
      new CfnRoute(scope, `AgentRoute${routeKey.slice(1)}`, {
        apiId: api.ref,
        routeKey,
        target: `integrations/${integration.ref}`,
      }),
  );
  const { connects, messages } = THROTTLES;
  const stage = new CfnStage(scope, "AgentStage", {
    apiId: api.ref,
    stageName: STAGE,
    autoDeploy: true,
    defaultRouteSettings: { throttlingRateLimit: messages.rate, throttlingBurstLimit: messages.burst },
    routeSettings: { $connect: { ThrottlingRateLimit: connects.rate, ThrottlingBurstLimit: connects.burst } },
  });
  // A stage cannot have settings for a route that does not exist yet.
  stage.node.addDependency(...routes);

  for (const route of routes)
    Validations.of(route).acknowledge({
      id: "AwsSolutions-APIG4",
      reason: "The relay function checks a signature as the connection opens.",
    });
  Validations.of(stage).acknowledge({
    id: "AwsSolutions-APIG1",
    reason: "Access logs need a role for the whole account, and would have a line for each message.",
  });
  return { url, relay };
}
