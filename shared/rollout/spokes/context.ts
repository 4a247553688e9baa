import { DEFAULT_HEALTH, type Health } from "../../api/bundle-policy.ts";
import { hashJson } from "../../json/hash.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { wavesOf } from "../releases/waves.ts";
import type { BundleRows } from "../snapshot.ts";

/** The facts that are the same for all the spokes of one Bundle. */
export interface BundleContext {
  bundle: BundleState;
  siblings: BundleState[];
  /** Absent when health is not checked. */
  health?: Health & { checksHash: string };
  nowMs: number;
}

export function bundleContext({ bundle, siblings }: Omit<BundleRows, "deliveries">, nowMs: number): BundleContext {
  const hasDependants = siblings.some(
    ({ lifecycle, policy }) => lifecycle === "Live" && policy?.dependsOn.includes(bundle.name),
  );
  const needsHealth = hasDependants || wavesOf(bundle).some(({ isGated }) => isGated);
  const health = bundle.policy?.health ?? (needsHealth ? DEFAULT_HEALTH : undefined);
  return { bundle, siblings, nowMs, health: health && { ...health, checksHash: hashJson(health.checks) } };
}
