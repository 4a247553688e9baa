import { hash } from "node:crypto";
import pMap from "p-map";
import type { HubName } from "../api/names.ts";
import { hashJson } from "../json/hash.ts";
import type { ObjectRef } from "../manifest/identity.ts";
import { MIB } from "../manifest/limits.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { whyUndecided } from "../model/outline.ts";
import { assignmentsIn } from "../model/releases.ts";
import type { RevisionRef } from "../model/revision.ts";
import { CLAIMANTS_FORMAT, UNINDEXED_FORMAT, type Unindexed } from "../model/small-records.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { Content } from "../render/content.ts";
import { fixedRefs } from "../render/renderer.ts";
import { unlessMissing } from "./blobs.ts";
import { claimantsKey, unindexedPartition } from "./keys.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Row, Table } from "./storage.ts";

/** The slot of Bundles whose objects cannot be read off a revision: they are rendered, differ by spoke, or are too many. */
const VARYING = "anything";
/** The slot of Bundles that have had an edit which made no revision. While one has, nobody knows what it wants. */
const UNDECIDED = "undecided";
const MAX_SLOTS = 200;
const MAX_REVISION_BYTES = 2 * MIB;

/** Names share 65,536 slots, so the index stops growing however often objects are renamed. */
const slotOf = ({ namespace, name }: ObjectRef): string => hash("sha256", `${namespace}/${name}`).slice(0, 4);

/** Undefined if they are too many to list. */
function slotsOf(objects: ObjectRef[]): string[] | undefined {
  const slots = new Set(objects.filter(({ namespace }) => namespace).map(slotOf));
  return slots.size <= MAX_SLOTS ? [...slots] : undefined;
}

/** Every revision that the Bundle's claim on some spoke can come from, by key. */
function claimedRevisions(bundle: BundleState | undefined): Map<string, RevisionRef> {
  const revisions = bundle ? [...bundle.history.slice(0, 1), ...assignmentsIn(bundle)] : [];
  return new Map(revisions.map((revision) => [revision.key, revision]));
}

/** While this stays the same, the Bundle comes to want nothing new on a spoke that stays the same. */
function claimBasis(bundle: BundleState): string {
  const byHand = assignmentsIn(bundle).filter(({ via }) => via !== "Rollout");
  return hashJson({
    planId: bundle.planId,
    newest: bundle.history[0]?.key,
    followed: bundle.followed?.key,
    byHand: byHand.map(({ serial }) => serial),
  });
}

export interface Claimants {
  /** Some revision of these may have one of the objects. */
  named: Set<string>;
  /** The index does not know all that these want. */
  unindexed: Set<string>;
  /** These matter only if they are still undecided. */
  onceUndecided: Set<string>;
}

interface Sources {
  content(revision: RevisionRef): Promise<Content>;
}

