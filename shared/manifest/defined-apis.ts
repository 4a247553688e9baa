import { getField, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";

/** Helm installs a chart's `crds/` before it renders the templates. */
export const isFromCrdsFolder = ({ origin }: { origin: string }): boolean =>
  /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(origin);

/** What a cluster serves once it has this CRD, such as `example.test/v1` and `example.test/v1/Blob`. Empty for any other object. */
export function definedApis(manifest: JsonObject): string[] {
  const versions = valueAt(manifest, ["spec", "versions"]);
  if (manifest.kind !== "CustomResourceDefinition" || !Array.isArray(versions)) return [];
  const [group, kind] = [valueAt(manifest, ["spec", "group"]), valueAt(manifest, ["spec", "names", "kind"])];
  const served = versions.filter((version) => getField(version, "served") === true);
  return served
    .map((version) => `${group}/${getField(version, "name")}`)
    .flatMap((apiVersion) => [apiVersion, `${apiVersion}/${kind}`]);
}
