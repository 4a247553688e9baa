import { appliedRevision, currentInventory } from "../model/delivery.ts";
import type { ShownDelivery } from "./spoke-summary.ts";

/** The last revision that was written to the spoke in full. A later one that changes nothing for it counts too. */
export function writtenRevision({
  spoke,
  delivery,
  target,
}: Pick<ShownDelivery, "spoke" | "delivery" | "target">): number | undefined {
  const inventory = currentInventory(spoke, delivery);
  const complete = inventory?.sent.find(({ outcome }) => outcome === "Complete");
  if (complete) return target?.hash.endsWith(complete.hash) ? target.revision.number : complete.revision.number;
  return inventory && appliedRevision(delivery);
}

/** A revision that has been sent to the spoke since, and not written in full. */
export function partlyWrittenRevision({
  spoke,
  delivery,
}: Pick<ShownDelivery, "spoke" | "delivery">): number | undefined {
  const inventory = currentInventory(spoke, delivery);
  const [last] = inventory?.sent ?? [];
  if (!last) return delivery?.contents.state === "Applying" ? inventory?.revision : undefined;
  return last.outcome === "Complete" ? undefined : last.revision.number;
}