/**
 * From a namespaced object to the Bundles that may want it, so that a prune need not ask them all. No Bundle is ever
 * taken off a slot. That costs a needless read, and never hides a claim.
 *
 * What a varying Bundle wants is known only once it is rendered, so it is added afterwards (workflows/index-claims.ts).
 * Until then the Bundle is marked as unindexed, or the Spoke lacks `hasIndexedClaims`, and a prune asks the Bundle.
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
  async claimants(spoke: SpokeState, objects: ObjectRef[]): Promise<Claimants | undefined> {
    const { namespace, hasIndexedClaims } = spoke;
    const slots = new Set(objects.map(slotOf));
    // Only a cluster knows a kind's scope, so a manifest with any namespace may stand for an object that has none.
    if (objects.some((ref) => !ref.namespace) || slots.size > MAX_SLOTS) return undefined;
    // Read before the slots, since a mark is removed only after they are written.
    const unindexed = hasIndexedClaims ? [...(await this.unindexed(namespace)).keys()] : await this.varying(namespace);
    const [undecided, ...named] = await this.#names(namespace, [UNDECIDED, ...slots]);
    return { named: new Set(named.flat()), unindexed: new Set(unindexed), onceUndecided: new Set(undecided) };
  }

  async varying(namespace: string): Promise<string[]> {
    return (await this.#names(namespace, [VARYING])).flat();
  }

  /** By the Bundle's name. */
  async unindexed(namespace: string): Promise<Map<string, Unindexed>> {
    const rows = await this.#table.query(unindexedPartition(namespace));
    return new Map(rows.map((row) => [row.key.sort, decodeRow(UNINDEXED_FORMAT, row)]));
  }

  mark({ namespace, name }: HubName): RowHandle<Unindexed> {
    return new RowHandle(this.#table, { partition: unindexedPartition(namespace), sort: name }, UNINDEXED_FORMAT);
  }

  /** It always writes, so that an indexer which has read the mark before cannot remove it. */
  async markUnindexed(bundle: HubName, { version, isFinal }: Unindexed): Promise<void> {
    await this.mark(bundle).update((last) => ({ version: Math.max(version, last?.version ?? 0), isFinal }));
  }

  /** Returns false, and adds nothing, if the objects are too many. */
  async add(bundle: HubName, objects: ObjectRef[]): Promise<boolean> {
    const slots = slotsOf(objects);
    if (slots) await this.#list(bundle, new Set(slots));
    return slots !== undefined;
  }

  /** Must have returned before `next` is written. */
  async announce(last: BundleState | undefined, next: BundleState): Promise<void> {
    if (!(last && whyUndecided(last))) await this.listIfUndecided(next);
    await this.#listNewRevisions(last, next);
    if (last && claimBasis(last) === claimBasis(next)) return;
    if ((await this.varying(next.namespace)).includes(next.name))
      await this.markUnindexed(next, { version: next.version, isFinal: false });
  }

  async #listNewRevisions(last: BundleState | undefined, next: BundleState): Promise<void> {
    const known = claimedRevisions(last);
    const added = [...claimedRevisions(next).values()].filter(({ key }) => !known.has(key));
    if (added.length === 0) return;
    const listed = await this.#slotsOf(last?.history.slice(0, 1) ?? [], []);
    await this.#list(next, (await this.#slotsOf(added, [VARYING])).difference(listed));
  }

  /** For the sweep. A row that has become unreadable, or was stalled by an earlier release, was never announced. */
  async listIfUndecided(bundle: BundleState): Promise<void> {
    if (whyUndecided(bundle)) await this.#list(bundle, new Set([UNDECIDED]));
  }

  /** `ifMissing` stands for the slots of a revision that is not in the bucket. */
  async #slotsOf(revisions: RevisionRef[], ifMissing: string[]): Promise<Set<string>> {
    const lists = await pMap(revisions, async (revision) => {
      if (revision.sizeBytes > MAX_REVISION_BYTES) return [VARYING];
      const content = await unlessMissing(this.#sources.content(revision));
      if (!content) return ifMissing;
      const refs = fixedRefs(content);
      return (refs && slotsOf(refs)) ?? [VARYING];
    });
    return new Set(lists.flat());
  }

  async #list({ namespace, name }: HubName, slots: Set<string>): Promise<void> {
    if (slots.size === 0) return;
    const rows = await this.#read(namespace, [...slots]);
    const add = (slot: string, index: number): Promise<boolean> =>
      this.#row(namespace, slot)
        .preload(rows[index])
        .update((names = []) => (names.includes(name) ? undefined : [...names, name]));
    await pMap(slots, add, { concurrency: 16 });
  }

  async #names(namespace: string, slots: string[]): Promise<string[][]> {
    return (await this.#read(namespace, slots)).map((row) => (row ? decodeRow(CLAIMANTS_FORMAT, row) : []));
  }

  #read(namespace: string, slots: string[]): Promise<(Row | undefined)[]> {
    return this.#readJoined(slots.map((slot) => claimantsKey(namespace, slot)));
  }

  #row(namespace: string, slot: string): RowHandle<string[]> {
    return new RowHandle(this.#table, claimantsKey(namespace, slot), CLAIMANTS_FORMAT);
  }
}
