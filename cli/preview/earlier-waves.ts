import { leafPaths } from "../../shared/apply/fields/differences.ts";
import { toPointer, valueAt } from "../../shared/json/pointer.ts";
import type { RenderedObject } from "../../shared/render/object.ts";
import { maskedPath } from "../../shared/render/secret-keys.ts";
import { updatedPart } from "./objects.ts";

const MAX_FIELDS_SHOWN = 3;

/** What the waves so far will have run, to tell when a later wave is the first to get some value. */
export class EarlierWaves {
  /** By id, and then by hash. */
  readonly #objects = new Map<string, Map<string, RenderedObject>>();
  readonly #answers = new Map<string, string[] | undefined>();

  add(objects: RenderedObject[]): void {
    for (const object of objects) {
      const forms = this.#objects.get(object.id) ?? new Map<string, RenderedObject>();
      this.#objects.set(object.id, forms.set(object.hash, object));
    }
    this.#answers.clear();
  }

  /**
   * The changed fields whose new value no spoke of an earlier wave will have. Empty if none will have the object at all.
   * Undefined if there are no such fields, or no earlier wave.
   */
  untriedFields(before: RenderedObject | undefined, after: RenderedObject): string[] | undefined {
    const key = `${after.id} ${before?.hash} ${after.hash}`;
    if (!this.#answers.has(key)) this.#answers.set(key, this.#findUntried(before, after));
    return this.#answers.get(key);
  }

  #findUntried(before: RenderedObject | undefined, after: RenderedObject): string[] | undefined {
    const forms = this.#objects.get(after.id);
    if (this.#objects.size === 0 || forms?.has(after.hash)) return undefined;
    if (!forms) return [];
    const [old, fresh] = [before && updatedPart(before.manifest, after), updatedPart(after.manifest, after)];
    const untried = [...leafPaths(fresh), ...leafPaths(old)].filter((path) => {
      const value = valueAt(fresh, path);
      return value !== valueAt(old, path) && !forms.values().some(({ manifest }) => valueAt(manifest, path) === value);
    });
    const pointers = untried.map((path) => toPointer(maskedPath(before ? maskedPath(path, before) : path, after)));
    return untried.length > 0 ? [...new Set(pointers)].slice(0, MAX_FIELDS_SHOWN) : undefined;
  }
}
