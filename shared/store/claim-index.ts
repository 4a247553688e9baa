import { hash } from "node:crypto";
import pMap from "p-map";
import type { ObjectRef } from "../manifest/identity.ts";
import { MIB } from "../manifest/limits.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { whyUndecided } from "../model/outline.ts";
import { assignmentsIn } from "../model/releases.ts";
import type { RevisionRef } from "../model/revision.ts";
import { CLAIMANTS_FORMAT } from "../model/small-records.ts";
import type { Content } from "../render/content.ts";
import { fixedRefs } from "../render/renderer.ts";
import { unlessMissing } from "./blobs.ts";
import { claimantsKey } from "./keys.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Row, Table } from "./storage.ts";

/** The slot of Bundles that may want anything: their objects' names differ by spoke, or are too many to list. */
const ANYTHING = "anything";
/** The slot of Bundles that have had an edit which made no revision. While one has, nobody knows what it wants. */
const UNDECIDED = "undecided";
const MAX_SLOTS = 200;
const MAX_REVISION_BYTES = 2 * MIB;

/** Names share 65,536 slots, so the index stops growing however often objects are renamed. */
const slotOf = ({ namespace, name }: ObjectRef): string => hash("sha256", `${namespace}/${name}`).slice(0, 4);

/** Every revision that the Bundle's claim on some spoke can come from, by key. */
function claimedRevisions(bundle: BundleState | undefined): Map<string, RevisionRef> {
  const revisions = bundle ? [...bundle.history.slice(0, 1), ...assignmentsIn(bundle)] : [];
  return new Map(revisions.map((revision) => [revision.key, revision]));
}

export interface Claimants {
  /** Some revision of these may have one of the objects. */
  named: Set<string>;
  /** These matter only if they are still undecided. */
  onceUndecided: Set<string>;
}

interface Sources {
  content(revision: RevisionRef): Promise<Content>;
}

/**
 * From a namespaced object to the Bundles that may want it, so that a prune need not ask them all. No Bundle is ever
 * taken off a slot. That costs a needless read, and never hides a claim.
 */
export class ClaimIndex {
  readonly #table: Table;
  readonly #readJoined: Table["getMany"];
  readonly #sources: Sources;

  constructor(table: Table, readJoined: Table["getMany"], sources: Sources) {
    this.#table = table;
    this.#readJoined = readJoined;
    this.#sources = sources;
  }

  /** Undefined if the index cannot tell, and every Bundle has to be asked. */
  async claimants(namespace: string, objects: ObjectRef[]): Promise<Claimants | undefined> {
    const slots = new Set(objects.map(slotOf));
    // Only a cluster knows a kind's scope, so a manifest with any namespace may stand for an object that has none.
    if (objects.some((ref) => !ref.namespace) || slots.size > MAX_SLOTS) return undefined;
    const rows = await this.#read(namespace, [UNDECIDED, ANYTHING, ...slots]);
    const [undecided, ...named] = rows.map((row) => (row ? decodeRow(CLAIMANTS_FORMAT, row) : []));
    return { named: new Set(named.flat()), onceUndecided: new Set(undecided) };
  }

  /** Must have returned before `next` is written. */
  async announce(last: BundleState | undefined, next: BundleState): Promise<void> {
    if (!(last && whyUndecided(last))) await this.listIfUndecided(next);
    const known = claimedRevisions(last);
    const added = [...claimedRevisions(next).values()].filter(({ key }) => !known.has(key));
    if (added.length === 0) return;
    const listed = await this.#slotsOf(last?.history.slice(0, 1) ?? [], []);
    await this.#list(next, (await this.#slotsOf(added, [ANYTHING])).difference(listed));
  }

  /** For the sweep. A row that has become unreadable, or was stalled by an earlier release, was never announced. */
  async listIfUndecided(bundle: BundleState): Promise<void> {
    if (whyUndecided(bundle)) await this.#list(bundle, new Set([UNDECIDED]));
  }

  /** `ifMissing` stands for the slots of a revision that is not in the bucket. */
  async #slotsOf(revisions: RevisionRef[], ifMissing: string[]): Promise<Set<string>> {
    const lists = await pMap(revisions, async (revision) => {
      if (revision.sizeBytes > MAX_REVISION_BYTES) return [ANYTHING];
      const content = await unlessMissing(this.#sources.content(revision));
      if (!content) return ifMissing;
      const refs = fixedRefs(content);
      const slots = refs && new Set(refs.filter(({ namespace }) => namespace).map(slotOf));
      return slots && slots.size <= MAX_SLOTS ? [...slots] : [ANYTHING];
    });
    return new Set(lists.flat());
  }

  async #list({ namespace, name }: BundleState, slots: Set<string>): Promise<void> {
    if (slots.size === 0) return;
    const rows = await this.#read(namespace, [...slots]);
    const add = (slot: string, index: number): Promise<boolean> =>
      this.#row(namespace, slot)
        .preload(rows[index])
        .update((names = []) => (names.includes(name) ? undefined : [...names, name]));
    await pMap(slots, add, { concurrency: 16 });
  }

  #read(namespace: string, slots: string[]): Promise<(Row | undefined)[]> {
    return this.#readJoined(slots.map((slot) => claimantsKey(namespace, slot)));
  }

  #row(namespace: string, slot: string): RowHandle<string[]> {
    return new RowHandle(this.#table, claimantsKey(namespace, slot), CLAIMANTS_FORMAT);
  }
}
