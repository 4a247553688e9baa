import { inventoryRef } from "../model/delivery.ts";
import type { ShownDelivery } from "./spoke-summary.ts";

/** What is worth a look on one spoke: a deletion that waits without holding it up, and ignored or kept objects. */
export function spokeNotes({ delivery, state }: ShownDelivery): string[] {
  const waits = state === "ready" && delivery?.wait ? [delivery.wait.message] : [];
  return [...waits, ...(inventoryRef(delivery)?.summary.notes ?? [])];
}
