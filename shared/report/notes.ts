import { inventoryRef } from "../model/delivery.ts";
import type { ShownDelivery } from "./spoke-summary.ts";

/** What is worth a look on one spoke: a deletion that waits, health that is a guess, and ignored or kept objects. */
export function spokeNotes({ delivery, state }: ShownDelivery): string[] {
  const waits = state === "ready" && delivery?.wait ? [delivery.wait.message] : [];
  const isHealthy = state === "ready" && delivery?.health?.state === "Healthy";
  const guesses = isHealthy && delivery.health?.message ? [delivery.health.message] : [];
  return [...waits, ...guesses, ...(inventoryRef(delivery)?.summary.notes ?? [])];
}
