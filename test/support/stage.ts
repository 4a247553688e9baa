import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from "vitest";
import { type FleetOptions, spokeSetups } from "../../infra/local/fleet.ts";
import { eventually } from "./eventually.ts";
import { type Fleet, startFleet } from "./fleet.ts";
import { spokesSynced } from "./spokes-synced.ts";
import { TruthWatch } from "./truth-watch.ts";
import { WarmCli } from "./warm-cli.ts";

export const MANIFESTS = join(import.meta.dirname, "../../../shared/manifests");
export const hasManifests = existsSync(MANIFESTS);

export const caseFile = (path: string): Buffer => readFileSync(join(import.meta.dirname, "../cases", path));

/** Flags for `push`, for a Bundle on every spoke whose objects no controller will make healthy. */
export const WITHOUT_HEALTH = ["--bundle", join(import.meta.dirname, "../cases/without-health.yaml")];

export const configMap = (name: string, data: object = { k: "v" }, metadata: object = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

export const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

export const namespace = (name: string, metadata: object = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, ...metadata },
});

export const deployment = (name: string, image = "example.test/app:1", spec: object = {}, container: object = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image, ...container }] } },
    ...spec,
  },
});

export const selfRemovingJob = (name: string, image = "a") => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name },
  spec: {
    ttlSecondsAfterFinished: 0,
    template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } },
  },
});

export const blob = (name: string, spec: object, status?: object) => ({
  apiVersion: "lab.example.test/v1",
  kind: "Blob",
  metadata: { name },
  spec,
  status,
});

const ROOTS: Record<string, string> = {
  configmaps: "/api/v1/namespaces/NS",
  secrets: "/api/v1/namespaces/NS",
  services: "/api/v1/namespaces/NS",
  limitranges: "/api/v1/namespaces/NS",
  persistentvolumeclaims: "/api/v1/namespaces/NS",
  namespaces: "/api/v1",
  deployments: "/apis/apps/v1/namespaces/NS",
  statefulsets: "/apis/apps/v1/namespaces/NS",
  jobs: "/apis/batch/v1/namespaces/NS",
  networkpolicies: "/apis/networking.k8s.io/v1/namespaces/NS",
  roles: "/apis/rbac.authorization.k8s.io/v1/namespaces/NS",
  clusterroles: "/apis/rbac.authorization.k8s.io/v1",
  validatingwebhookconfigurations: "/apis/admissionregistration.k8s.io/v1",
  customresourcedefinitions: "/apis/apiextensions.k8s.io/v1",
  blobs: "/apis/lab.example.test/v1/namespaces/NS",
  silos: "/apis/farm.example.test/v1/namespaces/NS",
  bundles: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
  bundlesets: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
  deliverywindows: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
  spokes: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
  spokesets: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
  spokegrants: "/apis/hashgate.dev/v1alpha1/namespaces/NS",
};

