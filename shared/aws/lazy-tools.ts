import type { Tools } from "../api/tools.ts";

/** Most Bundles need neither function, so Lambda's client is loaded on first use. */
export function lazyTools(deploymentName: string): Tools {
  let loading: Promise<Tools> | undefined;
  const tools = (): Promise<Tools> =>
    (loading ??= import("./tools.ts").then(({ lambdaTools }) => lambdaTools(deploymentName)));
  return {
    render: async (request) => (await tools()).render(request),
    resolve: async (namespace, remotes) => (await tools()).resolve(namespace, remotes),
    unwrap: async (namespace, key) => (await tools()).unwrap(namespace, key),
    merge: async (request) => (await tools()).merge(request),
    definitions: async (request) => (await tools()).definitions(request),
    compare: async (request) => (await tools()).compare(request),
    download: async (request) => (await tools()).download(request),
  };
}
