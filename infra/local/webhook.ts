import { randomUUID } from "node:crypto";
import { localArn } from "./aws/account.ts";
import type { Runner } from "./aws/runner.ts";

export const WEBHOOK_SECRET_ARN = localArn("secretsmanager", "secret:webhook-abcdef");

/** Calls the `webhook` function as GitLab does after a push. The stack needs WEBHOOK_SECRET_ARN as its `webhookSecretArn`. */
export async function announcePush({ lambda, secrets, template }: Runner, url: string): Promise<void> {
  const token = secrets.get(WEBHOOK_SECRET_ARN) ?? randomUUID();
  secrets.set(WEBHOOK_SECRET_ARN, token);
  const request = { headers: { "x-gitlab-token": token }, body: JSON.stringify({ project: { git_http_url: url } }) };
  await lambda.invoke(`${template.find("AWS::Events::EventBus").name}-webhook`, JSON.stringify(request));
}
