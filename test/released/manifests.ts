// What the recorded fleets are given.

export const object = (apiVersion, kind, name, rest = {}, annotations = undefined) => ({
  apiVersion,
  kind,
  metadata: { name, annotations },
  ...rest,
});
export const note = (name, v, annotations = undefined) => object("v1", "ConfigMap", name, { data: { v } }, annotations);
const pod = (image, more = {}) => ({ containers: [{ name: "main", image }], ...more });
export const workload = (name, image, annotations = undefined) => {
  const template = { metadata: { labels: { app: name } }, spec: pod(image) };
  const spec = { selector: { matchLabels: { app: name } }, template };
  return object("apps/v1", "Deployment", name, { spec }, annotations);
};
export const job = (name, spec, annotations = undefined) => {
  const template = { spec: pod("example.test/job:1", { restartPolicy: "Never" }) };
  return object("batch/v1", "Job", name, { spec: { ...spec, template } }, annotations);
};
export const inRings = (...values) => ({ matchExpressions: [{ key: "ring", operator: "In", values }] });
export const ON_PROD = { spokeSelector: inRings("prod") };
export const FAR_OFF = "2099-01-01T00:00:00Z";
export const hubObject = (kind, name, spec, metadata = {}) =>
  object("hashgate.dev/v1alpha1", kind, name, { metadata: { name, ...metadata }, spec });
export const waves = (first = {}, second = {}) => ({
  rollout: {
    waves: [
      { name: "canary", spokeSelector: inRings("canary"), ...first },
      { name: "rest", ...second },
    ],
  },
});

/** The patch with which a Job's controller says how it ended. */
export function jobEnd(isComplete: boolean) {
  const now = new Date().toISOString();
  const types = isComplete ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
  const outcome = isComplete ? { succeeded: 1, completionTime: now } : { failed: 1 };
  return { status: { startTime: now, conditions: types.map((type) => ({ type, status: "True" })), ...outcome } };
}
