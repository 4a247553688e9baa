import { createHmac } from "node:crypto";
import type { Notification, Receiver } from "../../api/notifications.ts";
import { createEvent, readFromHub } from "../../kubernetes/hub.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import { receiverId } from "../../model/outbox.ts";
import { textValues } from "../../sources/hub-inputs.ts";
import type { OutboxOwner } from "../outbox.ts";
import type { Ports } from "../ports.ts";
import { kubernetesEvent, slackMessage, topicMessage } from "./formats.ts";

export async function readReceiverSecret(
  { hub }: Ports,
  namespace: string,
  name: string,
): Promise<Record<string, string> & { url: string }> {
  const secret = await readFromHub(hub, "Secret", { namespace, name });
  if (!secret) throw new Error("the Secret does not exist");
  const keys = textValues(secret, true);
  if (!keys.url) throw new Error("the Secret has no key url");
  return { ...keys, url: keys.url.trim() };
}

async function postTo(ports: Ports, { secretName, format }: Receiver, notification: Notification): Promise<void> {
  const { namespace } = notification;
  const { url, signingKey } = await readReceiverSecret(ports, namespace, secretName);
  const body = JSON.stringify(format === "Slack" ? slackMessage(notification) : notification);
  const signature = signingKey && `sha256=${createHmac("sha256", signingKey.trim()).update(body).digest("hex")}`;
  const headers = { "content-type": "application/json", ...(signature && { "x-hashgate-signature": signature }) };
  await ports.messengers.post(namespace, url, headers, body);
}

/** Does nothing for a destination that has since been removed. @throws with a message that is safe to show */
export async function tell(
  ports: Ports,
  owner: OutboxOwner,
  destination: string,
  notification: Notification,
): Promise<void> {
  const { messengers, hub } = ports;
  if (destination === "EventBridge") return messengers.putEvent(notification);
  if (destination === "SNS")
    return messengers.hasTopic ? messengers.publish(JSON.stringify(topicMessage(notification))) : undefined;
  if (destination === "Kubernetes") {
    return createEvent(hub, owner.namespace, kubernetesEvent(notification, owner.uid)).catch((error: unknown) => {
      // The Event exists already if an earlier try lost its reply.
      if (!hasStatus(error, 409)) throw error;
    });
  }
  const receiver = owner.receivers?.find((each) => receiverId(each) === destination);
  if (receiver) await postTo(ports, receiver, notification);
}
