import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import type { KubeApi } from "../../shared/kubernetes/api.ts";
import { connect } from "../../shared/kubernetes/connection.ts";
import { CONTROLLERS_USER } from "./audit-log.ts";
import { type Child, startChild } from "./child.ts";
import { freePort } from "./free-port.ts";
import { type KubeContext, makeKubeconfig } from "./kubeconfig.ts";
import { LIVE_CONTROLLERS } from "./live/controllers.ts";
import { StandIn } from "./live/stand-in.ts";
import { programPath } from "./programs.ts";

export interface ClusterSpec {
  name: string;
  /** Token users and their groups, beside `admin`. */
  users?: Record<string, string[]>;
  /** More flags for kube-apiserver. */
  flags?: string[];
  /** Also run kube-controller-manager and a stand-in for scheduler and kubelet, so that workloads roll out. */
  isLive?: boolean;
}

/** What the clusters of one etcd share. */
export interface ControlPlane {
  stateDir: string;
  auditDir: string;
  logDir: string;
  etcdUrl: string;
  signingKeyPath: string;
  auditPolicyPath: string;
}

const READY_PATHS = ["/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"];

/** A real kube-apiserver. It keeps its port, certificate and data from one start to the next. */
export class LocalCluster {
  readonly name: string;
  readonly auditLogPath: string;
  /** The admin's. */
  readonly kubeconfigPath: string;
  readonly #plane: ControlPlane;
  readonly #spec: ClusterSpec;
  readonly #dir: string;
  readonly #tokens = new Map<string, string>();
  #port = 0;
  #api: KubeApi | undefined;
  #children: Child[] = [];
  #standIn: StandIn | undefined;

