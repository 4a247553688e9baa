import * as z from "zod";
import { describeIssues } from "../api/common.ts";
import { parseJson, stringifyJson } from "../json/json.ts";

/** How one kind of record is stored: as the JSON `{"format": N, "value": …}`. */
export interface Format<T> {
  /** For error messages. */
  name: string;
  /** The newest version, which is the only one that is written. */
  schema: z.ZodType<T>;
  /** The first takes version 1 to version 2, and so on. Any change to `schema` needs one more. */
  migrations: ((older: unknown) => unknown)[];
}

/** A stored record is damaged, or a later release wrote it. Reading it again cannot help. */
export class UnreadableRecord extends Error {}

const envelopeSchema = z.object({ format: z.int().min(1), value: z.unknown() });

const newestVersion = ({ migrations }: Format<unknown>): number => migrations.length + 1;

export function encode<T>(format: Format<T>, value: T): string {
  return stringifyJson({ format: newestVersion(format), value });
}

/** `place` is the row or key that the text came from. An error never quotes the text, which may hold a secret. */
export function decode<T>(format: Format<T>, text: string, place: string): T {
  return decodeParsed(format, () => parseJson(text), place);
}

export function decodeParsed<T>(format: Format<T>, parse: () => unknown, place: string): T {
  try {
    const { format: version, value } = envelopeSchema.parse(parse());
    if (version > newestVersion(format)) {
      throw new UnreadableRecord(
        `The ${format.name} at ${place} has format ${version}, which a later hashgate wrote. Upgrade.`,
      );
    }
    return format.schema.parse(format.migrations.slice(version - 1).reduce((older, migrate) => migrate(older), value));
  } catch (error) {
    if (error instanceof SyntaxError) throw new UnreadableRecord(`The ${format.name} at ${place} is not JSON.`);
    if (!(error instanceof z.ZodError)) throw error;
    throw new UnreadableRecord(`The ${format.name} at ${place} is damaged: ${describeIssues(error, "value")}`);
  }
}
