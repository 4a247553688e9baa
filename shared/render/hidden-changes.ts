import type { ToolObjects } from "../api/tools.ts";
import { differingPaths, expand, overlaps, toPointer, valueAt } from "../json/pointer.ts";
import { isTarget } from "../manifest/identity.ts";
import { isSecretKind, writtenRef } from "../manifest/objects.ts";
import { scopedRef } from "../manifest/scope.ts";
import type { Setting } from "./object.ts";

/** bcrypt, and the other salted forms that htpasswd and crypt write. */
const SALTED_HASH = /\$(2[abxy]|apr1|[156])\$/;

/** Warns of each `ignoreFields` entry that keeps a chart's field although its value depends on the chart's inputs. */
export function hiddenChanges(
  objects: ToolObjects["objects"],
  rules: Setting["rules"],
  scope: Setting["scope"],
): string[] {
  const warnings = rules.ignoreFields.flatMap(({ target, paths: pointers }, index) =>
    objects.flatMap(({ manifest, again = manifest, origin }) => {
      if (!isTarget(target, scopedRef(writtenRef(manifest, origin), scope))) return [];
      const generated = differingPaths(manifest, again);
      const isHiding = (pointer: string): boolean =>
        expand(manifest, pointer).some((path) => {
          const value = valueAt(manifest, path);
          if (typeof value !== "string" || value === "") return false;
          const isSecretData = isSecretKind(manifest) && path[0] !== "metadata";
          if (!generated.some((each) => overlaps(each, path))) return isSecretData;
          const texts = [value, String(Buffer.from(value, "base64"))];
          return /checksum|hash/i.test(toPointer(path)) || texts.some((text) => SALTED_HASH.test(text));
        });
      return pointers
        .filter(isHiding)
        .map(
          (pointer) =>
            `spec.ignoreFields[${index}] keeps ${pointer} as it is, although the chart makes it from its values, so changes to those do not arrive. Remove that path: generated values need no setting.`,
        );
    }),
  );
  return [...new Set(warnings)];
}
