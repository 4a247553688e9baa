import { ArnFormat, Stack } from "aws-cdk-lib";
import type { Construct } from "constructs";

export type MachineName = "rollout" | "audit";

/** Built from the name: the functions start the machines that invoke them, so a reference would make a cycle. */
export function machineArn(scope: Construct, deploymentName: string, machine: MachineName): string {
  return statesArn(scope, "stateMachine", `${deploymentName}-${machine}`);
}

export function executionsArn(scope: Construct, deploymentName: string, machine: MachineName): string {
  return statesArn(scope, "execution", `${deploymentName}-${machine}:*`);
}

function statesArn(scope: Construct, resource: string, resourceName: string): string {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  return Stack.of(scope).formatArn({ service: "states", resource, resourceName, arnFormat });
}

/** Built from the name, since the role that may invoke it is also its own. */
export function functionArn(scope: Construct, deploymentName: string, name: string): string {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  return Stack.of(scope).formatArn({
    service: "lambda",
    resource: "function",
    resourceName: `${deploymentName}-${name}`,
    arnFormat,
  });
}

export function busArn(scope: Construct, deploymentName: string): string {
  return Stack.of(scope).formatArn({ service: "events", resource: "event-bus", resourceName: deploymentName });
}
