import * as z from "zod";
import { remoteSource } from "../api/sources.ts";
import { commitNote, usedParts } from "../api/tools.ts";

const downloadSchema = z.object({
  /** A hash of the pin and of all that decides which files are used. */
  id: z.string(),
  /** A hash of the same without the pin. */
  selectionId: z.string().optional(),
  used: usedParts.optional(),
  /** Of the commit that the files were downloaded from. */
  note: commitNote.optional(),
  /** Where the files are in the bucket. Absent if there is an error. */
  key: z.string().optional(),
  error: z.string().optional(),
  /** The fault is in the files, so another download cannot help. */
  isInvalid: z.boolean().optional(),
  /** About a chart's dependency that was kept at the version which the Bundle had. */
  warning: z.string().optional(),
});

const resolvedSchema = z.object({ pin: z.string(), label: z.string() });

/** One source of a Bundle that is fetched, and what its host last said. */
export const remoteStateSchema = z.object({
  source: remoteSource,
  /** A hash of the ref and the version of its credentials. Sources that share it are polled together. */
  refId: z.string(),
  answer: z.union([
    resolvedSchema.extend({
      /** The host's highest version in the range, if that is lower than this one, which it has withdrawn. */
      offered: z.string().optional(),
      /** The polls since then have failed in a way that may pass, so this is the last answer before them. */
      outage: z.object({ sinceMs: z.number(), error: z.string() }).optional(),
    }),
    z.object({ error: z.string(), isTransient: z.boolean().optional() }),
  ]),
  /** The answer with which the Bundle was last valid. A range of versions does not go below it. */
  accepted: resolvedSchema.optional(),
  /** When the host first gave this answer. An answer to a question from before then is out of date. */
  answeredMs: z.number(),
  download: downloadSchema.optional(),
});

export type RemoteState = z.infer<typeof remoteStateSchema>;

export function asAccepted(remote: RemoteState): RemoteState {
  const { answer } = remote;
  return "error" in answer ? remote : { ...remote, accepted: { pin: answer.pin, label: answer.label } };
}
