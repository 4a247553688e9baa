import { valuesFilesOf } from "../../api/sources.ts";
import { canonicalJson } from "../../json/hash.ts";
import { parseJson } from "../../json/json.ts";
import { ManifestError } from "../../manifest/error.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { inventoryRef } from "../../model/delivery.ts";
import type { Content } from "../../render/content.ts";
import { helmLayers, placeOfValuesFile } from "../../render/find-values-file.ts";
import { type Recipe, sourcesFor } from "../../render/recipe.ts";
import { type FollowedValues, type SpokeFacts, withFollowedValues } from "../../render/values.ts";
import { isLaterFilesKey, type LaterFile, laterFilesKey } from "../../render/values-files.ts";
import type { LooseFiles } from "../../sources/open-sources.ts";
import type { Ports } from "../ports.ts";

// A cluster's values file is usually committed before the cluster joins, and after the revision that its wave has. No
// spoke that has joined reads such a file, so no gate has anything to say about it, and older revisions may use it.

/** The values files that these spokes read, each as its source's key and its path. */
function filesReadBy(spokes: SpokeFacts[], content: Content, recipe: Recipe, followed: FollowedValues): Set<string> {
  const definitions = withFollowedValues(content.definitions, followed);
  const read = new Set<string>();
  for (const spoke of spokes) {
    for (const chart of sourcesFor(recipe.sources, spoke).filter((source) => "archive" in source)) {
      for (const ref of helmLayers(recipe, chart, spoke).flatMap(valuesFilesOf)) {
        try {
          const place = placeOfValuesFile(recipe, chart, ref, { spoke, definitions, followed, revision: 0 });
          if (place) read.add(`${laterFilesKey(place.source)} ${place.path}`);
        } catch (error) {
          if (!(error instanceof ManifestError)) throw error;
        }
      }
    }
  }
  return read;
}

/** A later file follows the newest commit until a spoke that reads it has been written to. From then on it stays as it is. */
export async function withLaterFiles(
  { store }: Ports,
  stored: BundleState,
  { content, looseFiles }: { content: Content; looseFiles: LooseFiles[] },
  followed: FollowedValues,
): Promise<FollowedValues> {
  const candidates = looseFiles.filter(({ perSpoke }) => Object.keys(perSpoke).length > 0);
  const hasAny = candidates.length > 0 || Object.keys(followed).some(isLaterFilesKey);
  if (!content.recipe || !hasAny || stored.lastRevision === 0) return followed;

  const [spokes, deliveries] = await Promise.all([store.spokes(stored.namespace), store.deliveries(stored)]);
  const joined = spokes.filter(({ name }) => inventoryRef(deliveries.get(name)));
  const inUse = filesReadBy(joined, content, content.recipe, followed);

  const result = { ...followed };
  for (const [key, group] of Map.groupBy(looseFiles, laterFilesKey)) {
    const isInUse = (path: string): boolean => inUse.has(`${key} ${path}`);
    const kept = Object.entries(followed[key] ?? {}).filter(([path]) => isInUse(path));
    const waiting = group
      .flatMap(({ perSpoke }) => Object.entries(perSpoke))
      .filter(([path]) => !isInUse(path))
      .map(([path, file]) => {
        const known = followed[key]?.[path];
        const upTo = known ? (parseJson(known) as unknown as LaterFile).upTo : stored.lastRevision;
        return [path, canonicalJson({ upTo, file })];
      });
    if (kept.length + waiting.length > 0 || followed[key]) result[key] = Object.fromEntries([...kept, ...waiting]);
  }
  return result;
}
