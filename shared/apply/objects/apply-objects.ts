import { HASH_ANNOTATION } from "../../api/names.ts";
import { byKind } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { hasStatus, type Metadata } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { isOwnedBy, ownerSelector } from "../../model/marks.ts";
import type { Position } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { kindNotServed, ObjectError } from "../attempt/errors.ts";
import { newEntry } from "../attempt/inventory.ts";
import { applyStage, defines, inStages, isNamespaceOrCrd } from "../attempt/order.ts";
import { isIfServed, removesItself, type Verdict, verdictFor } from "../attempt/verdict.ts";
import { droppedFields } from "../fields/dropped-fields.ts";
import type { DeliveryObjects } from "./delivery-objects.ts";
import { FailedObjects } from "./failed-objects.ts";
import type { Item } from "./send-object.ts";
import { entryAfterSkip, writeObject } from "./write-object.ts";

const ESTABLISH_POLLS_MS = [50, 100, 200, 400, 800, 1000, 1500, 2000, 3000, 5000];

type Located = Address & { wanted: RenderedObject };

/** `facts` are recorded in the object's inventory entry, whatever the outcome. */
type PhaseItem = Item & { facts: Partial<InventoryEntry> };

interface Phase extends Pick<Position, "sourcePhase" | "phase"> {
  objects: RenderedObject[];
  delivery: DeliveryObjects;
  /** Called before the first write. Returns false if the phase has to wait. */
  begin(): Promise<boolean>;
}

/**
 * Applies the objects of one phase in stages, which are groups of kinds: Namespaces and CRDs first, for example. An object
 * that fails blocks only the objects that need it.
 */
export function applyObjects(attempt: Attempt, phase: Phase): Promise<void> {
  return new Applier(attempt, phase).run();
}

/** After the inventory is lost, only the other objects' annotations show that a Job that deleted itself has run. */
export function isRecovery(
  { bundle, inventory }: Attempt,
  items: { wanted: RenderedObject; live?: Metadata }[],
): boolean {
  const lasting = items.filter(({ wanted }) => !removesItself(wanted));
  const areInPlace = lasting.every(
    ({ wanted, live }) =>
      live && isOwnedBy(live, bundle) && (live.annotations?.[HASH_ANNOTATION] ?? wanted.hash) === wanted.hash,
  );
  return inventory.size === 0 && lasting.length > 0 && areInPlace;
}

class Applier {
  readonly #attempt: Attempt;
  readonly #phase: Phase;
  readonly #objects: RenderedObject[];
  readonly #failed = new FailedObjects();
  readonly #namespacesAndCrds: RenderedObject[];
  readonly #ids = new Set<string>();
  #hasBegun = false;

  constructor(attempt: Attempt, phase: Phase) {
    this.#attempt = attempt;
    this.#phase = phase;
    this.#objects = phase.objects;
    this.#namespacesAndCrds = phase.delivery.all.filter(({ ref }) => isNamespaceOrCrd(ref));
  }

