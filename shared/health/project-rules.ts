import type { JsonObject } from "../json/json.ts";
import { withValue } from "../json/pointer.ts";
import { generalRule } from "./general-rule.ts";
import {
  annotation,
  because,
  conditionsOf,
  count,
  failedIfCurrent,
  field,
  findCondition,
  isOutdated,
  isTrue,
  listAt,
  needs,
  type Rule,
} from "./status.ts";
import { HEALTHY, type HealthVerdict, OUTDATED, PAUSED, progressing, UNSEEN, worstOf } from "./verdict.ts";

// Rules for widely used CRDs. The general rule cannot know which condition to wait for, so most rules only name it.

type Addition = (object: JsonObject) => HealthVerdict | undefined;

/** The general rule, and then whatever else the project asks for. */
function also(...additions: Addition[]): Rule {
  return (object) => {
    const general = generalRule(object);
    if (general === PAUSED || general === OUTDATED) return general;
    if (!object.status) return UNSEEN;
    return worstOf([general, ...additions.map((addition) => addition(object))]) ?? HEALTHY;
  };
}

const reports = (...types: string[]): Rule =>
  also(
    ...types.map(
      (type): Addition =>
        (object) =>
          needs(object, type),
    ),
  );

function unlessAnnotated(key: string, value: RegExp, rule: Rule): Rule {
  return (object) => (value.test(String(annotation(object, key) ?? "")) ? PAUSED : rule(object));
}

/** If any parent's status is current, the outdated entries belong to parents that were removed and are ignored. */
function attachedTo(path: string): Rule {
  return (object) => {
    const parents = listAt(object, path);
    const current = parents.filter((parent) => !conditionsOf(parent).some((one) => isOutdated(object, one)));
    if (current.length === 0) return parents.length > 0 ? OUTDATED : UNSEEN;
    const answered = current.map((parent) => field(parent, "parentRef.name"));
    if (listAt(object, "spec.parentRefs").some(({ name }) => !answered.includes(name))) {
      return progressing("has not been seen by each of its parents");
    }
    return worstOf(current.map((status) => reports("Accepted")({ ...object, status }))) ?? HEALTHY;
  };
}

const argoRollout: Rule = (object) => {
  const phase = field(object, "status.phase");
  const workloadGeneration = Number(annotation(object, "rollout.argoproj.io/workload-generation"));
  const isBehind = count(object, "status.workloadObservedGeneration", Number.NaN) < workloadGeneration;
  if (isBehind || isOutdated(object, object.status)) return OUTDATED;
  if (phase === "Degraded") {
    return failedIfCurrent(object, `is Degraded${because(findCondition(object, "Progressing"))}`);
  }
  if (phase === "Progressing") return progressing("is Progressing");
  if (phase === "Healthy") return HEALTHY;
  if (phase !== "Paused") return reports("Available")(object);
  // A timed pause is still progress, and an analysis may follow it.
  const step = listAt(object, "spec.strategy.canary.steps")[count(object, "status.currentStepIndex")];
  const isTimed =
    field(step ?? null, "pause.duration") ?? field(object, "spec.strategy.blueGreen.autoPromotionSeconds");
  const isInconclusive = listAt(object, "status.pauseConditions").some(({ reason }) =>
    /^Inconclusive/.test(`${reason}`),
  );
  if (isInconclusive) return progressing("is paused by an inconclusive analysis");
  return isTimed && field(object, "spec.paused") !== true ? progressing("is at a timed pause") : PAUSED;
};

/** While it is Running, it has not yet passed. */
const argoAnalysis = also((object) =>
  field(object, "status.phase") === "Successful" ? undefined : progressing("has not succeeded"),
);

const scaler = also(
  (object) => needs(object, "Ready"),
  (object) => (isTrue(object, "Fallback") ? progressing("has fallen back, as its triggers fail") : undefined),
);

/** Cluster API's summary is Ready in v1beta1, and Available from v1beta2 on. */
const clusterApi = unlessAnnotated(
  "cluster.x-k8s.io/paused",
  /./,
  also((object) => {
    const summary = ["Available", "Ready"].find((type) => findCondition(object, type));
    return summary || /^(Running|Provisioned)$/.test(`${field(object, "status.phase")}`) ? undefined : UNSEEN;
  }),
);

/** Yellow is all that a single Elasticsearch node can reach once an index asks for a replica. */
const elastic: Rule = (object) => {
  const health = field(object, "status.health");
  const nodes = listAt(object, "spec.nodeSets").reduce((sum, set) => sum + count(set, "count"), 0);
  if (health === "yellow" && nodes === 1) return generalRule(withValue(object, ["status", "health"], "green"));
  const isShort = count(object, "status.availableNodes") < nodes;
  if (health === "green" && isShort) return progressing(`has fewer than its ${nodes} nodes`);
  return health ? generalRule(object) : UNSEEN;
};