/** Somebody else's hands on a cluster. An object is written "resource/name", or "namespace:resource/name". */
function handsOn(fleet: () => Fleet, name: string, defaultNamespace: string) {
  async function call(method: string, object: string, options: object = {}, mayBeGone = false) {
    const [where = "", inNamespace = defaultNamespace] = object.split(":").reverse();
    const path = `${ROOTS[where.split("/")[0]].replace("NS", inNamespace)}/${where}`;
    const { status, body } = await fleet()
      .cluster(name)
      .api.request({ method, path, ...options });
    if (status === 404 && (method === "GET" || mayBeGone)) return undefined;
    if (status >= 300) throw new Error(`${method} ${path} on ${name}: ${JSON.stringify(body)}`);
    return body;
  }
  const patch = (object: string, body: unknown, fieldManager = "by-hand") =>
    call("PATCH", object, {
      body,
      query: { fieldManager },
      contentType: Array.isArray(body) ? "application/json-patch+json" : "application/merge-patch+json",
    });
  return {
    name,
    get: (object: string) => call("GET", object),
    patch,
    remove: (object: string) => call("DELETE", object, { body: { propagationPolicy: "Background" } }),
    /** For cleaning up: takes the finalizers off, and does not mind if the object is gone. */
    async discard(object: string) {
      const unfinalized = { body: { metadata: { finalizers: null } }, contentType: "application/merge-patch+json" };
      await call("PATCH", object, unfinalized, true);
      await call("DELETE", object, {}, true);
    },
    create: (resource: string, body: object) => call("POST", resource, { body, query: { fieldManager: "by-hand" } }),
    apply: (object: string, body: object, fieldManager = "test") =>
      call("PATCH", object, {
        body,
        query: { fieldManager, force: "true" },
        contentType: "application/apply-patch+yaml",
      }),
    kubectl: (args: string[], stdin?: string) => fleet().cluster(name).kubectl(args, stdin),
    /** On a live spoke: makes a running Deployment's pods crash, and leaves the Deployment as it is. */
    crash: (app: string) =>
      fleet()
        .cluster(name)
        .kubectl(["set", "image", "pods", "-l", `app=${app}`, "main=app:broken"]),
    /** For a spoke that is not live: says how a Deployment is doing, as its controller would. */
    async report(object: string, isHealthy: boolean) {
      const { metadata, spec } = await call("GET", object);
      const count = isHealthy ? spec.replicas : 0;
      const conditions = isHealthy
        ? [{ type: "Available", status: "True" }]
        : [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
      const counts = { replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count };
      await patch(`${object}/status`, { status: { observedGeneration: metadata.generation, ...counts, conditions } });
    },
  };
}

export type Hands = ReturnType<typeof handsOn>;

const textOf = (objects: object[] | string | Buffer): string =>
  Array.isArray(objects) ? objects.map((object) => JSON.stringify(object)).join("\n---\n") : String(objects);

/** An API server starts and idles on less processor time with these. hashgate does not watch a spoke. */
const HUB_FLAGS = ["--enable-priority-and-fairness=false"];
const SPOKE_FLAGS = [...HUB_FLAGS, "--watch-cache=false"];

interface StageOptions extends FleetOptions {
  /** Otherwise each test's Bundles are deleted after it. */
  keepsBundles?: boolean;
  /** For many Bundles that each test leaves in their last state: the reports are held against the spokes at the end. */
  isCheckedOnce?: boolean;
}

/** One fleet for a test file. After each test, what it reports is held against its spokes. */
export function useStage(options: StageOptions) {
  let fleet: Fleet;
  let truth: TruthWatch;
  const cli = new WarmCli();
  const hub = handsOn(() => fleet, "hub", "hashgate");
  beforeAll(async () => {
    const spokes = spokeSetups(options.spokes).map((spoke) => ({ flags: SPOKE_FLAGS, ...spoke }));
    fleet = await startFleet({ hub: { flags: HUB_FLAGS }, ...options, spokes }, (args, settings) =>
      cli.run(args, settings),
    );
    await fleet.idle();
    truth = new TruthWatch(fleet);
  });
  afterEach(async ({ task }) => {
    try {
      if (task.result?.state !== "fail" && !options.isCheckedOnce) await truth.check();
    } finally {
      if (!options.keepsBundles) await deleteBundles();
    }
  });
  afterAll(async () => {
    try {
      if (options.isCheckedOnce) await truth?.check();
    } finally {
      cli.stop();
      await fleet?.stop();
    }
  });

  async function deleteBundles(): Promise<void> {
    const { items } = await hub.get("bundles");
    for (const { metadata } of items) await hub.discard(`bundles/${metadata.name}`);
    await eventually(async () => expect(await fleet.store.existingBundles("hashgate")).toEqual([]));
    truth.forgetHandEdits();
  }

  /** Waits until the Bundle's newest generation has this reason, and gives its status with the message beside it. */
  const until = (name: string, reason: string, more: object = {}) =>
    eventually(async () => {
      const { metadata, status } = await hub.get(`bundles/${name}`);
      const ready = status?.conditions?.find(({ type }) => type === "Ready");
      const seen = { ...status, reason: ready?.reason, message: ready?.message };
      expect(seen, JSON.stringify(seen)).toMatchObject({ observedGeneration: metadata.generation, reason, ...more });
      return seen;
    });

  const hasControllers = options.isLive || spokeSetups(options.spokes).some(({ isLive }) => isLive);

  /** On a fleet without controllers, health is off unless the spec has `health` or `rollout`. */
  async function put(name: string, objects: object[] | string | Buffer, spec: object = {}) {
    const health = hasControllers || "rollout" in spec ? undefined : { enabled: false };
    await spokesSynced(fleet);
    return hub.apply(`bundles/${name}`, {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Bundle",
      metadata: { name },
      spec: { sources: [{ inline: textOf(objects) }], spokeSelector: {}, health, ...spec },
    });
  }

  /** Calls the control function as the command line does, without the cost of starting that. */
  const control = async (action: string, fields: object = {}) =>
    fleet.invoke("control", await fleet.proven({ action, namespace: "hashgate", ...fields }));

  return {
    get fleet() {
      return fleet;
    },
    hub,
    spoke: (name: string | number) =>
      handsOn(() => fleet, typeof name === "number" ? `spoke-${name}` : name, "default"),
    put,
    until,
    control,
    /** Puts a Bundle and waits until every spoke holds it. */
    async deliver(name: string, objects: object[] | string | Buffer, spec: object = {}) {
      await put(name, objects, spec);
      return until(name, "UpToDate");
    },
    /** Makes a Spoke that lasts until the test ends. */
    async addSpoke(name: string, secretName: string, labels: object = {}) {
      onTestFinished(() => hub.discard(`spokes/${name}`));
      const spec = { kubeconfig: { secretName } };
      await hub.create("spokes", {
        apiVersion: "hashgate.dev/v1alpha1",
        kind: "Spoke",
        metadata: { name, labels },
        spec,
      });
    },
    /** A barrier: waits until all edits so far have been acted on, and nothing is under way but timers. It then checks promise 10. */
    async rest() {
      await fleet.idle({ allowWaiting: true });
      await truth.check();
    },
    /** Runs the command line and parses what it printed as JSON. */
    async json(args: string[]) {
      const { stdout, stderr, code } = await fleet.cli([...args, "-o", "json"]);
      expect(stdout, stderr).not.toBe("");
      return { code, data: JSON.parse(stdout) };
    },
  };
}

export const targetsOf = (entries: { verb: string; objectRef?: { resource: string; name?: string } }[]): string[] =>
  entries.map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}/${objectRef?.name}`).sort();
