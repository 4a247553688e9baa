import * as z from "zod";
import { asUrl } from "./urls.ts";

// Notifications of a push to a repository. They only trigger a poll: content is always fetched from the host.

export const WEBHOOK_SOURCE = "hashgate.webhook";
export const PUSH_DETAIL_TYPE = "Repository pushed";
export const ECR_SOURCE = "aws.ecr";
export const ECR_DETAIL_TYPE = "ECR Image Action";

/** JSON: where the `webhook` function finds its secret and the bus. */
export const WEBHOOK_VARIABLE = "HASHGATE_WEBHOOK";
export const webhookSettings = z.object({ secretArn: z.string(), busName: z.string() });

const pushEvent = z.union([
  z.object({ source: z.literal(WEBHOOK_SOURCE), detail: z.object({ format: z.literal(1), repository: z.string() }) }),
  z.object({
    source: z.literal(ECR_SOURCE),
    account: z.string(),
    region: z.string(),
    detail: z.object({ "repository-name": z.string() }),
  }),
]);

/** The same for every spelling of a repository's address. */
export function repositoryId(url: string): string {
  return asUrl(url)
    .toLowerCase()
    .replace(/^ssh:\/\/(?:[^@/]*@)?([^:/]+)(?::\d+)?/, "$1")
    .replace(/^[a-z]+:\/\/|(\.git)?\/*$/g, "")
    .replace(/^(\d{12})\.dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?/, "ecr:$1:$2");
}

/** The id of the repository that was pushed to. Undefined if the EventBridge event is not a push. */
export function pushedRepository(event: unknown): string | undefined {
  const { data } = pushEvent.safeParse(event);
  if (data?.source !== ECR_SOURCE) return data && repositoryId(data.detail.repository);
  return `ecr:${data.account}:${data.region}/${data.detail["repository-name"]}`;
}
