import type { ForwarderEnvironment } from "../../forwarder/settings.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { asEnv, OWN_CLUSTER, workloadObjects } from "../node-workload.ts";

export interface ForwarderProps {
  /** The hub namespaces that the deployment serves. */
  namespaces: string[];
  /** Default: the first of `namespaces`. */
  forwarderNamespace?: string;
  busName: string;
  region: string;
  /** forwarder/main.ts, bundled as one CommonJS file. */
  forwarderCode: string;
  /** For IAM roles for service accounts. EKS Pod Identity needs none. */
  roleArn?: string;
  /** Any image with Node 24 on its PATH. Default: AWS's mirror of node:24-slim. */
  image?: string;
}

const PROBE_PORT = 8080;
export const READINESS_PATH = "/readyz";

function containerEnv({ namespaces, busName, region }: ForwarderProps): JsonObject[] {
  const settings: ForwarderEnvironment = {
    HASHGATE_BUS: busName,
    HASHGATE_NAMESPACES: namespaces.join(","),
    HASHGATE_HUB_URL: OWN_CLUSTER.url,
    HASHGATE_TOKEN_FILE: OWN_CLUSTER.tokenFile,
    HASHGATE_CA_FILE: OWN_CLUSTER.caFile,
    HASHGATE_PROBE_PORT: String(PROBE_PORT),
  };
  return [
    ...asEnv({ ...settings, AWS_REGION: region }),
    { name: "HASHGATE_PROBE_HOST", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
  ];
}

export function forwarderObjects(props: ForwarderProps, namespace: string): JsonObject[] {
  const { forwarderCode: code, image, roleArn } = props;
  return workloadObjects({
    ...{ program: "forwarder", namespace, code, image },
    // Without these limits, the garbage from a long list grows to several times the size of the digests that are kept.
    nodeFlags: ["--max-semi-space-size=2", "--max-old-space-size=160"],
    container: {
      env: containerEnv(props),
      ports: [{ name: "probes", containerPort: PROBE_PORT }],
      livenessProbe: { httpGet: { path: "/livez", port: "probes" }, periodSeconds: 20, timeoutSeconds: 5 },
      readinessProbe: { httpGet: { path: READINESS_PATH, port: "probes" }, timeoutSeconds: 5 },
      resources: { requests: { cpu: "20m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    },
    accountAnnotations: roleArn ? { "eks.amazonaws.com/role-arn": roleArn } : undefined,
    restartsOn: roleArn,
  });
}
