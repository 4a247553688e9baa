import { hash } from "node:crypto";
import {
  ARGO_CLUSTER_SELECTOR,
  CLUSTER_API_GROUP,
  CLUSTER_API_SECRET_SELECTOR,
  CLUSTER_API_VERSIONS,
} from "../shared/api/names.ts";
import type { HubObject } from "./change-filter.ts";
import { type Collection, type WatchContext, Watcher } from "./watcher.ts";

type Place = Pick<Collection, "paths" | "labelSelector">;

function placesFor({ spec }: HubObject, ownNamespace: string): Place[] {
  const { namespace = ownNamespace } = spec?.argoCD ?? spec?.clusterAPI ?? {};
  const secrets = [`/api/v1/namespaces/${namespace}/secrets`];
  if (spec?.argoCD) return [{ paths: secrets, labelSelector: ARGO_CLUSTER_SELECTOR }];
  if (!spec?.clusterAPI) return [];
  const clusters = CLUSTER_API_VERSIONS.map(
    (version) => `/apis/${CLUSTER_API_GROUP}/${version}/namespaces/${namespace}/clusters`,
  );
  return [{ paths: clusters }, { paths: secrets, labelSelector: CLUSTER_API_SECRET_SELECTOR }];
}

/** A Cluster's status changes all the time, and only this much of it is read. */
function digestOf({ metadata: { uid, labels, annotations, deletionTimestamp }, data, status }: HubObject): string {
  const fields = [
    uid,
    labels,
    data && annotations,
    deletionTimestamp,
    data,
    status?.initialization,
    status?.controlPlaneReady,
  ];
  return hash("sha256", JSON.stringify(fields), "base64");
}

/**
 * Watches the objects that one namespace's SpokeSets find their clusters in, and forwards the set when one changes. These
 * watches do not count for the forwarder's health: a set that cannot be listed says so itself, and the sweep polls it.
 */
export class ClusterSources {
  readonly #namespace: string;
  readonly #context: WatchContext;
  readonly #forward: (set: string) => void;
  /** By the set's name. */
  readonly #watches = new Map<string, { places: string; stopping: AbortController }>();
  readonly #running = new Set<Promise<void>>();

  constructor(namespace: string, context: WatchContext, forward: (set: string) => void) {
    this.#namespace = namespace;
    this.#context = context;
    this.#forward = forward;
  }

  /** Takes in a SpokeSet's state, or its deletion. */
  follow(set: string, object: HubObject | undefined): void {
    const places = object ? placesFor(object, this.#namespace) : [];
    const known = this.#watches.get(set);
    if (known?.places === JSON.stringify(places)) return;
    known?.stopping.abort();
    this.#watches.delete(set);
    if (places.length === 0) return;
    const stopping = new AbortController();
    this.#watches.set(set, { places: JSON.stringify(places), stopping });
    const context = { ...this.#context, signal: AbortSignal.any([stopping.signal, this.#context.signal]) };
    for (const place of places) {
      const running = new Watcher(this.#collection(set, place), context)
        .run()
        .finally(() => this.#running.delete(running));
      this.#running.add(running);
    }
  }

  async stopped(): Promise<void> {
    await Promise.all(this.#running);
  }

  #collection(set: string, place: Place): Collection {
    const digests = new Map<string, string>();
    const take = (name: string, object: HubObject | undefined): boolean => {
      const digest = object && digestOf(object);
      if (digest === digests.get(name)) return false;
      if (digest) digests.set(name, digest);
      else digests.delete(name);
      this.#forward(set);
      return true;
    };
    return { ...place, pageSize: 50, take, names: () => [...digests.keys()] };
  }
}
