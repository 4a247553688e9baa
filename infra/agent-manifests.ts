import type { AgentSettings } from "../agent/settings.ts";
import type { HubName } from "../shared/api/names.ts";
import type { JsonObject } from "../shared/json/json.ts";
import { roleAndBinding } from "./hub/rbac.ts";
import { asEnv, OWN_CLUSTER, workloadObjects } from "./node-workload.ts";

/** Of its namespace, and of each object in it. */
export const AGENT_NAME = "hashgate-agent";

export interface AgentProps {
  spoke: HubName;
  gatewayUrl: string;
  /** agent/main.ts, bundled as one CommonJS file. */
  code: string;
  /** Absent for an agent that has enrolled, and keeps the key that it has. */
  enrolmentKey?: string;
  image?: string;
}

function accessRules(): JsonObject[] {
  const subject = { kind: "ServiceAccount", name: AGENT_NAME, namespace: AGENT_NAME };
  return [
    // The Bundles' rights. Its owner may narrow these.
    ...roleAndBinding({ name: AGENT_NAME }, subject, [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }]),
    ...roleAndBinding({ name: AGENT_NAME, namespace: AGENT_NAME }, subject, [
      { apiGroups: [""], resources: ["secrets"], resourceNames: [AGENT_NAME], verbs: ["get", "patch"] },
    ]),
  ];
}

/** All that a spoke needs to run an agent, in an order in which it can be applied. */
export function agentManifests({ spoke, gatewayUrl, code, enrolmentKey, image }: AgentProps): JsonObject[] {
  const settings: AgentSettings = {
    HASHGATE_GATEWAY_URL: gatewayUrl,
    HASHGATE_NAMESPACE: spoke.namespace,
    HASHGATE_SPOKE: spoke.name,
    HASHGATE_API_URL: OWN_CLUSTER.url,
    HASHGATE_TOKEN_FILE: OWN_CLUSTER.tokenFile,
    HASHGATE_CA_FILE: OWN_CLUSTER.caFile,
    HASHGATE_SECRET_PATH: `/api/v1/namespaces/${AGENT_NAME}/secrets/${AGENT_NAME}`,
  };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: AGENT_NAME, namespace: AGENT_NAME } };
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: AGENT_NAME } },
    ...(enrolmentKey ? [{ ...secret, data: { enrolmentKey: btoa(enrolmentKey) } }] : []),
    ...accessRules(),
    ...workloadObjects({
      ...{ program: "agent", namespace: AGENT_NAME, code, image },
      nodeFlags: ["--max-semi-space-size=1", "--max-old-space-size=64"],
      container: {
        env: asEnv(settings),
        resources: { requests: { cpu: "10m", memory: "96Mi" }, limits: { memory: "256Mi" } },
      },
    }),
  ];
}
