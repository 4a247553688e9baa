import type { Directive } from "../api/directive.ts";
import type { HubIdentity } from "../api/events.ts";
import type { Metric } from "../api/metrics.ts";
import type { Notification, NotifyRequest } from "../api/notifications.ts";
import type { EksCluster } from "../api/spoke.ts";
import type { Clock } from "../apply/attempt/request.ts";
import type { Backend } from "../content/backend.ts";
import type { KubeApi } from "../kubernetes/api.ts";
import type { EksDescription } from "../sets/discovery/eks.ts";
import type { StatusPost } from "../sources/fetch/commit-status.ts";
import type { AgentAddress } from "../tunnel/connect.ts";

export interface Executions {
  /** The execution's name is `directive.job.run`. Starting one that exists is not an error. */
  start(machine: "rollout" | "audit", directive: Directive): Promise<void>;
  /** For rollouts only. False for an execution that has ended or never began. */
  isRunning(name: string): Promise<boolean>;
  /** For rollouts only. Stopping one that has ended or never began is not an error. */
  stop(name: string): Promise<void>;
}

export interface Messengers {
  deploymentName: string;
  /** Whether the deployment has a `notificationTopic`. */
  hasTopic: boolean;
  /** Puts changes back on the bus as the forwarder would, so that another invocation plans them. */
  handBack(changed: HubIdentity[]): Promise<void>;
  /** Returns once Lambda has taken the call. */
  startNotify(request: NotifyRequest): Promise<void>;
  putEvent(notification: Notification): Promise<void>;
  publish(message: string): Promise<void>;
  /** Only to the namespace's `urls`. @throws with a message that names only the address's host */
  post(namespace: string, url: string, headers: Record<string, string>, body: string): Promise<void>;
  /** `waitMs` means that the host has turned it away for now. @throws as `post` does */
  postStatus(namespace: string, status: StatusPost): Promise<{ waitMs?: number }>;
}

export type SpokeAccess =
  /** `endpoint` is what EKS last said of that cluster, and saves asking again. `accessHash` changes if the cluster is made again. */
  | { eks: EksCluster; accessHash?: string; endpoint?: { server: string; ca: string } }
  | { kubeconfig: string }
  /** Undefined if no agent has signed in with one of the Spoke's keys. */
  | { agent: AgentAddress | undefined };

/** One account and region of EKS. Without a role it is the stack's own account. */
export type EksPlace = Omit<EksCluster, "name">;

export interface EksDirectory {
  /** The roles as which the functions sign in to a cluster that names none. */
  ownRoleArns: string[];
  /** Why the namespace may not use this cluster, if it may not. */
  refusal(namespace: string, cluster: EksCluster): string | undefined;
  /**
   * Describes each cluster there that the namespace may use, until the deadline. `failure` says why the list is not whole.
   * `notGiven` are the names of the others.
   */
  list(namespace: string, place: EksPlace, deadlineMs: number): Promise<EksListing>;
}

export interface EksListing {
  clusters: { name: string; description: EksDescription }[];
  notGiven: string[];
  failure?: string;
}

export type LogFields = Record<string, string | number | boolean | undefined>;

/** The outside world, as one invocation of a function sees it. */
export interface Ports extends Clock, Backend {
  /** The hub namespaces that the deployment serves. */
  namespaces: string[];
  /** How long the record keeps an entry. */
  historyRetentionMs: number;
  /** The hub namespaces whose SpokeGrants this one takes. */
  spokesFrom(namespace: string): string[];
  executions: Executions;
  messengers: Messengers;
  /** Connects on first use. Whoever made the ports closes it. */
  hub: KubeApi;
  /** The caller closes it. @throws AccessRefused, NoResponseError */
  connect(namespace: string, access: SpokeAccess): Promise<KubeApi>;
  disconnectAgent(connectionId: string): Promise<void>;
  eks: EksDirectory;
  /** CloudWatch's state, such as ALARM, of those of these alarms that exist. */
  describeAlarms(names: string[]): Promise<Map<string, string>>;
  /** Random, and made of at most 16 lower-case letters and digits. */
  nonce(): string;
  log(level: "info" | "warn", message: string, fields?: LogFields): void;
  count(metric: Metric, amount: number): void;
}

export function notServedMessage({ namespaces }: Ports, namespace: string): string {
  return `the namespace ${namespace} is not served. This deployment serves ${namespaces.join(", ")}.`;
}
