import type { Delivery } from "../../model/delivery.ts";
import type { RevisionRef } from "../../model/revision.ts";
import { contentId } from "../releases/revisions.ts";

// What a spoke has had before decides two things about a rollback: whether a closed window lets it through, and
// whether its hooks run.

const MAX_HELD_HASHES = 8;
/** As many revisions as a Bundle keeps by default. */
const MAX_COMPLETED_CONTENTS = 20;

/** For a spoke that now holds all the manifests with this hash, and has run their hooks. */
export function withHeld(delivery: Delivery, revision: RevisionRef, hash: string): Delivery {
  const first = (id: string, ids: string[], limit: number): string[] => [...new Set([id, ...ids])].slice(0, limit);
  return {
    ...delivery,
    // Long enough that nobody can search for other manifests whose hash ends alike.
    heldHashes: first(hash.slice(-16), delivery.heldHashes, MAX_HELD_HASHES),
    completedContents: first(contentId(revision), delivery.completedContents, MAX_COMPLETED_CONTENTS),
  };
}

/** Whether the spoke has had exactly these manifests before. */
export function hasHadManifests(delivery: Delivery | undefined, hash: string): boolean {
  return delivery?.heldHashes.some((id) => hash.endsWith(id)) ?? false;
}

export function hasCompleted(delivery: Delivery, revision: RevisionRef): boolean {
  return delivery.completedContents.includes(contentId(revision));
}
