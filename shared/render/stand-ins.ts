import { hashJson } from "../json/hash.ts";
import { differingPaths, type Path, toPointer, valueAt, withValue } from "../json/pointer.ts";
import type { VariantObject } from "./variant.ts";

// What stands for a chart's generated values in hashes and previews. No spoke is ever given it.

const isInBase64 = ({ manifest }: VariantObject, path: Path): boolean =>
  path[0] === "binaryData" || path.at(-1) === "caBundle" || (manifest.kind === "Secret" && path[0] === "data");

/** With `runId`, a field that an upgrade makes anew differs from that of any other render, so that a diff shows it. */
export function withStandIns(object: VariantObject, runId?: string): VariantObject {
  const { again, renewedPaths = [], ...rest } = object;
  if (!again) return object;
  const standInAt = (path: Path): string => {
    const pointer = toPointer(path);
    if (pointer === "/metadata/name")
      return `${String(valueAt(again, path)).replace(/[^-]*$/, "")}${hashJson(object.origin).slice(-5)}`;
    const text = runId && renewedPaths.includes(pointer) ? `generated-${runId.slice(0, 8)}` : "generated";
    return isInBase64(object, path) ? btoa(text) : text;
  };
  const paths = differingPaths(object.manifest, again).filter(
    (path) => typeof valueAt(object.manifest, path) !== "object",
  );
  return {
    ...rest,
    manifest: paths.reduce((result, path) => withValue(result, path, standInAt(path)), object.manifest),
  };
}
