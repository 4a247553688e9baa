import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { policy } from "../api/bundle-policy.ts";
import { SPOKES_PER_DRY_RUN } from "../api/dry-run.ts";
import { type Json, parseJson, stringifyJson } from "../json/json.ts";
import { MIB } from "../manifest/limits.ts";
import { renderedObjectSchema } from "./content.ts";

const batchSchema = z.object({
  policy,
  /** Each is listed once, however many spokes get it. */
  objects: z.array(renderedObjectSchema),
  spokes: z
    .array(
      z.object({
        name: z.string(),
        /** Indexes into `objects`. */
        written: z.array(z.int()),
        /** Those of `written` that the spoke does not have yet. */
        createdIds: z.array(z.string()),
        deleted: z.array(renderedObjectSchema.shape.ref),
      }),
    )
    .max(SPOKES_PER_DRY_RUN),
});

/** What `diff --server` sends to the `control` function. It is never stored. */
export type DryRunBatch = z.infer<typeof batchSchema>;

const MAX_UNPACKED_BYTES = 128 * MIB;

export function packBatch(batch: DryRunBatch): string {
  return gzipSync(stringifyJson(batch as unknown as Json)).toString("base64");
}

export function unpackBatch(packed: string): DryRunBatch {
  const bytes = gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: MAX_UNPACKED_BYTES });
  return batchSchema.parse(parseJson(bytes.toString()));
}
