import pMap from "p-map";
import { type BundleSpec, bundleSpec } from "../api/bundle.ts";
import { describeIssues } from "../api/common.ts";
import type { HubName } from "../api/names.ts";
import { sourceVariants } from "../api/source-variants.ts";
import { asRemote, remoteFields } from "../api/sources.ts";
import { hashJson } from "../json/hash.ts";
import type { KubeApi } from "../kubernetes/api.ts";
import { readFromHub } from "../kubernetes/hub.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { Stall } from "../model/bundle-state.ts";

type Reference = BundleSpec["valuesFrom"][number];

/** A Bundle's spec, and the ConfigMaps and Secrets that it names, by "Kind/name". One that is absent is undefined. */
export type HubInputs = { stall: Stall } | ValidInputs;

export interface ValidInputs {
  name: HubName;
  spec: BundleSpec;
  objects: Map<string, LiveObject | undefined>;
}

/** One read of a Bundle from the hub. */
export interface HubBundle {
  /** Absent if the hub has no such Bundle. */
  object?: LiveObject;
  /** Absent too while the Bundle is being deleted. */
  inputs?: HubInputs;
  /** Changes whenever the Bundle or one of its inputs does. */
  fingerprint: string;
}

export const ABSENT = "absent";

export function inputName({ configMap, secret }: Reference): string {
  return secret ? `Secret/${secret.name}` : `ConfigMap/${configMap?.name}`;
}

export async function readHubBundle(hub: KubeApi, name: HubName): Promise<HubBundle> {
  const object = await readFromHub(hub, "Bundle", name);
  if (!object) return { fingerprint: ABSENT };
  const { uid, generation, deletionTimestamp } = object.metadata;
  const inputs = deletionTimestamp ? undefined : await readHubInputs(hub, name, object.spec);
  const fingerprint = hashJson({ uid, generation, deletionTimestamp, inputs: inputs && inputVersions(inputs) });
  return { object, inputs, fingerprint };
}

/** The sources that are on the hub, the Secrets with the credentials of those that are not, and the keys for SOPS. */
export function sourceReferences(spec: BundleSpec): Reference[] {
  const ofSources = sourceVariants(spec).flatMap(({ source }): Reference[] => {
    const remote = asRemote(source);
    const secretName = remote && remoteFields(remote).secretName;
    if (secretName) return [{ secret: { name: secretName } }];
    return source.configMap || source.secret ? [source] : [];
  });
  return spec.decryption ? [...ofSources, { secret: { name: spec.decryption.secretName } }] : ofSources;
}

export async function readHubInputs(hub: KubeApi, bundle: HubName, rawSpec: unknown): Promise<HubInputs> {
  const parsed = bundleSpec.safeParse(rawSpec);
  if (!parsed.success) return { stall: { reason: "InvalidSpec", message: describeIssues(parsed.error, "spec") } };
  const spec = parsed.data;
  if (spec.fileError) return { stall: { reason: "InvalidSpec", message: spec.fileError } };
  const references = [...sourceReferences(spec), ...spec.valuesFrom];
  const readInput = async (input: string): Promise<[string, LiveObject | undefined]> => {
    const [kind, name = ""] = input.split("/");
    return [
      input,
      await readFromHub(hub, kind === "Secret" ? kind : "ConfigMap", { namespace: bundle.namespace, name }),
    ];
  };
  return {
    name: bundle,
    spec,
    objects: new Map(await pMap(new Set(references.map(inputName)), readInput, { concurrency: 8 })),
  };
}

export function inputVersions(inputs: HubInputs): Record<string, string> {
  const objects = "objects" in inputs ? [...inputs.objects] : [];
  return Object.fromEntries(objects.map(([name, live]) => [name, objectVersion(live)]));
}

/** Only compared for equality. It is not a digest of the data, which would let a reader test guesses at a secret. */
export function objectVersion(live: LiveObject | undefined): string {
  return live ? `${live.metadata.uid.slice(0, 8)}.${live.metadata.resourceVersion}` : ABSENT;
}

/** The keys of a ConfigMap or Secret with their bytes, sorted. */
export function dataEntries(object: LiveObject, isSecret: boolean): [string, Buffer][] {
  const decoded = (data: unknown, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries((data ?? {}) as Record<string, string>).map(([key, text]) => [key, Buffer.from(text, encoding)]);
  const entries = [...decoded(object.data, isSecret ? "base64" : "utf8"), ...decoded(object.binaryData, "base64")];
  return entries.sort(([a], [b]) => (a < b ? -1 : 1));
}

export function textValues(object: LiveObject, isSecret: boolean): Record<string, string> {
  return Object.fromEntries(dataEntries(object, isSecret).map(([key, bytes]) => [key, String(bytes)]));
}
