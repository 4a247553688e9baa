import type { ToolObjects } from "../../api/tools.ts";
import type { JsonObject } from "../../json/json.ts";
import { differingPaths, overlaps, type Path, toPointer, valueAt, withValue } from "../../json/pointer.ts";
import { isFromCrdsFolder } from "../../manifest/defined-apis.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import { withoutEarlyMark } from "./helm-hooks.ts";
import { counterparts, readOutputIfValid } from "./helm-output.ts";

// Compares a render with another of the same release: its next upgrade, or what Helm installed.

type Objects = ToolObjects["objects"];

const generatedPaths = (manifest: JsonObject, again: JsonObject | undefined): Path[] =>
  differingPaths(manifest, again ?? manifest);

/**
 * Notes which generated fields the upgrade makes anew. `isSame` if it changes nothing else.
 * `upgrade` is undefined if Helm failed.
 */
export function compareWithUpgrade(
  installed: Objects,
  upgrade: string | undefined,
): { objects: Objects; isSame: boolean } {
  const upgraded = readOutputIfValid(upgrade ?? "") ?? [];
  const twins = counterparts(installed, upgraded);
  let isSame = upgraded.length === installed.length;
  const objects = installed.map((object, index) => {
    const generated = generatedPaths(object.manifest, object.again);
    const changed = differingPaths(object.manifest, twins[index]);
    isSame &&= changed.every((path) => generated.some((each) => toPointer(each) === toPointer(path)));
    const renewed = generated.filter((path) => changed.some((each) => overlaps(path, each)));
    return renewed.length > 0 ? { ...object, renewedPaths: renewed.map(toPointer) } : object;
  });
  return { objects, isSame };
}

/** Gives generated fields the values that Helm's own release has. `again` is a second run with the same inputs. */
export function asAdopted(
  made: Objects,
  again: string,
  adopted: string,
): { objects: Objects; matchesAdopted: boolean } {
  const installed = readOutputIfValid(adopted) ?? [];
  const [seconds, theirs] = [counterparts(made, readOutputIfValid(again) ?? []), counterparts(made, installed)];
  const objects = made.map((object, index) => {
    const paths = theirs[index] ? generatedPaths(object.manifest, seconds[index]) : [];
    const manifest = paths.reduce(
      (result, path) => withValue(result, path, valueAt(theirs[index], path)),
      object.manifest,
    );
    return { ...object, manifest };
  });
  // A release's manifests have neither its hooks nor its crds/.
  const isInRelease = (object: Objects[number]): boolean =>
    !isFromCrdsFolder(object) && manifestAnnotation(object.manifest, "helm.sh/hook") === undefined;
  const isAlike = (object: Objects[number], index: number): boolean =>
    !isInRelease(object) || differingPaths(withoutEarlyMark(object.manifest), theirs[index]).length === 0;
  return { objects, matchesAdopted: objects.every(isAlike) && objects.filter(isInRelease).length === installed.length };
}
