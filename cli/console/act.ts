import * as z from "zod";
import { objectName } from "../../shared/api/common.ts";
import { SET_KINDS } from "../../shared/api/sets.ts";

const target = z.union([
  z.strictObject({ kind: z.enum(["bundle", "spoke"]), name: objectName }),
  z.strictObject({ kind: z.literal("named"), names: z.array(objectName).min(1) }),
  z.strictObject({ kind: z.literal("all") }),
]);

const wave = z.string().max(253);

/** What a person asks for in the console. */
export const act = z.discriminatedUnion("action", [
  z.strictObject({ action: z.literal("approve"), bundle: objectName }),
  z.strictObject({ action: z.literal("approveSet"), kind: z.enum(SET_KINDS), name: objectName }),
  z.strictObject({ action: z.literal("promote"), bundle: objectName, revision: z.int(), wave }),
  z.strictObject({
    action: z.literal("rollback"),
    bundle: objectName,
    to: z.int().optional(),
    wave: wave.optional(),
    spoke: objectName.optional(),
    reason: z.string().max(200).optional(),
  }),
  z.strictObject({
    action: z.literal("pause"),
    target,
    /** As `--until` takes it. */
    until: z.string().max(40).optional(),
    reason: z.string().max(200).optional(),
  }),
  z.strictObject({ action: z.literal("resume"), target }),
]);

export type Act = z.infer<typeof act>;

export type ActOf<Action> = Extract<Act, { action: Action }>;