  async run(): Promise<void> {
    const { discovery } = this.#attempt.cluster;
    const addresses = await Promise.all(this.#objects.map(({ ref }) => discovery.locate(ref).catch(() => undefined)));
    const unserved = this.#objects.filter((wanted, index) => !addresses[index] && !this.#mayBeLeftOut(wanted));
    if (unserved.length === 0) return this.#apply(this.#objects);
    // Wait for earlier phases first: an operator in one of them may be about to install the CRD.
    if (!(await this.#begin())) return;
    // A custom resource can be read only once its CRD is there, so the first stage goes ahead by itself.
    await this.#apply(this.#objects.filter(({ ref }) => applyStage(ref) === 0));
    await this.#apply(this.#objects.filter(({ ref }) => applyStage(ref) > 0));
  }

  async #begin(): Promise<boolean> {
    this.#hasBegun ||= await this.#phase.begin();
    return this.#hasBegun;
  }

  #mayBeLeftOut(wanted: RenderedObject): boolean {
    return isIfServed(wanted) && !this.#crdFor(wanted);
  }

  async #apply(objects: RenderedObject[]): Promise<void> {
    const attempt = this.#attempt;
    const observed = await this.#observe(objects);
    if (!attempt.sequence) attempt.isRecovery = objects === this.#objects && isRecovery(attempt, observed);
    const judge = ({ wanted, live, entry }: Item): Verdict => verdictFor(wanted, live, entry, attempt.verdictFacts);
    const changedIds = new Set(observed.filter((item) => judge(item).reason === "HashChanged").map(({ id }) => id));
    // Edits in earlier phases count too, except in a forced attempt, which also writes unchanged objects.
    const earlierEdits = attempt.options.isForced ? [] : attempt.writes.filter(({ action }) => action === "configured");
    for (const { id } of earlierEdits) changedIds.add(id);
    const items = observed.map((item) => this.#withFacts(item, changedIds));
    const due = items.filter((item) => {
      const verdict = judge(item);
      if (verdict.action === "skip") this.#record(item, entryAfterSkip(item, verdict));
      return verdict.action !== "skip";
    });
    attempt.skippedCount += items.length - due.length;
    if (due.length === 0 || !(await this.#begin())) return;
    for (const item of due) attempt.inventory.set(item.id, pendingEntry(attempt, item));
    await attempt.saveProgress();
    for (const stage of inStages(due, ({ address }) => address)) await inParallel(stage, (item) => this.#write(item));
  }

  #withFacts(item: Item, changedIds: Set<string>): PhaseItem {
    const { delivery, phase, sourcePhase } = this.#phase;
    const facts = {
      ...delivery.factsFor(item, changedIds, this.#attempt.clock.now()),
      phase: phase || undefined,
      sourcePhase,
    };
    // The verdict and the apply body read a due restart from the entry, so there must be one.
    const entry = item.entry ?? (facts.restartToken ? newEntry(item.address, "Creating") : undefined);
    return { ...item, isHook: delivery.passiveHooks.has(item.wanted), facts, entry: entry && { ...entry, ...facts } };
  }

  #record({ id, facts }: PhaseItem, entry: InventoryEntry): void {
    this.#attempt.inventory.set(id, { ...entry, ...facts, restartToken: undefined });
  }

  /** Reads the metadata of the live objects, with one request for each kind where it can. */
  async #observe(objects: RenderedObject[]): Promise<Item[]> {
    const { cluster, inventory, bundle } = this.#attempt;
    await this.#waitForKinds(objects);
    const located = (await Promise.all(objects.map((wanted) => this.#locate(wanted)))).flat();
    const items: Item[] = [];
    await inParallel(byKind(located), async (kind) => {
      const isRecorded = kind.some((address) => inventory.get(objectId(address))?.state === "Applied");
      try {
        const live = await cluster.observe(kind, isRecorded ? ownerSelector(bundle) : undefined);
        for (const { wanted, ...address } of kind) {
          const id = objectId(address);
          items.push({ id, wanted, address, live: live.get(id), entry: inventory.get(id) });
        }
      } catch (error) {
        for (const { wanted } of kind) this.#fail(wanted, error);
      }
    });
    return items;
  }

  /** A CRD's kind appears in discovery once the CRD is Established. */
  async #waitForKinds(objects: RenderedObject[]): Promise<void> {
    const { cluster, clock } = this.#attempt;
    for (const waitMs of ESTABLISH_POLLS_MS) {
      // The server lists a new group a moment before it serves it, and answers 404 until then.
      const addresses = await Promise.all(
        objects.map(({ ref }) => cluster.discovery.locate(ref).catch((error: unknown) => !hasStatus(error, 404))),
      );
      const awaited = objects.filter((wanted, index) => {
        const crd = addresses[index] ? undefined : this.#crdFor(wanted);
        return crd && !this.#failed.has(crd);
      });
      if (awaited.length === 0) return;
      await clock.sleep(waitMs);
      for (const { ref } of awaited) cluster.discovery.forget(ref.apiVersion);
    }
  }

  async #locate(wanted: RenderedObject): Promise<Located[]> {
    const { inventory } = this.#attempt;
    try {
      const address = await this.#attempt.cluster.discovery.locate(wanted.ref);
      if (!address && !this.#mayBeLeftOut(wanted)) throw kindNotServed(wanted.ref);
      if (inventory.get(wanted.id)?.state === "NotServed") inventory.delete(wanted.id);
      if (!address) {
        // An object that was applied at a version that is no longer served keeps its entry, so it can still be pruned.
        if (!inventory.has(wanted.id)) inventory.set(wanted.id, newEntry(wanted.ref, "NotServed"));
        return [];
      }
      if (this.#ids.has(objectId(address))) {
        throw new ObjectError("Persistent", "Rejected", "its kind is cluster-scoped, so it is defined twice");
      }
      this.#ids.add(objectId(address));
      return [{ ...address, wanted }];
    } catch (error) {
      this.#fail(wanted, error);
      return [];
    }
  }

  async #write(item: PhaseItem): Promise<void> {
    const blocker = this.#failed.neededBy(item.wanted);
    try {
      if (blocker) throw new ObjectError("Transient", "Blocked", `it waits for ${blocker.id}`);
      this.#record(item, await writeObject(this.#attempt, item));
    } catch (error) {
      this.#fail(item.wanted, error);
    }
  }

  #fail(wanted: RenderedObject, cause: unknown): void {
    // The API server takes a moment to start using a CRD's new schema.
    const crd = this.#crdFor(wanted);
    const hasNewSchema = crd !== undefined && this.#attempt.writes.some(({ id }) => id === crd.id);
    this.#attempt.fail(wanted, cause, { mayBeTransient: hasNewSchema });
    this.#failed.add(wanted);
  }

  #crdFor({ ref }: RenderedObject): RenderedObject | undefined {
    return this.#namespacesAndCrds.find((other) => defines(other, ref));
  }
}

function pendingEntry({ bundle }: Attempt, item: PhaseItem): InventoryEntry {
  const { entry, address, facts } = item;
  const pending = { apiVersion: address.apiVersion, isPending: true, droppedFields: droppedFields(bundle, item) };
  return { ...(entry ?? newEntry(address, "Creating")), ...facts, ...pending };
}
