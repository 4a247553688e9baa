import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Child, startChild } from "./child.ts";
import type { LocalCluster } from "./cluster.ts";
import { expectOk } from "./hub.ts";

interface PodSpec {
  serviceAccountName: string;
  volumes: [{ configMap: { name: string } }];
  containers: [{ command: string[]; env: { name: string; value?: string }[]; volumeMounts: [{ mountPath: string }] }];
}

export interface PodSetup {
  cluster: LocalCluster;
  namespace: string;
  deployment: string;
  /** Gets its code, its token and its cluster's CA. */
  dir: string;
  logPath: string;
}

const TOKEN_SECONDS = 365 * 86_400;

async function mount({ cluster, namespace, dir }: PodSetup, { volumes, serviceAccountName }: PodSpec): Promise<void> {
  const base = `/api/v1/namespaces/${namespace}`;
  const { data, binaryData } = await expectOk<Partial<Record<"data" | "binaryData", Record<string, string>>>>(
    cluster.api,
    {
      method: "GET",
      path: `${base}/configmaps/${volumes[0].configMap.name}`,
    },
  );
  const { status } = await expectOk<{ status: { token: string } }>(cluster.api, {
    method: "POST",
    path: `${base}/serviceaccounts/${serviceAccountName}/token`,
    body: { spec: { expirationSeconds: TOKEN_SECONDS } },
  });
  mkdirSync(dir, { recursive: true });
  const texts = { ...data, token: status.token, "ca.crt": cluster.access().ca };
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(dir, name), text);
  for (const [name, base64] of Object.entries(binaryData ?? {})) writeFileSync(join(dir, name), base64, "base64");
}

/** Stands in for the kubelet: runs a Deployment as a process, under its ServiceAccount. `variables` replace its own. */
export async function runPod(setup: PodSetup, variables: Record<string, string | undefined>): Promise<Child> {
  const { cluster, namespace, deployment, dir, logPath } = setup;
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/${deployment}`;
  const pod = (await expectOk<{ spec: { template: { spec: PodSpec } } }>(cluster.api, { method: "GET", path })).spec
    .template.spec;
  const [{ command, env, volumeMounts }] = pod.containers;
  await mount(setup, pod);
  const args = command.slice(1).map((arg) => arg.replace(volumeMounts[0].mountPath, () => dir));
  return startChild(process.execPath, args, logPath, {
    ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
    HASHGATE_TOKEN_FILE: join(dir, "token"),
    HASHGATE_CA_FILE: join(dir, "ca.crt"),
    ...variables,
  });
}
