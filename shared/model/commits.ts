import * as z from "zod";
import type { Resolved } from "../api/tools.ts";

/** A commit that a Bundle's content comes from. `push --source-ref` does not say of which repository. */
export const commitRefSchema = z.object({
  commit: z.string(),
  repository: z.string().optional(),
  author: z.string().optional(),
  subject: z.string().optional(),
});

export type CommitRef = z.infer<typeof commitRefSchema>;

/** The id at the end of a label such as `main@0123abc…`. The pin itself may be that of an annotated tag. */
export const commitIn = (label: Resolved["label"] | undefined): string | undefined =>
  /(?:^|@)([0-9a-f]{40})$/.exec(label ?? "")?.[1];
