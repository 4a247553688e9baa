import * as z from "zod";
import { labelSelector } from "./selector.ts";
import { duration } from "./units.ts";

const time = z.iso.datetime({ offset: true, error: "expected a time such as 2027-01-04T08:00:00Z" });

/** When a window is in force, and what that means. */
export const windowRule = z.object({
  type: z
    .enum(["Allow", "Deny"])
    .describe("Allow: spokes are written to only during the window. Deny: never during it. Deny wins."),
  schedule: z.string().max(200).optional().describe("When it starts, as five cron fields."),
  duration: duration.optional().describe("How long it lasts from each start."),
  timeZone: z
    .string()
    .max(200)
    .optional()
    .describe("The schedule's IANA time zone, or a placeholder such as ${hashgate:spoke.values.zone}. Default: UTC."),
  from: time.optional().describe("When a single period starts, in RFC 3339."),
  until: time.optional().describe("When it ends."),
});

export const deliveryWindowSpec = z
  .strictObject({
    spokeSelector: labelSelector.describe("The spokes that it applies to. {} is every spoke."),
    bundleSelector: labelSelector.optional().describe("The Bundles that it applies to, by their labels. Default: all."),
    ...windowRule.shape,
  })
  .refine(
    ({ schedule, duration, from, until }) =>
      schedule === undefined ? !duration && from && until : duration && !from && !until,
    "give either schedule and duration, or from and until",
  )
  .describe("When spokes may be written to.");

export type WindowRule = z.infer<typeof windowRule>;
