import type { Health } from "../../api/bundle-policy.ts";
import type { Delivery } from "../../model/delivery.ts";

/** Whether the spoke has to be healthy with the manifests of this hash. What has finished without that stays finished. */
export function mustBeHealthy({ enabled }: Health, { health }: Delivery, hash: string): boolean {
  return enabled && !(health?.state === "Unchecked" && health.hash === hash);
}
