import { HOOK_RUN_ANNOTATION } from "../../api/names.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import { qualifiedName } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { newEntry } from "../attempt/inventory.ts";
import { isNamespaceOrCrd, possibleIds } from "../attempt/order.ts";
import type { Claim } from "../attempt/request.ts";
import { containsData } from "../objects/data.ts";
import { containsAny } from "../objects/in-use.ts";
import { stopSharingNamespace } from "../objects/shared-namespace.ts";
import { forget, inRemovalOrder, type Leftover } from "./leftovers.ts";
import { type PruneFacts, type PruneVerdict, pruneVerdictFor } from "./prune-verdict.ts";

/** Gathers the facts for each leftover's verdict, and records the verdicts that leave the object in place. */
export class LeftoverJudge {
  readonly #attempt: Attempt;
  /** What any Bundle wants on this cluster, this one included, and what others have delivered. */
  readonly #wanted: ObjectRef[];
  readonly #others: { claim: Claim; ids: Set<string> }[];
  /** The claims that may be incomplete, sorted by name. */
  readonly #unknown: Claim[];

  private constructor(attempt: Attempt, wanted: ObjectRef[], claims: Claim[]) {
    this.#attempt = attempt;
    this.#wanted = [...wanted, ...claims.flatMap(({ refs }) => refs)];
    this.#others = claims.map((claim) => ({ claim, ids: possibleIds(claim.refs) }));
    this.#unknown = claims
      .filter(({ whyUnknown }) => whyUnknown)
      .sort((a, b) => qualifiedName(a.bundle).localeCompare(qualifiedName(b.bundle)));
  }

  static async read(attempt: Attempt, leftovers: Leftover[], objects: RenderedObject[]): Promise<LeftoverJudge> {
    const hasNamespaceOrCrd = leftovers.some(isNamespaceOrCrd);
    const claims = await attempt.claims.others(hasNamespaceOrCrd ? undefined : leftovers);
    const recorded = hasNamespaceOrCrd ? await attempt.claims.heldByOthers() : [];
    return new LeftoverJudge(attempt, [...objects.map(({ ref }) => ref), ...recorded], claims);
  }

  /** Returns the leftovers that are to be deleted or are being finalized. */
  async sortOut(leftovers: Leftover[]): Promise<Leftover[]> {
    const leaving: Leftover[] = [];
    // Namespaces and CRDs are judged last, once it is known which of their objects are kept.
    for (const leftover of inRemovalOrder(leftovers).flat()) {
      const verdict = await this.#verdictFor(leftover);
      if (verdict.action === "delete" || verdict.action === "await") leaving.push(leftover);
      else await this.#leaveInPlace(leftover, verdict);
    }
    return leaving;
  }

  async #verdictFor(leftover: Leftover): Promise<PruneVerdict> {
    const attempt = this.#attempt;
    const { live, entry } = leftover;
    const id = objectId(leftover);
    // It was an ordinary object, became a hook, and has not been recreated since.
    if (entry.state === "Hook" && !live?.annotations?.[HOOK_RUN_ANNOTATION]) return { action: "forget" };
    const facts: PruneFacts = {
      bundle: attempt.bundle,
      isPruning: attempt.options.prune,
      foreignAnnotations: attempt.options.foreignAnnotations,
      isWantedByOther: this.#claimsOn(leftover).length > 0,
      mayBeWantedByOther: this.#unknown.length > 0,
      wasMarkedToKeep: attempt.options.keptIds.includes(id),
      containsData: false,
      isInUse: await this.#isInUse(leftover),
    };
    const verdict = pruneVerdictFor(leftover, live, facts);
    if ((verdict.action !== "delete" && verdict.action !== "defer") || !live) return verdict;
    return pruneVerdictFor(leftover, live, { ...facts, containsData: await containsData(attempt, leftover, live) });
  }

  #claimsOn(leftover: Leftover): Claim[] {
    return this.#others.filter(({ ids }) => ids.has(objectId(leftover))).map(({ claim }) => claim);
  }

  async #isInUse(leftover: Leftover): Promise<boolean> {
    if (!isNamespaceOrCrd(leftover)) return false;
    const { cluster, inventory } = this.#attempt;
    const staying = [...inventory.values()].filter(
      ({ state }) => state === "Kept" || state === "Ignored" || state === "HandedOver",
    );
    return containsAny(cluster, leftover, [...this.#wanted, ...staying]);
  }

  async #leaveInPlace(leftover: Leftover, verdict: PruneVerdict): Promise<void> {
    const attempt = this.#attempt;
    const id = objectId(leftover);
    const { phase, sourcePhase, namedBy } = leftover.entry;
    if (verdict.action === "keep") {
      attempt.inventory.set(id, {
        ...newEntry(leftover, "Kept"),
        keepReason: verdict.reason,
        phase,
        sourcePhase,
        namedBy,
      });
    }
    if (verdict.action === "ignore") attempt.inventory.set(id, newEntry(leftover, "Ignored"));
    if (verdict.action === "defer") this.#defer(leftover);
    if (verdict.action === "handOver") await this.#handOver(leftover);
    if (verdict.action === "forget") {
      if (leftover.entry.state === "Shared" && attempt.options.prune) await stopSharingNamespace(attempt, leftover);
      forget(attempt, leftover.entry);
    }
  }

  /** It is checked again when that Bundle's claim changes, or by an audit if that is in another hub namespace. */
  #defer(leftover: Leftover): void {
    const attempt = this.#attempt;
    const [claim] = this.#unknown as [Claim];
    const isSibling = claim.bundle.namespace === attempt.bundle.namespace;
    if (isSibling) attempt.noteHandover(claim);
    const { phase, sourcePhase, namedBy } = leftover.entry;
    const deferredFor = `the Bundle ${isSibling ? claim.bundle.name : qualifiedName(claim.bundle)} ${claim.whyUnknown}`;
    attempt.inventory.set(objectId(leftover), {
      ...newEntry(leftover, "Deferred"),
      deferredFor,
      phase,
      sourcePhase,
      namedBy,
    });
  }

  async #handOver(leftover: Leftover): Promise<void> {
    const attempt = this.#attempt;
    const { bundle } = attempt;
    const id = objectId(leftover);
    for (const claim of this.#claimsOn(leftover)) {
      // Bundles watch only their own hub namespace. If one elsewhere never takes the object, it stays until a later
      // delivery.
      if (claim.bundle.namespace === bundle.namespace) attempt.noteHandover(claim);
      if (leftover.entry.state === "HandedOver") continue;
      await attempt.claims.requestRecheck(claim.bundle, `${id} moved from the Bundle ${bundle.name}`);
    }
    attempt.inventory.set(id, newEntry(leftover, "HandedOver"));
  }
}
