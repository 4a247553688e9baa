import { expect, it } from "vitest";
import { possibleAdditions } from "../../shared/apply/fields/additions.ts";

const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
const ROLE = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", name: "web" };
const DATABASE = { apiVersion: "db.example.test/v1", kind: "Database", name: "web" };

const named = (name: string) => `k:{"name":"${name}"}`;
const POD = ["spec", "template", "spec"];
const WEB = [...POD, "containers", named("web")];
const keyOf = (step: string) => (step.startsWith("k:") ? step : `f:${step}`);
const setOf = (path: string[], inner = {}) => path.reduceRight((fields, step) => ({ [keyOf(step)]: fields }), inner);
const OURS = { manager: "hashgate", operation: "Apply", fieldsV1: setOf([...WEB, "image"]) };

it.each([
  ["a variable", DEPLOYMENT, "kubectl-set", [...WEB, "env", named("DEBUG")], true],
  ["a label", DEPLOYMENT, "kubectl-label", ["metadata", "labels", "team"], true],
  ["a command, from a dashboard", DEPLOYMENT, "Mozilla", [...WEB, "command"], true],
  ["a container", DEPLOYMENT, "injector", [...POD, "containers", named("proxy")], true],
  ["a volume", DEPLOYMENT, "injector", [...POD, "volumes", named("host")], true],
  ["the host's network", DEPLOYMENT, "injector", [...POD, "hostNetwork"], true],
  ["a privilege", DEPLOYMENT, "injector", [...WEB, "securityContext", "privileged"], true],
  ["rules", ROLE, "operator", ["rules"], true],
  [
    "a label that aggregates a role",
    ROLE,
    "operator",
    ["metadata", "labels", "rbac.authorization.k8s.io/aggregate-to-view"],
    true,
  ],
  ["aggregated rules", ROLE, "clusterrole-aggregation-controller", ["rules"], false],
  ["a variable", DEPLOYMENT, "Reloader", [...WEB, "env", named("HASH")], false],
  [
    "a revision",
    DEPLOYMENT,
    "kube-controller-manager",
    ["metadata", "annotations", "deployment.kubernetes.io/revision"],
    false,
  ],
  [
    "a restart",
    DEPLOYMENT,
    "kubectl-rollout",
    ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
    false,
  ],
  ["replicas", DEPLOYMENT, "kubectl-edit", ["spec", "replicas"], false],
  [
    "an annotation for hashgate",
    DEPLOYMENT,
    "kubectl-annotate",
    ["metadata", "annotations", "hashgate.dev/prune"],
    false,
  ],
  ["a default", DATABASE, "operator", ["spec", "securityContext"], false],
  ["a field that we set too", DEPLOYMENT, "kubectl", [...WEB, "image"], false],
])("judges %s on %o by %s", (_, ref, manager, path, isDrift) => {
  const live = { managedFields: [OURS, { manager, operation: "Update", fieldsV1: setOf(path) }] };
  expect(possibleAdditions(ref, live).map(({ place }) => place)).toEqual(isDrift ? [path.map(keyOf)] : []);
});

it("takes a map that an edit created as a whole, unless others keep things in it too", () => {
  const created = { ".": {}, "f:a": {}, "f:b": {} };
  const found = (path: string[]) =>
    possibleAdditions(DEPLOYMENT, {
      managedFields: [OURS, { manager: "kubectl-edit", operation: "Update", fieldsV1: setOf(path, created) }],
    }).map(({ place }) => place.at(-1));
  expect(found([...WEB, "livenessProbe"])).toEqual(["f:livenessProbe"]);
  expect(found(["spec", "template", "metadata", "annotations"])).toEqual(["f:a", "f:b"]);
});
