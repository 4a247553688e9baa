import * as z from "zod";
import { type EventDetail, eventDetail } from "../shared/api/events.ts";
import { pushedRepository } from "../shared/api/pushes.ts";
import { handlePlan } from "../shared/workflows/plan/handler.ts";
import { planPushes } from "../shared/workflows/plan/plan-pushes.ts";
import { lambdaHandler } from "./runtime.ts";

const messages = z.object({ Records: z.array(z.object({ messageId: z.string(), body: z.string() })) });

function parseEvent(body: string): { detail?: EventDetail; pushed?: string } {
  try {
    const event = JSON.parse(body);
    const pushed = pushedRepository(event);
    return pushed ? { pushed } : { detail: eventDetail.parse(event.detail) };
  } catch {
    return {};
  }
}

/** SQS redelivers only the messages that are reported as failed, and finally moves them to the dead-letter queue. */
export const handler = lambdaHandler(messages, async (ports, { Records }) => {
  const all = Records.map(({ messageId, body }) => ({ messageId, ...parseEvent(body) }));
  const received = all.filter(({ pushed }) => !pushed);
  for (const { messageId, detail } of received) {
    if (!detail) ports.log("warn", "a message is not one of the forwarder's events", { messageId });
  }
  const failed = await handlePlan(
    ports,
    received.flatMap(({ detail }) => detail ?? []),
  );
  await planPushes(
    ports,
    all.flatMap(({ pushed }) => pushed ?? []),
  );
  const failures = received.filter(({ detail }) => !detail || failed.includes(detail));
  return { batchItemFailures: failures.map(({ messageId }) => ({ itemIdentifier: messageId })) };
});
