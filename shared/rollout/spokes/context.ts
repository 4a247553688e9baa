import { type Health, policy } from "../../api/bundle-policy.ts";
import { hashJson } from "../../json/hash.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { BundleRows } from "../snapshot.ts";

/** The facts that are the same for all the spokes of one Bundle. */
export interface BundleContext {
  bundle: BundleState;
  siblings: BundleState[];
  health: Health;
  /** A hash of `health.checks`. A result from other checks is outdated. */
  checksHash: string;
  nowMs: number;
}

/** A Bundle that has never been valid has no policy, and selects no spoke. */
const UNTIL_VALID = policy.pick({ health: true }).parse({});

export function bundleContext({ bundle, siblings }: Omit<BundleRows, "deliveries">, nowMs: number): BundleContext {
  const { health } = bundle.policy ?? UNTIL_VALID;
  return { bundle, siblings, nowMs, health, checksHash: hashJson(health.checks) };
}
