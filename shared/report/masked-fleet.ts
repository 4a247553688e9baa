import pMap from "p-map";
import type { Policy } from "../api/bundle-policy.ts";
import type { HubName } from "../api/names.ts";
import type { SecretKeys } from "../api/view.ts";
import { loadRenderable } from "../content/backend.ts";
import { previewRenderer } from "../content/previewing.ts";
import { APIS_FORMAT } from "../model/renders.ts";
import { withoutDigestsInMessages } from "../render/digests.ts";
import { maskedForViewer } from "../render/mask.ts";
import type { RenderedObject } from "../render/object.ts";
import type { SpokeFacts } from "../render/values.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { requireRevision, type Scope, type Subject } from "./answers.ts";
import { type Held, heldReader } from "./held.ts";

/** What one revision gives each spoke, without secret values. Objects and renderings are listed once, and named by index. */
export interface MaskedFleet {
  /** Absent for a Bundle that has no revision. */
  policy?: Policy;
  revision: number;
  isPinned: boolean;
  objects: RenderedObject[];
  renderings: { objects: number[]; error?: string }[];
  /** All of the namespace's. One that the Bundle does not select has no rendering. */
  spokes: (SpokeFacts & { rendering?: number; held?: Omit<Held, "objects"> & { rendering: number } })[];
  secretKeys: SecretKeys;
  /** The lists that the spokes' `capabilities` name. */
  apis: [key: string, list: string[]][];
}

/** Gives each distinct item a place in a list. */
function indexInto<T>(list: T[]): (key: string, item: T) => number {
  const places = new Map<string, number>();
  return (key, item) => {
    const place = places.get(key) ?? list.push(item) - 1;
    places.set(key, place);
    return place;
  };
}

export type SecretKeysReader = (bundle: HubName) => Promise<SecretKeys>;

/** For a viewer's `diff`, which compares with this on its own machine. So its files never meet a real secret value. */
export async function readMaskedFleet(
  scope: Scope,
  readSecretKeys: SecretKeysReader,
  { name, revision: asked }: Subject,
): Promise<MaskedFleet> {
  const { store, renders, namespace } = scope;
  const [bundle, rows] = await Promise.all([store.bundle({ namespace, name }).read(), store.spokes(namespace)]);
  const spokes = rows.map(({ name, labels, values, capabilities, broughtApis }) => ({
    name,
    labels,
    values,
    capabilities,
    broughtApis,
  }));
  const apiKeys = new Set(spokes.flatMap(({ capabilities }) => capabilities?.apisKey ?? []));
  const readApis = async (key: string): Promise<[string, string[]]> => [key, await store.require(key, APIS_FORMAT)];
  const apis = await pMap(apiKeys, readApis, { concurrency: 8 });
  const fleet: MaskedFleet = {
    revision: asked ?? bundle?.lastRevision ?? 0,
    isPinned: Boolean(bundle?.pin),
    objects: [],
    renderings: [],
    spokes,
    secretKeys: [],
    apis,
  };
  if (bundle?.lifecycle !== "Live") return fleet;
  // Two revisions are compared without the hub.
  if (!asked) fleet.secretKeys = await readSecretKeys({ namespace, name });
  const revision = asked ? requireRevision(bundle, asked) : bundle.history[0];
  if (!revision) return fleet;
  const render = previewRenderer(renders, await loadRenderable(store, revision, bundle.followed?.key));
  const readHeld = asked ? undefined : await heldReader(scope, bundle, rows);
  const [placeObject, placeRendering] = [indexInto(fleet.objects), indexInto(fleet.renderings)];
  const place = (object: RenderedObject): number => placeObject(`${object.id} ${object.hash}`, object);
  const placeAll = (objects: RenderedObject[], error?: string): number => {
    const rendering = { objects: maskedForViewer(objects).map(place), error: withoutDigestsInMessages(error) };
    return placeRendering(JSON.stringify(rendering), rendering);
  };
  const rendered = async (spoke: SpokeFacts): Promise<MaskedFleet["spokes"][number]> => {
    const own = isSelected(bundle, spoke.labels) ? await render(spoke) : undefined;
    const held = await readHeld?.(spoke, own);
    return {
      ...spoke,
      rendering: own && placeAll(own.objects, own.error),
      held: held && {
        rendering: placeAll(held.objects),
        unpruned: withoutDigestsInMessages(held.unpruned),
        unknownCount: held.unknownCount,
      },
    };
  };
  return { ...fleet, policy: bundle.policy, spokes: await pMap(spokes, rendered, { concurrency: 1 }) };
}
