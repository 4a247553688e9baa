import type { Settings } from "../api/settings.ts";
import { AccessRefused, type KubeApi, NoResponseError } from "../kubernetes/api.ts";
import type { SpokeAccess } from "../workflows/ports.ts";
import { clusterRefusal } from "./grants.ts";

// Each sign-in method is loaded on first use, so an invocation loads only the clients that it needs.

/** @throws AccessRefused, NoResponseError, SignInThrottled */
export async function connectSpoke(settings: Settings, namespace: string, access: SpokeAccess): Promise<KubeApi> {
  if ("eks" in access) {
    const refusal = clusterRefusal(settings, namespace, access.eks);
    if (refusal) throw new AccessRefused(refusal);
    return (await import("./eks.ts")).connectEks(access.eks, access.endpoint, access.accessHash);
  }
  if ("agent" in access) {
    if (!settings.agentUrl)
      throw new AccessRefused("The stack has no gateway for agents. Deploy it with agents: true.");
    if (!access.agent) throw new NoResponseError("Its agent has not connected yet.");
    const [{ agentGateway }, { connectThroughAgent }] = await Promise.all([
      import("./agent-gateway.ts"),
      import("../tunnel/connect.ts"),
    ]);
    return connectThroughAgent(agentGateway(settings.agentUrl), access.agent);
  }
  const { connect } = await import("../kubernetes/connection.ts");
  const { parseKubeconfig } = await import("../kubernetes/kubeconfig.ts");
  return connect(parseKubeconfig(access.kubeconfig));
}

export async function disconnectAgent({ agentUrl }: Settings, connectionId: string): Promise<void> {
  if (agentUrl) await (await import("./agent-gateway.ts")).agentGateway(agentUrl).disconnect(connectionId);
}

async function connectHub({ hub }: Settings): Promise<KubeApi> {
  if ("eks" in hub) return (await import("./eks.ts")).connectEks(hub.eks);
  const { connect } = await import("../kubernetes/connection.ts");
  const { accessInSecret } = await import("./hub-secret.ts");
  return connect(await accessInSecret(hub.kubeconfigSecretArn));
}

/** Signs in at the first request, so that work which needs no hub goes on while the hub is down. */
export function lazyHub(settings: Settings): KubeApi {
  let opening: Promise<KubeApi> | undefined;
  return {
    async request(request) {
      opening ??= connectHub(settings).catch((error) => {
        opening = undefined;
        throw error;
      });
      return (await opening).request(request);
    },
    async close() {
      await Promise.allSettled([opening?.then((api) => api.close())]);
    },
  };
}
