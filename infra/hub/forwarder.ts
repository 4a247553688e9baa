import { hash } from "node:crypto";
import { brotliCompressSync, constants } from "node:zlib";
import type { ForwarderEnvironment } from "../../forwarder/settings.ts";
import { GROUP } from "../../shared/api/names.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { FORWARDER_NAME } from "./rbac.ts";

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

/** Docker Hub limits anonymous pulls for each address, and all the nodes behind a NAT gateway share one. */
const DEFAULT_IMAGE = "public.ecr.aws/docker/library/node:24-slim";
const CODE_FOLDER = "/opt/hashgate";
const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const PROBE_PORT = 8080;
const NODE_USER_ID = 1000;
const LABELS = { "app.kubernetes.io/name": FORWARDER_NAME };

/** `kubectl apply` copies an object into an annotation of at most 256 KiB, so the bundle travels compressed. */
const LOADER = `const { readFileSync } = require("node:fs");
const { brotliDecompressSync } = require("node:zlib");

module._compile(brotliDecompressSync(readFileSync(__dirname + "/forwarder.cjs.br")).toString(), __filename);
`;

function containerEnv({ namespaces, busName, region }: ForwarderProps): JsonObject[] {
  const settings: ForwarderEnvironment = {
    HASHGATE_BUS: busName,
    HASHGATE_NAMESPACES: namespaces.join(","),
    HASHGATE_HUB_URL: "https://kubernetes.default.svc",
    HASHGATE_TOKEN_FILE: `${ACCOUNT_FOLDER}/token`,
    HASHGATE_CA_FILE: `${ACCOUNT_FOLDER}/ca.crt`,
    HASHGATE_PROBE_PORT: String(PROBE_PORT),
  };
  return [
    ...Object.entries({ ...settings, AWS_REGION: region }).map(([name, value]) => ({ name, value })),
    { name: "HASHGATE_PROBE_HOST", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
  ];
}

function containerSpec(props: ForwarderProps): JsonObject {
  return {
    name: "forwarder",
    image: props.image ?? DEFAULT_IMAGE,
    // Without these limits, the garbage from a long list grows to several times the size of the digests that are kept.
    command: ["node", "--max-semi-space-size=2", "--max-old-space-size=160", `${CODE_FOLDER}/main.cjs`],
    env: containerEnv(props),
    ports: [{ name: "probes", containerPort: PROBE_PORT }],
    livenessProbe: { httpGet: { path: "/livez", port: "probes" }, periodSeconds: 20, timeoutSeconds: 5 },
    readinessProbe: { httpGet: { path: "/readyz", port: "probes" }, timeoutSeconds: 5 },
    resources: { requests: { cpu: "20m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [{ name: "code", mountPath: CODE_FOLDER, readOnly: true }],
  };
}

function podTemplate(props: ForwarderProps): JsonObject {
  // Only a new pod picks up new code or a new role, so this checksum restarts it.
  const checksum = hash("sha256", `${LOADER}${props.forwarderCode}${props.roleArn}`);
  return {
    metadata: { labels: LABELS, annotations: { [`${GROUP}/checksum`]: checksum } },
    spec: {
      serviceAccountName: FORWARDER_NAME,
      enableServiceLinks: false,
      nodeSelector: { "kubernetes.io/os": "linux" },
      securityContext: {
        runAsNonRoot: true,
        runAsUser: NODE_USER_ID,
        runAsGroup: NODE_USER_ID,
        fsGroup: NODE_USER_ID,
        seccompProfile: { type: "RuntimeDefault" },
      },
      containers: [containerSpec(props)],
      volumes: [{ name: "code", configMap: { name: FORWARDER_NAME } }],
    },
  };
}

export function forwarderObjects(props: ForwarderProps, namespace: string): JsonObject[] {
  const metadata = { name: FORWARDER_NAME, namespace, labels: LABELS };
  const role: JsonObject = props.roleArn ? { annotations: { "eks.amazonaws.com/role-arn": props.roleArn } } : {};
  const code = brotliCompressSync(props.forwarderCode, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } });
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { ...metadata, ...role } },
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata,
      data: { "main.cjs": LOADER },
      binaryData: { "forwarder.cjs.br": code.toString("base64") },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 1, selector: { matchLabels: LABELS }, template: podTemplate(props) },
    },
  ];
}
