import type { JsonObject } from "../json/json.ts";
import { apiGroup, type ObjectRef } from "../manifest/identity.ts";
import type { KubeApi } from "./api.ts";
import { BUILT_IN, type Resource } from "./built-in.ts";
import { readServedApis, type ServedApis } from "./capabilities.ts";
import { hasStatus, segment, send } from "./resources.ts";

/** An object's address on one cluster. A cluster-scoped one has no namespace, whatever its manifest says. */
export interface Address extends ObjectRef {
  resource: string;
}

interface Group {
  name: string;
  versions: { groupVersion: string }[];
}

function apiRoot(apiVersion: string): string {
  return `${apiGroup(apiVersion) ? "/apis" : "/api"}/${apiVersion.split("/").map(segment).join("/")}`;
}

export function collectionPath({ apiVersion, resource, namespace }: Omit<Address, "name">): string {
  return `${apiRoot(apiVersion)}${namespace ? `/namespaces/${segment(namespace)}` : ""}/${segment(resource)}`;
}

export const objectPath = (address: Address): string => `${collectionPath(address)}/${segment(address.name)}`;

/** Discovers only the groups that are needed, because one unavailable APIService fails a full discovery. */
export class Discovery {
  readonly #api: KubeApi;
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /** Undefined if the cluster does not serve the kind at that version. */
  async locate({ apiVersion, kind, namespace, name }: ObjectRef): Promise<Address | undefined> {
    const resource =
      BUILT_IN.get(`${apiVersion} ${kind}`) ??
      (await this.#resources(apiVersion)).find((other) => other.kind === kind && !other.name.includes("/"));
    if (!resource) return undefined;
    return {
      apiVersion,
      kind,
      name,
      resource: resource.name,
      namespace: resource.namespaced ? (namespace ?? "default") : undefined,
    };
  }

  /** For an inventory entry, whose API version the cluster may have stopped serving. */
  async locateAtAnyVersion(ref: ObjectRef): Promise<Address | undefined> {
    const group = apiGroup(ref.apiVersion);
    const address = await this.locate(ref);
    if (address || !group) return address;
    for (const apiVersion of await this.#versions(group)) {
      const other = await this.locate({ ...ref, apiVersion });
      if (other) return other;
    }
    return undefined;
  }

  /** Whether the kind has a `status` subresource, which says that some controller is meant to report on it. */
  async hasStatus({ apiVersion, kind }: ObjectRef): Promise<boolean> {
    return (await this.#resources(apiVersion)).some((other) => other.kind === kind && other.name.endsWith("/status"));
  }

  servedApis(): Promise<ServedApis> {
    return readServedApis(this.#api);
  }

  forget(apiVersion: string): void {
    this.#answers.delete(apiRoot(apiVersion));
    this.#answers.delete("/apis");
  }

  async #resources(apiVersion: string): Promise<Resource[]> {
    const isList = (body: JsonObject): boolean => body.groupVersion === apiVersion && "resources" in body;
    try {
      return (await this.#ask<{ resources: Resource[] | null }>(apiRoot(apiVersion), isList)).resources ?? [];
    } catch (error) {
      // The API server's 404 for an unknown version looks just like a proxy's, so confirm it with the list of groups.
      if (!hasStatus(error, 404) || (await this.#versions(apiGroup(apiVersion))).includes(apiVersion)) throw error;
      return [];
    }
  }

  async #versions(group: string): Promise<string[]> {
    if (!group) return ["v1"];
    const isList = (body: JsonObject): boolean => body.kind === "APIGroupList" && Array.isArray(body.groups);
    const { groups } = await this.#ask<{ groups: Group[] }>("/apis", isList);
    return groups.find(({ name }) => name === group)?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }

  #ask<T>(path: string, isExpected: (body: JsonObject) => boolean): Promise<T> {
    const answer = this.#answers.get(path) ?? send<T>(this.#api, { method: "GET", path }, isExpected);
    this.#answers.set(path, answer);
    return answer as Promise<T>;
  }
}
