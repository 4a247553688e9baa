import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../../shared/api/error-message.ts";
import type { JsonObject } from "../../../shared/json/json.ts";
import type { KubeApi, KubeRequest } from "../../../shared/kubernetes/api.ts";
import { connect } from "../../../shared/kubernetes/connection.ts";
import { ApiStatusError, list, type Metadata } from "../../../shared/kubernetes/resources.ts";
import type { KubeContext } from "../kubeconfig.ts";
import { watchForChanges } from "./doorbell.ts";
import { fateOf, type Pod, podStatus, restartsAt } from "./kubelet.ts";
import {
  type Claim,
  NODE_LABELS,
  NODE_NAME,
  PROVISIONER,
  type StorageClass,
  volumeFor,
  whyUnschedulable,
} from "./scheduler.ts";

interface Volume {
  metadata: Metadata;
  spec: { persistentVolumeReclaimPolicy: string; csi?: { driver: string } };
  status: { phase: string };
}

interface Exposed {
  metadata: Metadata;
  spec: { type?: string };
  status: { loadBalancer?: { ingress?: unknown[] } };
}

const CORE = "/api/v1";
const NETWORKING = "/apis/networking.k8s.io/v1";
const PAUSE_MS = 50;
const RETRY_MS = 1000;

const pathOf = (root: string, plural: string, { namespace, name }: Metadata): string =>
  `${root}/namespaces/${namespace}/${plural}/${name}`;

/** Does for one cluster what its scheduler, kubelet, volume provisioner and load balancer controller would. */
export class StandIn {
  readonly #access: KubeContext;
  readonly #api: KubeApi;
  readonly #logPath: string;
  readonly #stopping = new AbortController();
  /** By uid. */
  #pods = new Map<string, { sinceMs: number; reported?: string }>();

  constructor(access: KubeContext, logPath: string) {
    this.#access = access;
    this.#api = connect(access);
    this.#logPath = logPath;
  }

  async start(): Promise<void> {
    const node = { metadata: { name: NODE_NAME, labels: NODE_LABELS } };
    await this.#write({ method: "POST", path: `${CORE}/nodes`, body: node });
    await this.#patch(`${CORE}/nodes/${NODE_NAME}`, { spec: { taints: null } });
    const conditions = [{ type: "Ready", status: "True" }];
    await this.#patch(`${CORE}/nodes/${NODE_NAME}/status`, { status: { conditions } });
    const storage = ["pods", "persistentvolumeclaims", "persistentvolumes"].map((plural) => `${CORE}/${plural}`);
    void this.#keepDoing(storage, () => this.#runPods());
    void this.#keepDoing([`${CORE}/services`], () => this.#giveAddresses(CORE, "services"));
    void this.#keepDoing([`${NETWORKING}/ingresses`], () => this.#giveAddresses(NETWORKING, "ingresses"));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#api.close();
  }

