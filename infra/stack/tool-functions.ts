import { dirname } from "node:path";
import { Duration } from "aws-cdk-lib";
import type { ISecurityGroup } from "aws-cdk-lib/aws-ec2";
import { type PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import {
  Architecture,
  Code,
  type FunctionProps,
  Function as LambdaFunction,
  LayerVersion,
  Runtime,
} from "aws-cdk-lib/aws-lambda";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import { PROGRAMS_VARIABLE, type Programs } from "../../shared/api/tools.ts";
import { bundlePath, layerPath, type ToolName } from "../bundles.ts";
import { ecrRepositories } from "./ecr.ts";
import { namespacesVariable } from "./namespaces.ts";
import type { Options } from "./options.ts";
import { allow, attachToVpc } from "./statements.ts";

export type ToolFunctions = Record<"fetch" | "render", LambdaFunction>;

const LAYER_PROGRAMS: Programs = {
  helm: ["/opt/helm/helm", "template"],
  kustomize: ["/opt/kubectl/kubectl", "kustomize"],
};

/** Name lookups get half of libuv's threads, four by default, and one that hangs keeps its thread. */
export const THREAD_POOL = { UV_THREADPOOL_SIZE: "256" };

/** A function with a role of its own, which reaches neither the table, the bucket nor any cluster. */
export function createApart(
  scope: Construct,
  { deploymentName }: Options,
  name: ToolName,
  { statements = [], ...props }: Partial<FunctionProps> & { logGroup: ILogGroup; statements?: PolicyStatement[] },
): LambdaFunction {
  const id = name.charAt(0).toUpperCase() + name.slice(1);
  const role = new Role(scope, `${id}Role`, { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
  for (const statement of statements) role.addToPolicy(statement);
  props.logGroup.grantWrite(role);
  return new LambdaFunction(scope, id, {
    functionName: `${deploymentName}-${name}`,
    runtime: Runtime.NODEJS_24_X,
    architecture: Architecture.ARM_64,
    code: Code.fromAsset(dirname(bundlePath(name))),
    handler: "index.handler",
    // The limits on downloads and renders are set for these, so `memorySizeMb` does not change them.
    memorySize: 1769,
    timeout: Duration.minutes(1),
    role,
    ...props,
  });
}

export function createToolFunctions(
  scope: Construct,
  options: Options,
  { logGroup, securityGroups }: { logGroup: ILogGroup; securityGroups: ISecurityGroup[] | undefined },
): ToolFunctions {
  const { namespaces, vpc, vpcSubnets } = options;
  const kmsKeyArns = Object.values(namespaces).flatMap((grant) => grant.kmsKeyArns ?? []);
  const repositories = ecrRepositories(scope, options);
  return {
    fetch: createApart(scope, options, "fetch", {
      description: "Reads Git, OCI and chart repositories",
      environment: { ...namespacesVariable(namespaces), ...THREAD_POOL },
      statements: [
        ...allow(["ecr:GetAuthorizationToken"], repositories.length > 0 ? ["*"] : []),
        ...allow(["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:ListImages"], repositories),
        ...allow(["kms:Decrypt"], kmsKeyArns),
        ...attachToVpc(options),
      ],
      ...{ logGroup, vpc, vpcSubnets, securityGroups },
    }),
    // It runs other people's templates, so it stays out of the VPC and may only write logs.
    render: createApart(scope, options, "render", {
      description: "Runs Helm and Kustomize",
      // The layer's programs are built for x86, and CDK would not say so.
      architecture: Architecture.X86_64,
      layers: [
        new LayerVersion(scope, "Programs", { description: "Helm and kubectl", code: Code.fromAsset(layerPath()) }),
      ],
      environment: { [PROGRAMS_VARIABLE]: JSON.stringify(LAYER_PROGRAMS) },
      logGroup,
    }),
  };
}
