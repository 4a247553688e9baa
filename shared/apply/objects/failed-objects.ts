import type { RenderedObject } from "../../render/object.ts";
import { applyStage, isContainer, needs, WEBHOOK_STAGE } from "../attempt/order.ts";
import { namedIds } from "../attempt/references.ts";

/** The objects that could not be applied, kept so that thousands of them do not slow each later write. */
export class FailedObjects {
  readonly #byId = new Map<string, RenderedObject>();
  readonly #containers: RenderedObject[] = [];

  add(object: RenderedObject): void {
    this.#byId.set(object.id, object);
    if (isContainer(object.ref)) this.#containers.push(object);
  }

  has(object: RenderedObject): boolean {
    return this.#byId.has(object.id);
  }

  /** One of them that the object has to wait for. */
  neededBy(object: RenderedObject): RenderedObject | undefined {
    if (this.#byId.size === 0) return undefined;
    const candidates =
      applyStage(object.ref) === WEBHOOK_STAGE
        ? [...this.#byId.values()]
        : [...this.#containers, ...[...namedIds(object.manifest)].flatMap((id) => this.#byId.get(id) ?? [])];
    return candidates.find((other) => needs(object, other));
  }
}
