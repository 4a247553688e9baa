import * as z from "zod";
import { namespaceName, objectName } from "./common.ts";

export const NOTICE_SOURCE = "hashgate.bundle";
/** For Spokes and SpokeSets. */
export const SPOKE_NOTICE_SOURCE = "hashgate.spoke";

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
  "Unreachable",
  "Reachable",
]);

export const receiver = z
  .strictObject({
    secretName: objectName.describe(
      "A Secret in the Bundle's namespace with url, and a signingKey or a Git host's token.",
    ),
    format: z
      .enum(["JSON", "Slack", "GitHub", "GitLab"])
      .optional()
      .describe("What is posted: a message or, to a Git host, commit statuses. Default: JSON."),
    reasons: z.array(noticeReason).optional().describe("The transitions to report. Default: all."),
  })
  .refine((given) => !(given.reasons && isGitHost(given)), "commit statuses take no reasons");

export function isGitHost({ format }: { format?: string }): boolean {
  return format === "GitHub" || format === "GitLab";
}

export const notifications = z
  .array(receiver)
  .max(10)
  .describe("Webhooks that are notified of the Bundle's transitions.");

/** The payload of the notify function, which only other functions call. */
export const notifyRequest = z.object({
  kind: z.enum(["Bundle", "BundleSet", "Spoke", "SpokeSet"]),
  namespace: namespaceName,
  name: objectName,
  sender: z.string(),
});

export type NoticeReason = z.infer<typeof noticeReason>;
export type Receiver = z.infer<typeof receiver>;
export type NotifyRequest = z.infer<typeof notifyRequest>;
/** The object that a notification is about. */
export type NoticeSubject = Omit<NotifyRequest, "sender">;

/** The field of a notification that has the name of its subject. */
export const SUBJECT_FIELDS = {
  Bundle: "bundle",
  BundleSet: "bundleSet",
  Spoke: "spoke",
  SpokeSet: "spokeSet",
} as const;

/** The body that is posted to a webhook, and the `detail` of the EventBridge event. */
export interface Notification extends Partial<Record<(typeof SUBJECT_FIELDS)[NoticeSubject["kind"]], string>> {
  /** The same each time that this transition is sent. */
  id: string;
  time: string;
  namespace: string;
  revision?: number;
  wave?: string;
  reason: NoticeReason;
  message: string;
  sourceRef?: string;
}
