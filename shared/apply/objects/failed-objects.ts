import type { RenderedObject } from "../../render/object.ts";
import { applyStage, isNamespaceOrCrd, needs, WEBHOOK_STAGE } from "../attempt/order.ts";
import { namedIds } from "../attempt/references.ts";

/** The objects that could not be applied, indexed so that thousands of them do not slow each later write. */
export class FailedObjects {
  readonly #byId = new Map<string, RenderedObject>();
  readonly #namespacesAndCrds: RenderedObject[] = [];

  add(object: RenderedObject): void {
    this.#byId.set(object.id, object);
    if (isNamespaceOrCrd(object.ref)) this.#namespacesAndCrds.push(object);
  }

  has(object: RenderedObject): boolean {
    return this.#byId.has(object.id);
  }

  /** Returns a failed object that this object has to wait for, if there is one. */
  neededBy(object: RenderedObject): RenderedObject | undefined {
    if (this.#byId.size === 0) return undefined;
    const candidates =
      applyStage(object.ref) === WEBHOOK_STAGE
        ? [...this.#byId.values()]
        : [...this.#namespacesAndCrds, ...[...namedIds(object.manifest)].flatMap((id) => this.#byId.get(id) ?? [])];
    return candidates.find((other) => needs(object, other));
  }
}
