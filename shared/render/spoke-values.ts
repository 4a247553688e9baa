import { namespaceName } from "../api/common.ts";
import { ManifestError } from "../manifest/error.ts";
import { cleanPath } from "../manifest/tree/used-files.ts";
import { fillPath, fillText } from "./placeholders.ts";
import {
  type Definition,
  type Definitions,
  type FollowedValues,
  missingValue,
  resolve,
  type SpokeFacts,
} from "./values.ts";
/** One spoke, and the Bundle's values with the followed ones filled in. */
export interface SpokeValues {
  spoke: SpokeFacts;
  definitions: Definitions;
  followed: FollowedValues;
  /** The number of the revision that is rendered. */
  revision: number;
  /** The APIs that the Bundle brought to the cluster with this revision or a later one. Its charts are not shown them. */
  hiddenApis?: string[];
}

export function define(placeholder: string, { spoke, definitions }: SpokeValues, origin: string): Definition {
  const definition = resolve(placeholder, definitions, spoke);
  if (!definition) throw missingValue(placeholder, origin, spoke.name);
  return definition;
}

/** Fills in a name or a path, which messages show. */
export function fillName(text: string, values: SpokeValues, origin: string): string {
  return fillText(
    text,
    (placeholder) => {
      const { value, isSecret } = define(placeholder, values, origin);
      if (!isSecret) return value;
      throw new ManifestError(
        `${origin}: \${hashgate:${placeholder}} comes from a Secret, and names and paths are not secret. Move it to a ConfigMap.`,
      );
    },
    origin,
  );
}

/** Fills in a source's path, and makes it relative to the top of the source. */
export function fillSourcePath(written: string, values: SpokeValues): string {
  const origin = "a source's path";
  return cleanPath(fillPath(written, (name) => fillName(name, values, origin), origin));
}

export function fillNamespace(written: string, values: SpokeValues, origin: string): string {
  const name = fillName(written, values, origin);
  if (namespaceName.safeParse(name).success) return name;
  throw new ManifestError(
    `${origin}: ${JSON.stringify(name.slice(0, 100))} is not a namespace's name. Correct the value.`,
  );
}
