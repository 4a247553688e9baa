import { Stack } from "aws-cdk-lib";
import type { IEventBus } from "aws-cdk-lib/aws-events";
import { ManagedPolicy, PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { StringParameter } from "aws-cdk-lib/aws-ssm";
import type { Construct } from "constructs";
import { aliasFor } from "../../shared/api/aliases.ts";
import { EVENT_SOURCE } from "../../shared/api/events.ts";
import type { Functions } from "./functions.ts";
import { createNamespaceAccess, type NamespacePolicies } from "./namespace-access.ts";
import type { Options } from "./options.ts";
import { allow, readForCommands } from "./statements.ts";
import type { Storage } from "./storage.ts";
import type { ToolFunctions } from "./tool-functions.ts";

interface CommandLineAccess {
  operatorPolicy: ManagedPolicy;
  readOnlyPolicy: ManagedPolicy;
  viewerPolicy: ManagedPolicy;
  namespacePolicies: Record<string, NamespacePolicies>;
}

interface ForwarderAccess {
  forwarderPolicy: ManagedPolicy;
  forwarderRole: Role | undefined;
}

export function createCommandLineAccess(
  scope: Construct,
  options: Options,
  {
    storage,
    functions,
    agentUrl,
  }: { storage: Storage; functions: Functions & ToolFunctions; agentUrl: string | undefined },
): CommandLineAccess {
  const { deploymentName, namespaces } = options;
  const { table, bucket } = storage;
  const parameter = new StringParameter(scope, "Parameter", {
    parameterName: `/hashgate/${deploymentName}`,
    description: "Where the hashgate command line finds this deployment",
    stringValue: Stack.of(scope).toJsonString({
      format: 1,
      tableName: table.tableName,
      bucketName: bucket.bucketName,
      namespaces: Object.keys(namespaces),
      spokesFrom: Object.fromEntries(
        Object.entries(namespaces).flatMap(([name, { spokesFrom }]) => (spokesFrom ? [[name, spokesFrom]] : [])),
      ),
      agentUrl,
    }),
  });
  const { parameterArn } = parameter;
  const find = (): PolicyStatement[] => allow(["ssm:GetParameter"], [parameterArn]);
  const invoke = (...names: (keyof typeof functions)[]): PolicyStatement[] =>
    allow(
      ["lambda:InvokeFunction"],
      names.map((name) => functions[name].functionArn).flatMap((arn) => [arn, `${arn}:${aliasFor("*")}`]),
    );
  // `diff` calls `fetch` and `render`, and neither changes anything.
  const read = (): PolicyStatement[] => [...find(), ...readForCommands(storage, "*"), ...invoke("fetch", "render")];
  const shared = { storage, functions, parameterArn };
  return {
    operatorPolicy: new ManagedPolicy(scope, "OperatorPolicy", {
      description: "Every hashgate command",
      statements: [...read(), ...invoke("backfill", "control")],
    }),
    readOnlyPolicy: new ManagedPolicy(scope, "ReadOnlyPolicy", {
      description: "The hashgate commands that change nothing",
      statements: read(),
    }),
    viewerPolicy: new ManagedPolicy(scope, "ViewerPolicy", {
      description: "The hashgate commands that only look, with no way to a secret value",
      statements: [...find(), ...invoke("view", "render")],
    }),
    namespacePolicies: Object.fromEntries(
      Object.keys(namespaces).map((name) => [name, createNamespaceAccess(scope, options, name, shared)]),
    ),
  };
}

export function createForwarderAccess(scope: Construct, options: Options, bus: IEventBus): ForwarderAccess {
  const forwarderPolicy = new ManagedPolicy(scope, "ForwarderPolicy", {
    description: "Lets the hashgate forwarder send its events",
    statements: [
      new PolicyStatement({
        actions: ["events:PutEvents"],
        resources: [bus.eventBusArn],
        conditions: { StringEquals: { "events:source": EVENT_SOURCE } },
      }),
    ],
  });
  const { hub, deploymentName } = options;
  // EKS Pod Identity only hands out roles of the cluster's own account.
  if (!("eks" in hub) || hub.eks.roleArn) return { forwarderPolicy, forwarderRole: undefined };
  const stack = Stack.of(scope);
  const { name, region } = hub.eks;
  const clusterArn = stack.formatArn({ service: "eks", region, resource: "cluster", resourceName: name });
  const pods = new ServicePrincipal("pods.eks.amazonaws.com").withConditions({
    StringEquals: {
      "aws:RequestTag/eks-cluster-arn": clusterArn,
      "aws:RequestTag/kubernetes-service-account": "hashgate-forwarder",
    },
  });
  const forwarderRole = new Role(scope, "ForwarderRole", {
    roleName: `${deploymentName}-${stack.region}-forwarder`,
    assumedBy: pods.withSessionTags(),
    managedPolicies: [forwarderPolicy],
  });
  return { forwarderPolicy, forwarderRole };
}
