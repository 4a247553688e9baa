import * as z from "zod";
import { namespaceName, objectName } from "./common.ts";
import { labelSelector } from "./selector.ts";

const time = z.number().min(0).max(Date.UTC(9999, 0));

/** The payload of the view function, which only the command line calls. It contains no manifest and no value. */
export const viewRequest = z.strictObject({
  namespace: namespaceName,
  question: z.enum([
    ...["summaries", "report", "why", "history", "render", "maskedFleet"],
    ...["pulse", "spokes", "board", "holding", "images", "sets", "record"],
  ] as const),
  /** The Bundle. Empty for a question about the whole namespace. */
  name: objectName.or(z.literal("")),
  spoke: objectName.optional(),
  revision: z.int().optional(),
  selector: labelSelector.optional(),
  sinceMs: time.optional(),
  untilMs: time.optional(),
});

export type ViewRequest = z.infer<typeof viewRequest>;

/** The answer's JSON is compressed, since Lambda returns at most 6 MB. */
export type ViewResult = { gzip: string } | { refusal: string };

/** The payload of the keys function, which only the view function calls: a Bundle's name. */
export const keysRequest = z.strictObject({ namespace: namespaceName, name: objectName });

/** The names of the keys of each Secret that a Bundle reads. */
export type SecretKeys = [secret: string, keys: string[]][];
