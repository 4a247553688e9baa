import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import { FUNCTIONS_GROUP } from "../hub/rbac.ts";
import { AgentPod } from "./agent-pod.ts";
import { principalOfPolicy } from "./aws/iam.ts";
import { type IdleOptions, Runner } from "./aws/runner.ts";
import type { ClusterSpec, LocalCluster } from "./cluster.ts";
import { type Clusters, startClusters } from "./clusters.ts";
import { ForwarderPod } from "./forwarder-pod.ts";
import { freePort } from "./free-port.ts";
import { serveRepository } from "./git-host.ts";
import { FUNCTIONS_USER, installHub, registerSpoke } from "./hub.ts";
import { makeKubeconfig } from "./kubeconfig.ts";
import { HUB_SECRET_ARN, type StackContext, synthesize } from "./synthesize.ts";
import { removeFolder, temporaryFolder } from "./temporary-folder.ts";
import { announcePush, WEBHOOK_SECRET_ARN } from "./webhook.ts";

export interface SpokeSetup extends ClusterSpec {
  labels?: Record<string, string>;
  /** False starts the cluster and leaves `register` for later. */
  isRegistered?: boolean;
  /** The functions get no credentials for it, and reach it only through its agent. */
  hasAgent?: boolean;
}

export interface FleetOptions {
  /** A number gives spoke-1 to spoke-N. */
  spokes: number | SpokeSetup[];
  /** Makes every spoke live that does not say otherwise. */
  isLive?: boolean;
  /** Gets kubeconfig, audit/ and logs/. Default: a temporary folder. */
  dir?: string;
  /** The app's context, as in cdk.json. The spokes are registered in its first namespace. */
  stack?: StackContext;
  /** The `.git` folder of a repository to serve on loopback, with a webhook for each commit. */
  gitDir?: string;
  hub?: Omit<ClusterSpec, "name">;
  accountConcurrency?: number;
  /** More environment variables for every function. */
  functionVariables?: Record<string, string>;
  onProgress?(message: string): void;
  /** Called before anything reaches the stack. */
  onRunner?(runner: Runner): void;
}

/** A hub, its spokes, the stack and the forwarder, all on loopback. Schedules are off until asked for. */
export interface LocalFleet {
  dir: string;
  namespace: string;
  kubeconfigPath: string;
  clusters: Clusters;
  hub: LocalCluster;
  spokes: LocalCluster[];
  runner: Runner;
  forwarder: ForwarderPod;
  /** The address of `gitDir`, if that was given. */
  gitUrl: string | undefined;
  /** The agent of each spoke that has one, by the spoke's name. */
  agents: Map<string, AgentPod>;
  register(spokeName: string, labels?: Record<string, string>): Promise<void>;
  /** Resolves once every change to the hub so far has been forwarded, and the stack has finished acting on it. */
  idle(options?: Omit<IdleOptions, "isSenderCaughtUp">): Promise<void>;
  stop(): Promise<void>;
}

export async function startLocalFleet(options: FleetOptions): Promise<LocalFleet> {
  const cleanup = new AsyncDisposableStack();
  try {
    return await assemble(options, cleanup);
  } catch (error) {
    await cleanup.disposeAsync();
    throw error;
  }
}