  /** Runs `pass` after each change to the collections, and again soon if it fails or says that it is not done. */
  async #keepDoing(paths: string[], pass: () => Promise<{ isDone: boolean }>): Promise<void> {
    const { signal } = this.#stopping;
    let bell = Promise.withResolvers<void>();
    const ring = (): void => bell.resolve();
    signal.addEventListener("abort", ring);
    for (const path of paths) void watchForChanges(this.#access, path, signal, ring);
    while (!signal.aborted) {
      bell = Promise.withResolvers();
      const { isDone } = await pass().catch((error) => {
        if (!signal.aborted) appendFileSync(this.#logPath, `${errorMessage(error)}\n`);
        return { isDone: false };
      });
      await (isDone ? bell.promise : Promise.race([bell.promise, sleep(RETRY_MS)]));
      await sleep(PAUSE_MS);
    }
  }

  async #runPods(): Promise<{ isDone: boolean }> {
    const [pods, claims] = await Promise.all([
      this.#list<Pod>(`${CORE}/pods`),
      this.#list<Claim>(`${CORE}/persistentvolumeclaims`),
    ]);
    const known = this.#pods;
    this.#pods = new Map(pods.map(({ metadata: { uid } }) => [uid, known.get(uid) ?? { sinceMs: Date.now() }]));
    await Promise.all([...pods.map((pod) => this.#runPod(pod, claims)), this.#provision(claims, pods)]);
    return { isDone: this.#pods.values().every(({ reported = "" }) => !/^(Starting|Crashing)/.test(reported)) };
  }

  async #runPod(pod: Pod, claims: Claim[]): Promise<void> {
    const { uid, deletionTimestamp } = pod.metadata;
    const path = pathOf(CORE, "pods", pod.metadata);
    if (deletionTimestamp) {
      await this.#write({ method: "DELETE", path, body: { gracePeriodSeconds: 0, preconditions: { uid } } });
      return;
    }
    if (!pod.spec.nodeName) return this.#schedule(pod, path, whyUnschedulable(pod, claims));
    const known = this.#pods.get(uid);
    if (!known || ["Succeeded", "Failed"].includes(pod.status.phase)) return;
    const ageMs = Date.now() - known.sinceMs;
    const fate = fateOf(pod, ageMs);
    const restarts = fate === "Crashing" ? restartsAt(ageMs) : 0;
    if (known.reported === `${fate} ${restarts}`) return;
    const status = podStatus(pod, fate, restarts, new Date().toISOString());
    await this.#patch(`${path}/status`, { metadata: { uid }, status });
    known.reported = `${fate} ${restarts}`;
  }

  async #schedule({ metadata: { name, uid }, status }: Pod, path: string, whyNot?: string): Promise<void> {
    if (!whyNot) {
      const body = { metadata: { name, uid }, target: { kind: "Node", name: NODE_NAME } };
      await this.#write({ method: "POST", path: `${path}/binding`, body });
    } else if (!status.conditions?.some(({ message }) => message === whyNot)) {
      const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: whyNot }];
      await this.#patch(`${path}/status`, { status: { conditions } });
    }
  }

  async #provision(claims: Claim[], pods: Pod[]): Promise<void> {
    const path = `${CORE}/persistentvolumes`;
    const classes = claims.length > 0 ? await this.#list<StorageClass>("/apis/storage.k8s.io/v1/storageclasses") : [];
    for (const body of claims.map((claim) => volumeFor(claim, classes, pods))) {
      if (body) await this.#write({ method: "POST", path, body });
    }
    for (const { metadata, spec, status } of await this.#list<Volume>(path)) {
      const isOursToDelete = spec.csi?.driver === PROVISIONER && spec.persistentVolumeReclaimPolicy === "Delete";
      if (isOursToDelete && status.phase === "Released") {
        await this.#write({ method: "DELETE", path: `${path}/${metadata.name}` });
      }
    }
  }

  async #giveAddresses(root: string, plural: "services" | "ingresses"): Promise<{ isDone: boolean }> {
    for (const { metadata, spec, status } of await this.#list<Exposed>(`${root}/${plural}`)) {
      if (status.loadBalancer?.ingress || (plural === "services" && spec.type !== "LoadBalancer")) continue;
      const loadBalancer = { ingress: [{ ip: "127.0.0.1" }] };
      await this.#patch(`${pathOf(root, plural, metadata)}/status`, { status: { loadBalancer } });
    }
    return { isDone: true };
  }

  async #list<T>(path: string): Promise<T[]> {
    return (await list(this.#api, path)) as T[];
  }

  #patch(path: string, body: JsonObject): Promise<void> {
    return this.#write({ method: "PATCH", path, body, contentType: "application/merge-patch+json" });
  }

  /** Conflicts are ignored: whatever deleted, changed or created the object also triggers another pass. */
  async #write(request: KubeRequest): Promise<void> {
    const { status, body } = await this.#api.request(request);
    if (status >= 300 && status !== 404 && status !== 409) throw new ApiStatusError(request, status, body);
  }
}
