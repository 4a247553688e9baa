import type { InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";
import { isWorkload, namedIds } from "../attempt/references.ts";
import { restartsOnChange } from "../fields/restart-token.ts";
import type { Item } from "./send-object.ts";

type Facts = Pick<InventoryEntry, "namedBy" | "restartInputs" | "restartToken">;

const MAX_NAMED_BY = 20;

/** The ordinary objects and passive hooks of a delivery, across all phases, and the references between them. */
export class DeliveryObjects {
  readonly all: RenderedObject[];
  readonly passiveHooks: Set<RenderedObject>;
  readonly #byId: Map<string, RenderedObject>;
  readonly #namedBy = new Map<string, string[]>();

  constructor(ordinary: RenderedObject[], passiveHooks: RenderedObject[]) {
    const objects = [...ordinary, ...passiveHooks];
    this.passiveHooks = new Set(passiveHooks);
    this.all = objects;
    this.#byId = new Map(objects.map((object) => [object.id, object]));
    for (const { id: workload, manifest } of objects.filter(({ ref }) => isWorkload(ref))) {
      for (const id of namedIds(manifest)) {
        if (!this.#namedBy.get(id)?.push(workload)) this.#namedBy.set(id, [workload]);
      }
    }
  }

  /** What an entry records about other objects. `changedIds` reveal an edit even where no earlier hash was recorded. */
  factsFor({ wanted, live, entry }: Item, changedIds: Set<string>, nowMs: number): Facts {
    const namedBy = [...new Set([...(this.#namedBy.get(wanted.id) ?? []), ...(entry?.namedBy ?? [])])].slice(
      0,
      MAX_NAMED_BY,
    );
    const facts = { namedBy: namedBy.length > 0 ? namedBy : undefined };
    if (!restartsOnChange(wanted)) return { ...facts, restartInputs: undefined, restartToken: undefined };
    const inputs = [...namedIds(wanted.manifest)]
      .flatMap((id) => this.#byId.get(id) ?? [])
      .filter(({ ref }) => ref.kind === "ConfigMap" || ref.kind === "Secret");
    const hasChanged = ({ id, hash }: RenderedObject): boolean => {
      const before = entry?.restartInputs?.[id];
      return before === undefined ? changedIds.has(id) : before !== hash;
    };
    return {
      ...facts,
      restartInputs: Object.fromEntries(inputs.map(({ id, hash }) => [id, hash])),
      // The token is a timestamp, because a digest would let anyone who reads the workload test guesses at a secret.
      restartToken: live && inputs.some(hasChanged) ? nowMs.toString(36) : entry?.restartToken,
    };
  }
}
