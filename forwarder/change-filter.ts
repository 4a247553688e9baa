import { hash } from "node:crypto";
import type { HubKind } from "../shared/api/events.ts";
import { BUNDLE_SET_LABEL, INSTANCE_ANNOTATION } from "../shared/api/names.ts";
import { type Json, type JsonObject, stringifyJson } from "../shared/json/json.ts";

export interface Named {
  kind: HubKind;
  name: string;
}

type Reference = Partial<
  Record<"configMap" | "secret", { name: string }> & Record<"git" | "oci" | "chart", { secretName?: string }>
>;

/** The part of a hub object that the forwarder reads. The CRDs guarantee its shape. */
export type HubObject = {
  metadata: {
    name: string;
    resourceVersion: string;
    uid?: string;
    generation?: number;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: {
    sources?: Reference[];
    overrides?: { sources?: Reference[] }[];
    valuesFrom?: Reference[];
    decryption?: { secretName: string };
    kubeconfig?: { secretName: string };
    agent?: { secretName: string };
    bundleSelector?: JsonObject;
    git?: { secretName?: string };
    argoCD?: { namespace?: string };
    clusterAPI?: { namespace?: string };
  };
  status?: { initialization?: JsonObject; controlPlaneReady?: boolean };
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
};

interface Seen {
  digest: string;
  /** The sources that it names, as `Kind/name`. */
  references: string[];
}

const isSource = (kind: HubKind): boolean => kind === "ConfigMap" || kind === "Secret";

function fieldsWeRead(kind: HubKind, { metadata, spec, data, binaryData }: HubObject): (Json | undefined)[] {
  if (isSource(kind)) return [data, binaryData];
  if (kind === "Spoke")
    return [
      metadata.uid,
      spec,
      metadata.deletionTimestamp,
      metadata.labels,
      // A SpokeSet changes this when a cluster is made again under its name.
      metadata.annotations?.[INSTANCE_ANNOTATION],
    ];
  // The generation reveals a spec edit that was reverted between two lists. The status must still report it as
  // observed.
  return [metadata.uid, spec, metadata.deletionTimestamp, metadata.generation, metadata.labels?.[BUNDLE_SET_LABEL]];
}

/** The API server writes the keys of maps and of custom resources in order, so equal fields give equal text. */
function digestFields(kind: HubKind, object: HubObject): string {
  return hash("sha256", stringifyJson(fieldsWeRead(kind, object).map((field) => field ?? null)), "base64");
}

function referencedSources({ spec }: HubObject): string[] {
  const credentials = (spec?.kubeconfig ?? spec?.agent ?? spec?.git)?.secretName;
  if (credentials) return [`Secret/${credentials}`];
  const { sources = [], overrides = [], valuesFrom = [], decryption } = spec ?? {};
  const references: Reference[] = [
    ...sources,
    ...overrides.flatMap((override) => override.sources ?? []),
    ...valuesFrom,
    ...(decryption ? [{ secret: { name: decryption.secretName } }] : []),
  ];
  return references.flatMap(({ configMap, secret, git, oci, chart }) => {
    const secretName = secret?.name ?? (git ?? oci ?? chart)?.secretName;
    return [...(configMap ? [`ConfigMap/${configMap.name}`] : []), ...(secretName ? [`Secret/${secretName}`] : [])];
  });
}

function relink(referrers: Map<string, Set<string>>, name: string, before: string[] = [], after: string[] = []): void {
  for (const source of before) {
    referrers.get(source)?.delete(name);
    if (referrers.get(source)?.size === 0) referrers.delete(source);
  }
  for (const source of after) referrers.set(source, (referrers.get(source) ?? new Set<string>()).add(name));
}

/**
 * Gate 1, for one namespace: forwards a hub change only if a field that hashgate reads has changed. It stores digests,
 * never content.
 *
 * The watches are independent, so a source's edit can arrive before the Bundle or Spoke that first refers to it, and is
 * then dropped. Nothing is lost: that Bundle or Spoke is forwarded later, and the planner reads the source then.
 */
export class ChangeFilter {
  readonly #seen: Record<HubKind, Map<string, Seen>> = {
    Bundle: new Map(),
    BundleSet: new Map(),
    Spoke: new Map(),
    SpokeSet: new Map(),
    DeliveryWindow: new Map(),
    SpokeGrant: new Map(),
    ConfigMap: new Map(),
    Secret: new Map(),
  };
  /** By source, the names of the objects that name it. */
  readonly #referrers: Record<"Bundle" | "BundleSet" | "Spoke", Map<string, Set<string>>> = {
    Bundle: new Map(),
    BundleSet: new Map(),
    Spoke: new Map(),
  };

  /** Only these windows read a Bundle's labels. While there are none, edits to those labels are not forwarded. */
  readonly #windowsByLabel = new Set<string>();
  readonly #bundleLabels = new Map<string, string>();
  readonly #relabelled = new Set<string>();

  /** Takes in an object's state, or its deletion, and returns what to forward. */
  take(kind: HubKind, name: string, object: HubObject | undefined): Named[] {
    const changed = this.#takeFields(kind, name, object);
    if (kind === "Bundle") this.#takeLabels(name, object, changed.length > 0);
    if (kind === "DeliveryWindow" && object?.spec?.bundleSelector) this.#windowsByLabel.add(name);
    else if (kind === "DeliveryWindow") this.#windowsByLabel.delete(name);
    if (this.#windowsByLabel.size === 0) return changed;
    const relabelled = [...this.#relabelled].map((bundle): Named => ({ kind: "Bundle", name: bundle }));
    this.#relabelled.clear();
    return [...changed, ...relabelled];
  }

  #takeLabels(name: string, object: HubObject | undefined, isForwarded: boolean): void {
    const labels = stringifyJson(object?.metadata.labels ?? {});
    if (isForwarded) this.#relabelled.delete(name);
    else if (object && labels !== this.#bundleLabels.get(name)) this.#relabelled.add(name);
    if (object) this.#bundleLabels.set(name, labels);
    else this.#bundleLabels.delete(name);
  }

  #takeFields(kind: HubKind, name: string, object: HubObject | undefined): Named[] {
    const before = this.#seen[kind].get(name);
    const after = object && { digest: digestFields(kind, object), references: referencedSources(object) };
    if (before?.digest === after?.digest) return [];
    if (after) this.#seen[kind].set(name, after);
    else this.#seen[kind].delete(name);
    if (kind === "Bundle" || kind === "BundleSet" || kind === "Spoke")
      relink(this.#referrers[kind], name, before?.references, after?.references);
    if (!isSource(kind)) return [{ kind, name }];
    // Credentials are forwarded as the Spokes and sets that use them, which saves the planner a search through all of them.
    const users = (["Spoke", "BundleSet"] as const).flatMap((user) =>
      [...(this.#referrers[user].get(`${kind}/${name}`) ?? [])].map((each): Named => ({ kind: user, name: each })),
    );
    return [...(this.#referrers.Bundle.has(`${kind}/${name}`) ? [{ kind, name }] : []), ...users];
  }

  namesOf(kind: HubKind): string[] {
    return [...this.#seen[kind].keys()];
  }
}
