import { API_VERSION } from "../../shared/api/names.ts";
import { getField } from "../../shared/json/json.ts";
import type { KubeApi, KubeRequest, KubeResponse } from "../../shared/kubernetes/api.ts";
import { openHub } from "./access.ts";

export interface HubOptions {
  context?: string;
  namespace?: string;
}

export interface HubSession {
  api: KubeApi;
  namespace: string;
}

export type Resource = "bundles" | "spokes" | "configmaps" | "secrets";

export async function withHub<T>(options: HubOptions, work: (hub: HubSession) => Promise<T>): Promise<T> {
  const hub = await openHub(options);
  try {
    return await work(hub);
  } finally {
    await hub.api.close();
  }
}

/** Throws the hub's own message on a failure whose status is not `tolerated`. */
export async function ask(
  { api, namespace }: HubSession,
  { resource, name, ...request }: Omit<KubeRequest, "path"> & { resource: Resource; name?: string },
  tolerated: number[] = [],
): Promise<KubeResponse> {
  const root = resource === "bundles" || resource === "spokes" ? `/apis/${API_VERSION}` : "/api/v1";
  const segments = [namespace, resource, ...(name ? [name] : [])].map(encodeURIComponent);
  const response = await api.request({ ...request, path: `${root}/namespaces/${segments.join("/")}` });
  const message = getField(response.body, "message");
  if (response.status === 404 && (message === undefined || String(message).includes("could not find the requested"))) {
    throw new Error(
      `This cluster serves no ${resource}. Check --context, or run \`hashgate install | kubectl apply -f -\`.`,
    );
  }
  if (response.status < 300 || tolerated.includes(response.status)) return response;
  throw new Error(
    `The hub answered ${response.status} for ${resource} in namespace ${namespace}: ${message ?? "no reason given"}`,
  );
}
