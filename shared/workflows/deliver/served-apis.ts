import { definedApis, isFromCrdsFolder } from "../../manifest/defined-apis.ts";
import type { Write } from "../../model/delivery.ts";
import { readBlobKey } from "../../store/keys.ts";
import { tryReadCapabilities } from "../capabilities.ts";
import type { Connection } from "../contact.ts";
import type { Ports } from "../ports.ts";
import type { VisitRequest } from "./prepare.ts";

// Keeps a Spoke's `capabilities` true through the deliveries that change them.

const API_OBJECT = /^(CustomResourceDefinition\.apiextensions|APIService\.apiregistration)\.k8s\.io\//;
/** These are stored in the Spoke's row. */
const MAX_BUNDLES = 20;
const MAX_APIS = 150;
const READINGS = 5;
const BETWEEN_READINGS_MS = 300;

/**
 * Records the APIs that a chart is about to bring, before any audit can see them. A chart that installs a controller only
 * where its kind is not served would otherwise take it away again.
 */
export async function noteBroughtApis({ store, renders }: Ports, { order, rendering }: VisitRequest): Promise<void> {
  const { bundle, spoke, revision } = order;
  const defined = rendering.objects
    .filter((object) => !isFromCrdsFolder(object))
    .flatMap(({ manifest }) => definedApis(manifest));
  if (defined.length === 0 || !spoke.capabilities || !(await store.content(revision)).recipe?.needsCapabilities) return;
  const { revision: number } = readBlobKey(revision.key);
  const known = spoke.broughtApis?.[bundle.name];
  const served = await renders.servedApis(spoke.capabilities.apisKey);
  const apis = [...new Set(defined)].filter((api) => !served.includes(api)).slice(0, MAX_APIS);
  if (apis.length === 0 || (known && known.revision >= number)) return;
  await store.spoke(spoke).update((current) => {
    const others = Object.entries(current?.broughtApis ?? {}).filter(([name]) => name !== bundle.name);
    return (
      current && {
        ...current,
        broughtApis: Object.fromEntries([...others.slice(1 - MAX_BUNDLES), [bundle.name, { revision: number, apis }]]),
      }
    );
  });
}

/** After a delivery has written or deleted a CRD or an APIService, so that other charts need not wait for an audit. */
export async function rereadApis(
  ports: Ports,
  { order: { spoke }, rendering }: VisitRequest,
  connection: Connection,
  { writes, isHealthy }: { writes: Write[]; isHealthy: boolean },
): Promise<void> {
  const written = new Set(writes.map(({ id }) => id).filter((id) => API_OBJECT.test(id)));
  // An APIService serves nothing until its pods are up.
  const hasComeUp = isHealthy && rendering.objects.some(({ ref }) => ref.kind === "APIService");
  if (written.size === 0 && !hasComeUp) return;
  const expected = rendering.objects
    .filter(({ id }) => written.has(id))
    .flatMap(({ manifest }) => definedApis(manifest));
  let current = await ports.store.spoke(spoke).read();
  // Discovery lists a new kind a moment after its CRD has been written.
  for (let reading = 0; current?.capabilities && reading < READINGS; reading++) {
    if (reading > 0) await ports.sleep(BETWEEN_READINGS_MS);
    current = await tryReadCapabilities(ports, current, connection);
    const served = current.capabilities ? await ports.renders.servedApis(current.capabilities.apisKey) : [];
    if (expected.every((api) => served.includes(api))) return;
  }
}