  constructor(plane: ControlPlane, spec: ClusterSpec) {
    this.name = spec.name;
    this.#plane = plane;
    this.#spec = spec;
    this.#dir = join(plane.stateDir, "clusters", spec.name);
    this.auditLogPath = join(plane.auditDir, `${spec.name}.log`);
    this.kubeconfigPath = join(this.#dir, "kubeconfig");
    mkdirSync(this.#dir, { recursive: true });
    writeFileSync(this.auditLogPath, "");
    const users = { admin: ["system:masters"], [CONTROLLERS_USER]: ["system:masters"], ...spec.users };
    const lines = Object.entries(users).map(([user, groups]) => {
      this.#tokens.set(user, randomUUID());
      return `${this.#tokens.get(user)},${user},${user},"${groups.join(",")}"\n`;
    });
    writeFileSync(join(this.#dir, "tokens.csv"), lines.join(""));
  }

  get server(): string {
    return `https://127.0.0.1:${this.#port}`;
  }

  get isRunning(): boolean {
    return this.#children.length > 0;
  }

  /** The admin's connection. It is closed when the server stops, so ask again after a restart. */
  get api(): KubeApi {
    this.#api ??= connect(this.access());
    return this.#api;
  }

  /** The server, its CA and a user's token: what `connect` takes. */
  access(user = "admin"): KubeContext {
    const token = this.#tokens.get(user);
    if (!token) throw new Error(`Cluster ${this.name} has no user ${user}.`);
    return { name: this.name, server: this.server, ca: readFileSync(join(this.#dir, "apiserver.crt"), "utf8"), token };
  }

  kubeconfig(user = "admin"): string {
    return makeKubeconfig([this.access(user)]);
  }

  /** Runs kubectl as the admin and gives its stdout; rejects with its stderr. */
  kubectl(args: string[], stdin = ""): Promise<string> {
    const flags = [`--kubeconfig=${this.kubeconfigPath}`, `--cache-dir=${join(this.#dir, "cache")}`];
    return new Promise((resolve, reject) => {
      const child = execFile(programPath("kubectl"), [...flags, ...args], { maxBuffer: 2 ** 28 }, (error, out, err) =>
        error ? reject(new Error(`kubectl ${args.join(" ")} on ${this.name}: ${err || error.message}`)) : resolve(out),
      );
      // A kubectl that has stopped reading says why through its exit code.
      child.stdin?.on("error", () => {}).end(stdin);
    });
  }

  async start(): Promise<void> {
    if (this.isRunning) return;
    this.#port ||= await freePort();
    await this.#run("kube-apiserver", this.#serverFlags()).waitUntil(() => this.#serves(READY_PATHS));
    writeFileSync(this.kubeconfigPath, this.kubeconfig());
    if (this.#spec.isLive) await this.#bringToLife();
  }

  async stop(): Promise<void> {
    await this.#standIn?.stop();
    this.#standIn = undefined;
    await Promise.all(this.#children.splice(0).map((child) => child.stop()));
    await this.#api?.close();
    this.#api = undefined;
  }

  async #bringToLife(): Promise<void> {
    const kubeconfigPath = join(this.#dir, "controllers.kubeconfig");
    writeFileSync(kubeconfigPath, this.kubeconfig(CONTROLLERS_USER));
    const controllers = this.#run("kube-controller-manager", this.#controllerFlags(kubeconfigPath));
    this.#standIn = new StandIn(this.access(CONTROLLERS_USER), join(this.#plane.logDir, `${this.name}.stand-in.log`));
    await this.#standIn.start();
    await controllers.waitUntil(() => this.#serves(["/api/v1/namespaces/default/serviceaccounts/default"]));
  }

  #run(program: string, flags: string[]): Child {
    const child = startChild(programPath(program), flags, join(this.#plane.logDir, `${this.name}.${program}.log`));
    this.#children.push(child);
    return child;
  }

  #serverFlags(): string[] {
    return [
      `--etcd-servers=${this.#plane.etcdUrl}`,
      `--etcd-prefix=/${this.name}`,
      `--cert-dir=${this.#dir}`,
      `--secure-port=${this.#port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      // These two keep webhooks and APIServices from being dialled anywhere but on loopback.
      "--enable-aggregator-routing=true",
      "--service-cluster-ip-range=127.77.0.0/16",
      `--token-auth-file=${join(this.#dir, "tokens.csv")}`,
      "--authorization-mode=RBAC",
      "--allow-privileged=true",
      `--service-account-issuer=https://${this.name}.invalid`,
      `--service-account-key-file=${this.#plane.signingKeyPath}`,
      `--service-account-signing-key-file=${this.#plane.signingKeyPath}`,
      // With no controller to make the default ServiceAccount, this plugin would refuse every Pod.
      ...(this.#spec.isLive ? [] : ["--disable-admission-plugins=ServiceAccount"]),
      `--audit-policy-file=${this.#plane.auditPolicyPath}`,
      `--audit-log-path=${this.auditLogPath}`,
      // In megabytes. A rotation would invalidate the positions that readers of the log have saved.
      "--audit-log-maxsize=100000",
      "--profiling=false",
      // EKS's API servers shed HTTP/2 connections at random. This is the most that the flag allows.
      "--goaway-chance=0.02",
      ...(this.#spec.flags ?? []),
    ];
  }

  #controllerFlags(kubeconfigPath: string): string[] {
    return [
      `--kubeconfig=${kubeconfigPath}`,
      `--controllers=${LIVE_CONTROLLERS.join(",")}`,
      "--kube-api-qps=200",
      "--kube-api-burst=400",
      `--service-account-private-key-file=${this.#plane.signingKeyPath}`,
      "--secure-port=0",
      "--leader-elect=false",
    ];
  }

  async #serves(paths: string[]): Promise<boolean> {
    try {
      for (const path of paths) if ((await this.#getStatus(path)) !== 200) return false;
      return true;
    } catch {
      return false;
    }
  }

  #getStatus(path: string): Promise<number | undefined> {
    const { ca, token } = this.access();
    const options = {
      ca,
      agent: false,
      headers: { authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(5000),
    };
    return new Promise((resolve, reject) => {
      get(this.server + path, options, (response) => resolve(response.resume().statusCode)).on("error", reject);
    });
  }
}
