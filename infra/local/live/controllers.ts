/**
 * The controllers that a live cluster runs. The node controllers are left out, since they would evict the pods of a
 * node without heartbeats. So are those for endpoints and autoscaling, since pods here have no IP addresses or metrics.
 */
export const LIVE_CONTROLLERS = [
  "clusterrole-aggregation",
  "cronjob",
  "daemonset",
  "deployment",
  "disruption",
  "ephemeral-volume",
  "garbage-collector",
  "job",
  "namespace",
  "persistentvolume-binder",
  "persistentvolume-protection",
  "persistentvolumeclaim-protection",
  "replicaset",
  "replicationcontroller",
  "resourcequota",
  "root-ca-certificate-publisher",
  "serviceaccount",
  "serviceaccount-token",
  "statefulset",
  "ttl-after-finished",
].map((name) => `${name}-controller`);
