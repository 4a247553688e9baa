import { hash } from "node:crypto";
import { brotliCompressSync, constants } from "node:zlib";
import { GROUP } from "../shared/api/names.ts";
import type { JsonObject } from "../shared/json/json.ts";

// The forwarder and the agent are each one file, which a stock Node image runs from a ConfigMap.

export interface NodeWorkload {
  /** Such as "forwarder". Its objects are called hashgate-forwarder. */
  program: string;
  namespace: string;
  /** Bundled as one CommonJS file. */
  code: string;
  /** Any image with Node 24 on its PATH. Default: AWS's mirror of node:24-slim. */
  image?: string;
  nodeFlags: string[];
  /** The rest of its container. */
  container: JsonObject;
  accountAnnotations?: JsonObject;
  /** Anything else that only a new pod picks up. */
  restartsOn?: string;
}

/** Docker Hub limits anonymous pulls for each address, and all the nodes behind a NAT gateway share one. */
const DEFAULT_IMAGE = "public.ecr.aws/docker/library/node:24-slim";
const CODE_FOLDER = "/opt/hashgate";
const NODE_USER_ID = 1000;
const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

/** How a pod signs in to its own cluster. */
export const OWN_CLUSTER = {
  url: "https://kubernetes.default.svc",
  tokenFile: `${ACCOUNT_FOLDER}/token`,
  caFile: `${ACCOUNT_FOLDER}/ca.crt`,
};

/** `kubectl apply` copies an object into an annotation of at most 256 KiB, so the bundle travels compressed. */
const loaderFor = (program: string): string => `const { readFileSync } = require("node:fs");
const { brotliDecompressSync } = require("node:zlib");

module._compile(brotliDecompressSync(readFileSync(__dirname + "/${program}.cjs.br")).toString(), __filename);
`;

export const asEnv = (variables: Record<string, string>): JsonObject[] =>
  Object.entries(variables).map(([name, value]) => ({ name, value }));

function podSpec({ program, image = DEFAULT_IMAGE, nodeFlags, container }: NodeWorkload): JsonObject {
  const name = `hashgate-${program}`;
  return {
    serviceAccountName: name,
    enableServiceLinks: false,
    nodeSelector: { "kubernetes.io/os": "linux" },
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NODE_USER_ID,
      runAsGroup: NODE_USER_ID,
      fsGroup: NODE_USER_ID,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [
      {
        name: program,
        image,
        command: ["node", ...nodeFlags, `${CODE_FOLDER}/main.cjs`],
        ...container,
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"] },
        },
        volumeMounts: [{ name: "code", mountPath: CODE_FOLDER, readOnly: true }],
      },
    ],
    volumes: [{ name: "code", configMap: { name } }],
  };
}

/** Its ServiceAccount, ConfigMap and Deployment. */
export function workloadObjects(workload: NodeWorkload): JsonObject[] {
  const { program, namespace, code, accountAnnotations: annotations, restartsOn } = workload;
  const labels = { "app.kubernetes.io/name": `hashgate-${program}` };
  const metadata = { name: `hashgate-${program}`, namespace, labels };
  const packed = brotliCompressSync(code, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } });
  const checksum = hash("sha256", `${loaderFor(program)}${code}${restartsOn}`);
  const template = { metadata: { labels, annotations: { [`${GROUP}/checksum`]: checksum } }, spec: podSpec(workload) };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { ...metadata, ...(annotations && { annotations }) } },
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata,
      data: { "main.cjs": loaderFor(program) },
      binaryData: { [`${program}.cjs.br`]: packed.toString("base64") },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    },
  ];
}
