import { API_VERSION } from "../../api/names.ts";
import { type Notification, SUBJECT_FIELDS } from "../../api/notifications.ts";
import type { JsonObject } from "../../json/json.ts";
import { withoutDigestsInMessages } from "../../render/digests.ts";

// Messages quote names, commits and servers' errors. None of that may become a link, a mention or markup.

const WARNINGS = ["Halted", "RolledBack", "Stalled", "Drifted", "Degraded", "Unreachable"];

function subjectOf(notification: Notification): { kind: string; name: string } {
  const [kind = "", field = "bundle"] = Object.entries(SUBJECT_FIELDS).find(([, each]) => notification[each]) ?? [];
  return { kind, name: notification[field] ?? "" };
}

/** Such as `hashgate/shop`. Other kinds than a Bundle are named too. */
function placeOf(notification: Notification): string {
  const { kind, name } = subjectOf(notification);
  return [notification.namespace, ...(kind === "Bundle" ? [] : [kind.toLowerCase()]), name].join("/");
}

const titleOf = (notification: Notification): string => `${placeOf(notification)}: ${notification.reason}`;
const textOf = ({ message, sourceRef }: Notification): string =>
  sourceRef ? `${message}\nSource: ${sourceRef}` : message;

const escaped = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export function slackMessage(notification: Notification): JsonObject {
  const section = (text: string): JsonObject => ({
    type: "section",
    text: { type: "plain_text", text: escaped(text).slice(0, 3000), emoji: false },
  });
  return {
    // This is what a phone shows.
    text: escaped(`${titleOf(notification)}. ${notification.message}`),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [section(titleOf(notification)), section(textOf(notification))],
  };
}

/** Amazon Q's custom notification. It has no plain text, so the message stands in a block of code that it cannot end. */
export function topicMessage(notification: Notification): JsonObject {
  const { id, revision, reason } = notification;
  const description = `\`\`\`${escaped(textOf(notification)).replaceAll("`", "'")}\`\`\``;
  return {
    version: "1.0",
    source: "custom",
    id,
    content: { textType: "client-markdown", title: titleOf(notification).slice(-250), description },
    metadata: { threadId: `${placeOf(notification)}/${revision ?? 0}`, eventType: reason },
  };
}

/** Named by the notice, so that sending it twice makes one Event. */
export function kubernetesEvent(notification: Notification, uid: string): JsonObject {
  const { id, time, namespace, reason, message } = notification;
  const { kind, name } = subjectOf(notification);
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${id}` },
    involvedObject: { apiVersion: API_VERSION, kind, namespace, name, uid },
    type: WARNINGS.includes(reason) ? "Warning" : "Normal",
    ...{ reason, message: withoutDigestsInMessages(message), count: 1, firstTimestamp: time, lastTimestamp: time },
    source: { component: "hashgate" },
  };
}