async function assemble(options: FleetOptions, cleanup: AsyncDisposableStack): Promise<LocalFleet> {
  const workDir = cleanup.adopt(temporaryFolder(), removeFolder);
  const { dir = workDir, stack = {}, gitDir, accountConcurrency, functionVariables, onProgress } = options;
  const logDir = join(dir, "logs");
  const assemblyDir = join(workDir, "cdk.out");
  const namespaces = Object.keys(stack.namespaces ?? { [DEFAULT_HUB_NAMESPACE]: {} });
  const [namespace = DEFAULT_HUB_NAMESPACE] = namespaces;
  const setups = spokeSetups(options.spokes).map((setup) => ({ isLive: options.isLive, ...setup }));
  mkdirSync(logDir, { recursive: true });

  onProgress?.("Synthesizing the CDK stack and running it on loopback");
  const withAgents = setups.filter(({ hasAgent }) => hasAgent);
  const context = {
    ...stack,
    ...(withAgents.length > 0 && { agents: true }),
    ...(gitDir && { webhookSecretArn: WEBHOOK_SECRET_ARN }),
  };
  const template = synthesize(context, assemblyDir, context.agents ? await freePort() : undefined);
  const runner = await Runner.start({ template, assemblyDir, logDir, accountConcurrency, functionVariables });
  cleanup.defer(() => runner.stop());
  options.onRunner?.(runner);
  // As with a real host, a webhook that fails is left to the sweep.
  const onPush = (url: string): void => void announcePush(runner, url).catch(() => {});
  const gitHost = gitDir ? await serveRepository(gitDir, onPush) : undefined;
  cleanup.defer(() => gitHost?.stop());

  onProgress?.(`Starting etcd and ${setups.length + 1} API servers`);
  const hubSpec = withUser({ ...options.hub, name: "hub" }, [FUNCTIONS_GROUP]);
  const clusters = await startClusters([hubSpec, ...setups.map((setup) => withUser(setup, []))], dir);
  cleanup.defer(() => clusters.stop());
  const hub = clusters.get("hub");
  const spokes = clusters.all.slice(1);
  const kubeconfigPath = join(dir, "kubeconfig");
  const contexts = [{ ...hub.access(), namespace }, ...spokes.map((spoke) => spoke.access())];
  writeFileSync(kubeconfigPath, makeKubeconfig(contexts), { mode: 0o600 });
  runner.secrets.set(HUB_SECRET_ARN, hub.kubeconfig(FUNCTIONS_USER));

  onProgress?.("Installing the CRDs and the forwarder on the hub, and registering the spokes");
  await installHub(hub, namespaces, template.find("AWS::Events::EventBus").name);
  const awsEnvironment = runner.credentials.environmentFor(principalOfPolicy(template, "forwarder", "ForwarderPolicy"));
  const logPath = join(logDir, "forwarder.log");
  const forwarder = new ForwarderPod({ hub, namespace, dir: join(workDir, "forwarder"), logPath, awsEnvironment });
  cleanup.defer(() => forwarder.stop());
  await forwarder.start();
  const agents = new Map(
    withAgents.map(({ name }) => {
      const pod = new AgentPod({
        cluster: clusters.get(name),
        dir: join(workDir, "agents", name),
        logPath: join(logDir, `${name}.agent.log`),
      });
      cleanup.defer(() => pod.stop());
      return [name, pod];
    }),
  );
  const { agentUrl } = JSON.parse(template.find("AWS::SSM::Parameter").properties.Value);
  const register: LocalFleet["register"] = (name, labels = {}) =>
    agents.get(name)?.enrol(hub, namespace, agentUrl, labels) ??
    registerSpoke(hub, clusters.get(name), namespace, labels);
  await Promise.all(setups.map(({ name, labels, isRegistered = true }) => isRegistered && register(name, labels)));
  const idle: LocalFleet["idle"] = (more) => runner.idle({ ...more, isSenderCaughtUp: () => forwarder.isCaughtUp() });
  await idle();
  const stop = (): Promise<void> => cleanup.disposeAsync();
  const parts = { clusters, hub, spokes, runner, forwarder, agents };
  return { dir, namespace, kubeconfigPath, gitUrl: gitHost?.url, ...parts, register, idle, stop };
}

export function spokeSetups(spokes: FleetOptions["spokes"]): SpokeSetup[] {
  if (typeof spokes !== "number") return spokes;
  return Array.from({ length: spokes }, (_, index) => ({ name: `spoke-${index + 1}` }));
}

function withUser(spec: ClusterSpec, groups: string[]): ClusterSpec {
  return { ...spec, users: { ...spec.users, [FUNCTIONS_USER]: groups } };
}
