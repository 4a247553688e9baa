import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { aliasFor } from "../../shared/api/aliases.ts";
import { clientConfig } from "../../shared/aws/client-config.ts";
import { isDenied } from "../fleet/denial.ts";
import type { Fleet } from "../fleet/deployment.ts";

/** Asks IAM with a dry run. Only a denial disables actions, so a throttled check locks nobody out in an incident. */
export async function whyReadOnly({ deployment, namespace }: Fleet): Promise<string | undefined> {
  const client = new LambdaClient({ ...clientConfig(), maxAttempts: 1 });
  const isRefused = (Qualifier?: string): Promise<boolean> =>
    client
      .send(new InvokeCommand({ FunctionName: `${deployment}-control`, Qualifier, InvocationType: "DryRun" }))
      .then(() => false, isDenied);
  if (!(await isRefused(aliasFor(namespace))) || !(await isRefused())) return undefined;
  return `Your AWS policy only reads ${namespace}. To act, start \`hashgate ui\` under its operator policy.`;
}
