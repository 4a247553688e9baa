import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import type { HubName } from "../api/names.ts";
import { MINUTE_MS } from "../api/units.ts";
import type { SecretKeys } from "../api/view.ts";
import { clientConfig } from "./client-config.ts";

export async function invokeKeys(deploymentName: string, bundle: HubName): Promise<SecretKeys> {
  const client = new LambdaClient(clientConfig(MINUTE_MS));
  const command = new InvokeCommand({ FunctionName: `${deploymentName}-keys`, Payload: JSON.stringify(bundle) });
  const { Payload, FunctionError } = await client.send(command).finally(() => client.destroy());
  const answer = JSON.parse(Payload?.transformToString() || "null");
  if (FunctionError) throw new Error(`The keys of the Bundle's Secrets could not be read: ${answer?.errorMessage}`);
  return answer;
}
