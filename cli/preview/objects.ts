import { structuredPatch } from "diff";
import type { Policy } from "../../shared/api/bundle-policy.ts";
import { deletesItsClaims, isDataKind } from "../../shared/apply/objects/data.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { expand, type Path, valueAt, withValue } from "../../shared/json/pointer.ts";
import { formatYaml } from "../../shared/manifest/format-yaml.ts";
import { readPruneChoice } from "../../shared/manifest/roles.ts";
import { secretPlaces, withMasks } from "../../shared/render/mask.ts";
import type { RenderedObject } from "../../shared/render/renderer.ts";
import { MASK } from "../../shared/render/secret-keys.ts";

export interface ObjectChange {
  id: string;
  /** `kept` left the sources and stays on the spoke. */
  action: "created" | "changed" | "pruned" | "kept";
  /** Unified hunks of the YAML, with secrets masked. */
  diff: string[];
  /** Set if no earlier wave will have run this form of it: the first fields that are new, or none if the whole object is. */
  untriedFields?: string[];
}

const DIFF_TIMEOUT_MS = 2000;

/** An update leaves ignored fields and generated names as they are on the spoke, whatever the manifest says. */
export function updatedPart(manifest: JsonObject, { ignoredPaths, generatedNames }: RenderedObject): JsonObject {
  return [...ignoredPaths, ...generatedNames.map(({ path }) => path)].reduce(
    (rest, pointer) => expand(rest, pointer).reduceRight((less, path) => withValue(less, path, undefined), rest),
    manifest,
  );
}

function maskedYamlPair(before: RenderedObject | undefined, after: RenderedObject): [string, string] {
  // What is secret on either side is masked on both.
  const places = [...(before ? secretPlaces(before) : []), ...secretPlaces(after)];
  const maskAt = (path: Path): string => {
    const [old, fresh] = [valueAt(before?.manifest, path), valueAt(after.manifest, path)];
    return old === undefined || hashJson(old) === hashJson(fresh) ? MASK : `${MASK} (changed)`;
  };
  const fresh = withMasks(after.manifest, places, maskAt);
  if (!before) return ["", formatYaml(fresh)];
  return [formatYaml(updatedPart(withMasks(before.manifest, places), after)), formatYaml(updatedPart(fresh, after))];
}

export function diffHunks(before: RenderedObject | undefined, after: RenderedObject): string[] {
  const patch = structuredPatch("", "", ...maskedYamlPair(before, after), "", "", {
    context: 3,
    timeout: DIFF_TIMEOUT_MS,
  });
  if (!patch) return ["@@ too different to show line by line @@"];
  if (patch.hunks.length === 0) return ["@@ only the rules for which of its fields count @@"];
  return patch.hunks.flatMap(({ newStart, lines }) => [`@@ line ${newStart} @@`, ...lines]);
}

type PrunePolicy = Pick<Policy, "prune" | "foreignAnnotations">;

function isKept({ ref, manifest }: RenderedObject, { prune, foreignAnnotations }: PrunePolicy): boolean {
  const choice = readPruneChoice(valueAt(manifest, ["metadata", "annotations"]), foreignAnnotations);
  return !prune || (choice === undefined ? isDataKind(ref) || deletesItsClaims(ref, manifest) : choice !== "true");
}

/** Compares renderings. Most spokes share their objects, so each pair is diffed once. */
export class ObjectComparer {
  readonly #hunks = new Map<string, string[]>();

  compare(before: RenderedObject[], after: RenderedObject[], policy: PrunePolicy): ObjectChange[] {
    const left = new Map(before.map((object) => [object.id, object]));
    const written = after.flatMap((object): ObjectChange[] => {
      const old = left.get(object.id);
      left.delete(object.id);
      if (old?.hash === object.hash) return [];
      return [
        { id: object.id, action: old ? "changed" : "created", diff: before.length > 0 ? this.#diff(old, object) : [] },
      ];
    });
    const removed = [...left.values()].map(
      (object): ObjectChange => ({ id: object.id, action: isKept(object, policy) ? "kept" : "pruned", diff: [] }),
    );
    return [...written, ...removed];
  }

  #diff(before: RenderedObject | undefined, after: RenderedObject): string[] {
    const key = `${before?.hash} ${after.hash}`;
    const hunks = this.#hunks.get(key) ?? diffHunks(before, after);
    this.#hunks.set(key, hunks);
    return hunks;
  }
}
