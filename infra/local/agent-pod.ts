import { readFileSync } from "node:fs";
import { API_VERSION } from "../../shared/api/names.ts";
import { valueAt } from "../../shared/json/pointer.ts";
import { newEnrolment } from "../../shared/tunnel/keys.ts";
import { AGENT_NAME, agentManifests } from "../agent-manifests.ts";
import { bundlePath } from "../bundles.ts";
import type { Child } from "./child.ts";
import type { LocalCluster } from "./cluster.ts";
import { expectOk } from "./hub.ts";
import { runPod } from "./pod.ts";

/** A spoke's agent, as a process. */
export class AgentPod {
  readonly #setup: { cluster: LocalCluster; dir: string; logPath: string };
  #child: Child | undefined;

  constructor(setup: { cluster: LocalCluster; dir: string; logPath: string }) {
    this.#setup = setup;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Runs what has been applied to the cluster. It does not wait for the agent to connect. */
  async start(variables: Record<string, string> = {}): Promise<void> {
    const setup = { ...this.#setup, namespace: AGENT_NAME, deployment: AGENT_NAME };
    this.#child ??= await runPod(setup, { HASHGATE_API_URL: setup.cluster.server, ...variables });
  }

  async stop(): Promise<void> {
    await this.#child?.stop();
    this.#child = undefined;
  }

  /** Does what `hashgate spoke add --agent | kubectl apply -f -` does, and waits until the agent has its own key. */
  async enrol(hub: LocalCluster, namespace: string, gatewayUrl: string, labels: Record<string, string>): Promise<void> {
    const { cluster } = this.#setup;
    const [name, keys] = [cluster.name, newEnrolment()];
    const [secrets, secretName] = [`/api/v1/namespaces/${namespace}/secrets`, `${name}-agent`];
    await expectOk(hub.api, {
      method: "POST",
      path: secrets,
      body: { metadata: { name: secretName }, stringData: keys },
    });
    const spoke = {
      apiVersion: API_VERSION,
      kind: "Spoke",
      metadata: { name, labels },
      spec: { agent: { secretName } },
    };
    await expectOk(hub.api, {
      method: "POST",
      path: `/apis/${API_VERSION}/namespaces/${namespace}/spokes`,
      body: spoke,
    });
    const code = readFileSync(bundlePath("agent"), "utf8");
    const items = agentManifests({ spoke: { namespace, name }, gatewayUrl, code, enrolmentKey: keys.key });
    await cluster.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    await this.start();
    const hasEnrolled = async (): Promise<boolean> =>
      !valueAt(await expectOk(hub.api, { method: "GET", path: `${secrets}/${secretName}` }), ["data", "nextKey"]);
    await this.#child?.waitUntil(hasEnrolled);
  }
}
