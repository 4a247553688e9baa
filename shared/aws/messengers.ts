import { EVENT_DETAIL_TYPE, EVENT_SOURCE, type EventDetail, MAX_IDENTITIES_PER_EVENT } from "../api/events.ts";
import { NOTICE_SOURCE, SPOKE_NOTICE_SOURCE } from "../api/notifications.ts";
import type { Settings } from "../api/settings.ts";
import { SECOND_MS } from "../api/units.ts";
import type { Messengers } from "../workflows/ports.ts";
import { clientConfig } from "./client-config.ts";

const POST_TIMEOUT_MS = 10 * SECOND_MS;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** Each client is loaded on first use. */
export function awsMessengers({ deploymentName, namespaces, notificationTopicArn }: Settings): Messengers {
  return {
    deploymentName,
    hasTopic: notificationTopicArn !== undefined,
    async handBack(changed) {
      const { putEvents } = await import("./events.ts");
      for (let from = 0; from < changed.length; from += MAX_IDENTITIES_PER_EVENT) {
        const detail: EventDetail = { format: 1, changed: changed.slice(from, from + MAX_IDENTITIES_PER_EVENT) };
        await putEvents(deploymentName, EVENT_SOURCE, [{ type: EVENT_DETAIL_TYPE, detail }]);
      }
    },
    async startNotify(request) {
      const { InvokeCommand, LambdaClient } = await import("@aws-sdk/client-lambda");
      const input = { FunctionName: `${deploymentName}-notify`, Payload: JSON.stringify(request) };
      const client = new LambdaClient(clientConfig());
      await client.send(new InvokeCommand({ ...input, InvocationType: "Event" })).finally(() => client.destroy());
    },
    async putEvent(detail) {
      const source = (detail.spoke ?? detail.spokeSet) ? SPOKE_NOTICE_SOURCE : NOTICE_SOURCE;
      await (await import("./events.ts")).putEvents(deploymentName, source, [{ type: detail.reason, detail }]);
    },
    async publish(Message) {
      const { PublishCommand, SNSClient } = await import("@aws-sdk/client-sns");
      const client = new SNSClient({ ...clientConfig(), region: notificationTopicArn?.split(":")[3] });
      await client
        .send(new PublishCommand({ TopicArn: notificationTopicArn, Message }))
        .finally(() => client.destroy());
    },
    async post(namespace, url, headers, body) {
      const { Http } = await import("../sources/fetch/http.ts");
      const http = Http.within(POST_TIMEOUT_MS, { namespace, urls: namespaces[namespace]?.urls ?? [] });
      const request = {
        method: "POST",
        headers,
        body: Buffer.from(body),
        maxBytes: MAX_ANSWER_BYTES,
        isSentOnce: true,
      };
      const { status } = await http.send(url, request);
      if (status >= 300) throw new Error(`it answered ${status}`);
    },
    async postStatus(namespace, status) {
      const { postCommitStatus } = await import("../sources/fetch/commit-status.ts");
      return postCommitStatus({ namespace, urls: namespaces[namespace]?.urls ?? [] }, status);
    },
  };
}