/** CloudNativePG's phases are sentences, and a failed backup should not fail a rollout. */
const postgres: Rule = (object) => {
  const [ready, wanted] = [count(object, "status.readyInstances"), count(object, "spec.instances")];
  const phase = field(object, "status.phase");
  if (!phase) return UNSEEN;
  if (phase === "Waiting for user action") return PAUSED;
  if (ready < wanted) return progressing(`has ${ready} of ${wanted} instances ready`);
  return phase === "Cluster in healthy state" ? HEALTHY : progressing("is not in its healthy phase");
};

const crossplanePaused = (rule: Rule): Rule => unlessAnnotated("crossplane.io/paused", /^true$/, rule);
const ready = reports("Ready");

/** By API group, and then by kinds. */
const PROJECTS: Record<string, Record<string, Rule>> = {
  "gateway.networking.k8s.io": {
    GatewayClass: reports("Accepted"),
    Gateway: reports("Programmed"),
    "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute": attachedTo("status.parents"),
    // It has a status only once a route uses its Service.
    BackendTLSPolicy: (object) => (object.status ? attachedTo("status.ancestors")(object) : HEALTHY),
  },
  "argoproj.io": { Rollout: argoRollout, "AnalysisRun Experiment": argoAnalysis },
  "cert-manager.io": { "Certificate Issuer ClusterIssuer": ready },
  "external-secrets.io": { "ExternalSecret ClusterExternalSecret SecretStore ClusterSecretStore PushSecret": ready },
  "keda.sh": { "ScaledObject ScaledJob": scaler },
  "karpenter.sh": { "NodePool NodeClaim": ready },
  "karpenter.k8s.aws": { EC2NodeClass: ready },
  "cluster.x-k8s.io": { "Cluster Machine MachineDeployment MachinePool": clusterApi },
  "controlplane.cluster.x-k8s.io": { KubeadmControlPlane: clusterApi },
  "pkg.crossplane.io": { "Provider Configuration Function": crossplanePaused(reports("Installed", "Healthy")) },
  "apiextensions.crossplane.io": { CompositeResourceDefinition: crossplanePaused(reports("Established")) },
  "kustomize.toolkit.fluxcd.io": { Kustomization: ready },
  "helm.toolkit.fluxcd.io": { HelmRelease: ready },
  "source.toolkit.fluxcd.io": {
    "GitRepository OCIRepository Bucket HelmChart": ready,
    // A HelmRepository of type oci is never reconciled, so it has no status.
    HelmRepository: (object) => (field(object, "spec.type") === "oci" ? HEALTHY : ready(object)),
  },
  "image.toolkit.fluxcd.io": { "ImageRepository ImagePolicy ImageUpdateAutomation": ready },
  "notification.toolkit.fluxcd.io": { Receiver: ready },
  "monitoring.coreos.com": { "Prometheus PrometheusAgent Alertmanager ThanosRuler": reports("Available") },
  "elasticsearch.k8s.elastic.co": { Elasticsearch: elastic },
  "kibana.k8s.elastic.co": { Kibana: elastic },
  "apm.k8s.elastic.co": { ApmServer: elastic },
  "beat.k8s.elastic.co": { Beat: elastic },
  "agent.k8s.elastic.co": { Agent: elastic },
  "logstash.k8s.elastic.co": { Logstash: elastic },
  "kafka.strimzi.io": {
    "Kafka KafkaConnect KafkaConnector KafkaMirrorMaker2 KafkaBridge KafkaTopic KafkaUser": ready,
  },
  "postgresql.cnpg.io": { Cluster: unlessAnnotated("cnpg.io/hibernation", /^on$/, postgres) },
  "serving.knative.dev": { "Service Configuration Route DomainMapping": ready },
  "eventing.knative.dev": { "Broker Trigger": ready },
  "operator.knative.dev": { "KnativeServing KnativeEventing": ready },
};

const RULES = new Map<string, Rule>(
  Object.entries(PROJECTS).flatMap(([group, rules]) =>
    Object.entries(rules).flatMap(([kinds, rule]) =>
      kinds.split(" ").map((kind) => [`${kind}.${group}`, rule] as const),
    ),
  ),
);

/** A provider's groups cannot be listed, but each of its managed resources has `spec.forProvider`. */
const managedResource = crossplanePaused(reports("Synced", "Ready"));

/** The rule for a kind written as `Rollout.argoproj.io`, if it has one. */
export function projectRule(groupKind: string, object: JsonObject): Rule | undefined {
  return RULES.get(groupKind) ?? (field(object, "spec.forProvider") ? managedResource : undefined);
}
