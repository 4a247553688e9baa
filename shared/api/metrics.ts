export const METRICS_NAMESPACE = "hashgate";

/** Every metric has the one dimension `service`, the deployment's name. None is per spoke or per Bundle. */
export type Metric =
  | "ForwarderHeartbeats"
  | "DroppedAtGate1"
  | "DroppedAtGate2"
  | "DroppedAtGate3"
  | "DroppedAtGate4"
  | "SpokeWrites"
  | "DeliveryFailures"
  | "DriftedObjects"
  | "DegradedSpokes"
  | "StalledBundles"
  | "UnreachableSpokes"
  | "SecondsToConverge";
