import type { Images, ImageUse } from "./images.ts";

// The browser uses this too, so it imports only types.

function writtenState({ isExact, isOrphaned }: ImageUse): string {
  if (isOrphaned) return isExact ? "orphaned" : "orphaned, unconfirmed";
  return isExact ? "written" : "unconfirmed";
}

/** Written and pending images in one list by name, so that a pending tag stands beside the one that it replaces. */
export function imageRows({ images, pending }: Images): { use: ImageUse; state: string }[] {
  return [
    ...images.map((use) => ({ use, state: writtenState(use) })),
    ...pending.map((use) => ({ use, state: "pending" })),
  ].sort((a, b) => a.use.image.localeCompare(b.use.image, "en", { numeric: true }));
}
