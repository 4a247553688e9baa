import * as z from "zod";
import { hashJson } from "../json/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { readDocuments } from "../manifest/documents.ts";
import { ManifestError } from "../manifest/error.ts";
import { decodeText } from "../manifest/text.ts";
import { refuseUnreadableFile } from "../manifest/unreadable.ts";
import type { Conditional, FollowedValues } from "./values.ts";

// A chart's values files, as a revision or the followed values store them.

const documentSchema = z.object({
  values: z.custom<JsonObject>((value) => isJsonObject(value as Json)),
  /** JSON Pointers to the values that were encrypted, or came from a Secret. */
  secretPaths: z.array(z.string()).optional(),
});

/** An error fails only the spokes that read the file. */
const valuesFileSchema = z.union([z.object({ documents: z.array(documentSchema) }), z.object({ error: z.string() })]);

/** By path. */
export const valuesFilesSchema = z.record(z.string(), valuesFileSchema);

export type ValuesDocument = z.infer<typeof documentSchema>;
export type ValuesFile = z.infer<typeof valuesFileSchema>;
export type ValuesFiles = z.infer<typeof valuesFilesSchema>;

/** A file that was added after some revisions were made, for a spoke that had not joined yet. */
export interface LaterFile {
  /** The last revision that was made without it. */
  upTo: number;
  file: ValuesFile;
}

const FOLLOWED = "Files/";
const LATER = "LaterFiles/";

/** Does not depend on the source's address or place, so that an older revision finds the newest files. */
function sourceKey({ name, when }: Conditional<{ name?: string }>): string {
  return `${name ?? "chart"}${when ? `@${hashJson(when).slice(-6)}` : ""}`;
}

/** Where the followed values have a source's followed files, each as JSON under its path. */
export const followedFilesKey = (source: Conditional<{ name?: string }>): string => FOLLOWED + sourceKey(source);
/** The same for its later files. */
export const laterFilesKey = (source: Conditional<{ name?: string }>): string => LATER + sourceKey(source);

export const isFollowedFilesKey = (key: string): boolean => key.startsWith(FOLLOWED);
export const isLaterFilesKey = (key: string): boolean => key.startsWith(LATER);

/** The part of the followed values that are files. Undefined if there are none. */
export function filesAmong(followed: FollowedValues): FollowedValues | undefined {
  const entries = Object.entries(followed).filter(([key]) => isFollowedFilesKey(key) || isLaterFilesKey(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** `secretPathsOf` gives the secret values of the document with this index. */
export function readValuesFile(
  bytes: Uint8Array,
  name: string,
  secretPathsOf: (values: JsonObject, index: number) => string[] | undefined = () => undefined,
): ValuesFile {
  try {
    refuseUnreadableFile(bytes, name);
    const parsed = [...readDocuments(decodeText(bytes, name), name)].map(({ value }) => value);
    if (!parsed.every(isJsonObject)) return { error: `${name}: a values file must be a map. Correct it.` };
    return { documents: parsed.map((values, index) => ({ values, secretPaths: secretPathsOf(values, index) })) };
  } catch (error) {
    if (error instanceof ManifestError) return { error: error.message };
    throw error;
  }
}

export const hasSecretValues = (file: ValuesFile): boolean =>
  "documents" in file && file.documents.some(({ secretPaths }) => secretPaths?.length);
