import { Stack } from "aws-cdk-lib";
import { type IManagedPolicy, ManagedPolicy, type PolicyStatement } from "aws-cdk-lib/aws-iam";
import { CfnAlias, type Function as LambdaFunction } from "aws-cdk-lib/aws-lambda";
import { Construct } from "constructs";
import { aliasFor } from "../../shared/api/aliases.ts";
import type { Functions } from "./functions.ts";
import type { Options } from "./options.ts";
import { allow, readForCommands } from "./statements.ts";
import type { Storage } from "./storage.ts";
import type { ToolFunctions } from "./tool-functions.ts";

/** Each allows its commands in one hub namespace, and in no other. */
export interface NamespacePolicies {
  /** Every command. */
  readonly operatorPolicy: IManagedPolicy;
  /** The commands that only read. It can read the Secret values in the namespace's revisions, but no kubeconfig. */
  readonly readOnlyPolicy: IManagedPolicy;
  /** `status`, `why`, `history`, `render` and `diff`, with no way to a secret value. */
  readonly viewerPolicy: IManagedPolicy;
}

interface Shared {
  storage: Storage;
  functions: Functions & ToolFunctions;
  parameterArn: string;
}

export function createNamespaceAccess(
  parent: Construct,
  { deploymentName }: Options,
  namespace: string,
  { storage, functions, parameterArn }: Shared,
): NamespacePolicies {
  const scope = new Construct(parent, `Namespace-${namespace}`);
  const name = aliasFor(namespace);
  const invoke = (id: string, { functionName, functionArn }: LambdaFunction): PolicyStatement[] => {
    new CfnAlias(scope, `${id}Alias`, { name, functionName, functionVersion: "$LATEST" });
    return allow(["lambda:InvokeFunction"], [`${functionArn}:${name}`]);
  };
  // Named, since a stack has room for only 200 outputs. Another name or description would replace an attached policy.
  const policy = (id: string, role: string, statements: PolicyStatement[]): ManagedPolicy =>
    new ManagedPolicy(scope, id, {
      managedPolicyName: `${deploymentName}-${Stack.of(scope).region}-${namespace}-${role}`,
      description: `hashgate's ${role} commands in the hub namespace ${namespace}`,
      statements: [...allow(["ssm:GetParameter"], [parameterArn]), ...statements],
    });
  const render = (): PolicyStatement[] => allow(["lambda:InvokeFunction"], [functions.render.functionArn]);
  const fetch = invoke("Fetch", functions.fetch);
  const read = (): PolicyStatement[] => [
    ...readForCommands(storage, namespace),
    ...render(),
    ...fetch.map((each) => each.copy()),
  ];
  return {
    operatorPolicy: policy("Operator", "operator", [
      ...read(),
      ...invoke("Backfill", functions.backfill),
      ...invoke("Control", functions.control),
    ]),
    readOnlyPolicy: policy("ReadOnly", "read-only", read()),
    // Viewers may not call `fetch`, because what its role downloads from a registry may contain Secrets.
    viewerPolicy: policy("Viewer", "viewer", [...invoke("View", functions.view), ...render()]),
  };
}
