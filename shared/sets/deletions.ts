import type { HeldDeletions } from "../model/sets.ts";

/** A set deletes this many without asking, unless they are all that it has. */
const ALWAYS_ALLOWED = 5;

export interface Deletions {
  allowed: Set<string>;
  held?: HeldDeletions;
}

/** An empty or much shorter listing is more often a mistake than meant, so it waits for a person. */
export function judgeDeletions(
  gone: string[],
  { total, isEmptied }: { total: number; isEmptied: boolean },
  earlier: HeldDeletions | undefined,
): Deletions {
  const approved = new Set(earlier?.approval ? earlier.names : []);
  const isTooMany = isEmptied || (gone.length > total / 2 && gone.length > ALWAYS_ALLOWED);
  if (!isTooMany || gone.every((name) => approved.has(name))) return { allowed: new Set(gone) };
  return { allowed: new Set(), held: { names: gone.toSorted() } };
}
