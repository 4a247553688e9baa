import type { HubKind } from "../api/events.ts";
import { API_VERSION, FIELD_MANAGER, FINALIZER, GROUP, type HubName } from "../api/names.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import type { KubeApi } from "./api.ts";
import { hasStatus, type LiveObject, list, read, segment, send, sendIfPresent } from "./resources.ts";

function collection(kind: HubKind, namespace: string): string {
  const root = kind === "ConfigMap" || kind === "Secret" ? "/api/v1" : `/apis/${API_VERSION}`;
  return `${root}/namespaces/${segment(namespace)}/${kind.toLowerCase()}s`;
}

const hubPath = (kind: HubKind, { namespace, name }: HubName): string =>
  `${collection(kind, namespace)}/${segment(name)}`;

export const readFromHub = (hub: KubeApi, kind: HubKind, name: HubName): Promise<LiveObject | undefined> =>
  read(hub, hubPath(kind, name));

/** Secrets and ConfigMaps come as metadata only. */
export const listOnHub = (
  hub: KubeApi,
  kind: HubKind,
  namespace: string,
  { isMetadataOnly = kind === "Secret" || kind === "ConfigMap" } = {},
): Promise<LiveObject[]> => list(hub, collection(kind, namespace), { isMetadataOnly });

/** Creates the object or, if it has a resourceVersion, replaces that version of it. */
export function writeToHub(hub: KubeApi, kind: HubKind, name: HubName, object: JsonObject): Promise<LiveObject> {
  const request = { query: { fieldManager: FIELD_MANAGER }, body: object };
  return valueAt(object, ["metadata", "resourceVersion"])
    ? send(hub, { ...request, method: "PUT", path: hubPath(kind, name) })
    : send(hub, { ...request, method: "POST", path: collection(kind, name.namespace) });
}

/** Only the version that was read. */
export async function deleteFromHub(hub: KubeApi, kind: HubKind, namespace: string, live: LiveObject): Promise<void> {
  const { name, uid, resourceVersion } = live.metadata;
  const body = { preconditions: { uid, resourceVersion } };
  await sendIfPresent(hub, { method: "DELETE", path: hubPath(kind, { namespace, name }), body });
}

/** Does nothing if the object is gone, or has been recreated with another UID. @throws 422 if it is not at `ifVersion` */
export async function writeStatus(
  hub: KubeApi,
  kind: Exclude<HubKind, "ConfigMap" | "Secret">,
  object: HubName & { uid: string },
  status: object,
  ifVersion?: string,
): Promise<void> {
  const body = [
    { op: "test", path: "/metadata/uid", value: object.uid },
    ...(ifVersion ? [{ op: "test", path: "/metadata/resourceVersion", value: ifVersion }] : []),
    { op: "add", path: "/status", value: status },
  ] as Json;
  const path = `${hubPath(kind, object)}/status`;
  const query = { fieldManager: FIELD_MANAGER };
  try {
    await sendIfPresent(hub, { method: "PATCH", path, query, body, contentType: "application/json-patch+json" });
  } catch (error) {
    const isAnother = hasStatus(error, 422) && (await readFromHub(hub, kind, object))?.metadata.uid !== object.uid;
    if (!isAnother) throw error;
  }
}

export async function createEvent(hub: KubeApi, namespace: string, body: Json): Promise<void> {
  await send(hub, { method: "POST", path: `/api/v1/namespaces/${segment(namespace)}/events`, body });
}

export const hasFinalizer = ({ metadata }: LiveObject): boolean => metadata.finalizers?.includes(FINALIZER) ?? false;

export async function setFinalizer(hub: KubeApi, bundle: HubName & { uid: string }, isWanted: boolean): Promise<void> {
  for (let attemptsLeft = 5; ; attemptsLeft--) {
    const live = await readFromHub(hub, "Bundle", bundle);
    if (!live || live.metadata.uid !== bundle.uid || hasFinalizer(live) === isWanted) return;
    const { resourceVersion, finalizers: present = [] } = live.metadata;
    const finalizers = isWanted ? [...present, FINALIZER] : present.filter((finalizer) => finalizer !== FINALIZER);
    try {
      await sendIfPresent(hub, {
        method: "PATCH",
        path: hubPath("Bundle", bundle),
        query: { fieldManager: FIELD_MANAGER },
        body: { metadata: { resourceVersion, finalizers } },
        contentType: "application/merge-patch+json",
      });
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || attemptsLeft === 0) throw error;
    }
  }
}

/** Whether Bundles are being deleted only because their namespace or their CRD is. */
export async function isNamespaceOrCrdTerminating(hub: KubeApi, namespace: string): Promise<boolean> {
  const parents = await Promise.all([
    read(hub, `/api/v1/namespaces/${segment(namespace)}`, true),
    read(hub, `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/bundles.${GROUP}`, true),
  ]);
  return parents.some((parent) => !parent || parent.metadata.deletionTimestamp !== undefined);
}
