import * as z from "zod";
import type { Format } from "./format.ts";
import { driftSchema } from "./inventory.ts";
import { unchanged } from "./migrations/from-v2.ts";

const auditRoundSchema = z.object({
  spokes: z.array(z.string()),
  /** `hashgate audit` is waiting, so the findings are stored. */
  isReported: z.boolean(),
});

const spokeAuditSchema = z.object({
  spoke: z.string(),
  /** Unverified: the spoke did not respond, refused a request, or had a delivery under way. */
  outcome: z.enum(["Clean", "Drifted", "Degraded", "Rebuilt", "Unverified"]),
  message: z.string().optional(),
  drifts: z.array(z.object({ bundle: z.string(), id: z.string(), ...driftSchema.shape })),
  /** The monitored Bundles that are no longer healthy here, if there are any. */
  degraded: z.array(z.object({ bundle: z.string(), message: z.string() })).optional(),
});

export type AuditRound = z.infer<typeof auditRoundSchema>;
export type SpokeAudit = z.infer<typeof spokeAuditSchema>;

export const AUDIT_ROUND_FORMAT: Format<AuditRound> = { name: "audit", schema: auditRoundSchema, migrations: [] };

export const AUDIT_SPOKES_FORMAT: Format<string[]> = { name: "audit", schema: z.array(z.string()), migrations: [] };

export const AUDIT_FINDINGS_FORMAT: Format<SpokeAudit[]> = {
  name: "audit findings",
  schema: z.array(spokeAuditSchema),
  migrations: [unchanged],
};

export const AUDIT_END_FORMAT: Format<true> = { name: "audit", schema: z.literal(true), migrations: [] };
