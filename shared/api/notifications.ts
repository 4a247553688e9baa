import * as z from "zod";
import { namespaceName, objectName } from "./common.ts";

export const NOTICE_SOURCE = "hashgate.bundle";

/** Also the `detail-type` of the EventBridge event, and the reason of the Kubernetes Event. */
export const noticeReason = z.enum([
  "RolloutStarted",
  "WavePassed",
  "AwaitingApproval",
  "Halted",
  "RolledBack",
  "Succeeded",
  "Stalled",
  "Drifted",
  "Degraded",
  "Recovered",
]);

const receiver = z.strictObject({
  secretName: objectName.describe("A Secret in the Bundle's namespace with url, and optionally signingKey."),
  format: z.enum(["JSON", "Slack"]).optional().describe("What is posted. Default: JSON."),
  reasons: z.array(noticeReason).optional().describe("The transitions to report. Default: all."),
});

export const notifications = z
  .array(receiver)
  .max(10)
  .describe("Webhooks that are notified of the Bundle's transitions.");

/** The payload of the notify function, which only other functions call. */
export const notifyRequest = z.object({ namespace: namespaceName, name: objectName, sender: z.string() });

export type NoticeReason = z.infer<typeof noticeReason>;
export type Receiver = z.infer<typeof receiver>;
export type NotifyRequest = z.infer<typeof notifyRequest>;

/** The body that is posted to a webhook, and the `detail` of the EventBridge event. */
export interface Notification {
  /** The same each time that this transition is sent. */
  id: string;
  time: string;
  namespace: string;
  bundle: string;
  revision?: number;
  wave?: string;
  reason: NoticeReason;
  message: string;
  sourceRef?: string;
}
