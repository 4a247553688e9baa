import pMap from "p-map";
import { loadRenderable } from "../../content/backend.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { PRIVATE_VALUES_FORMAT } from "../../model/renders.ts";
import type { RenderedObject } from "../../render/object.ts";
import {
  lacksPrivateValues,
  type PrivateValues,
  reconciledValues,
  valuesIn,
  withPrivateValues,
} from "../../render/private-values.ts";
import type { Rendering } from "../../render/renderer.ts";
import { privateValuesKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";
import type { VisitRequest } from "./prepare.ts";

async function liveValues(cluster: Cluster, objects: RenderedObject[]): Promise<PrivateValues> {
  const read = async (object: RenderedObject): Promise<PrivateValues> => {
    const address = await cluster.discovery.locate(object.ref);
    return valuesIn(object, address && (await cluster.read(address)));
  };
  return Object.assign({}, ...(await pMap(objects, read, { concurrency: 4 })));
}

/**
 * Gives a chart's kept fields the spoke's own values. What the cluster has wins, then what was stored for the spoke,
 * and only then a new render. They are stored before the first write, under the delivery's lease.
 * @throws ManifestError
 */
export async function withSpokesOwnValues(
  { store, renders }: Ports,
  { order: { bundle, revision, spoke }, rendering, renderedFor }: VisitRequest,
  cluster: Cluster,
): Promise<Rendering> {
  const keeping = rendering.objects.filter(({ keptPaths }) => keptPaths);
  if (keeping.length === 0) return rendering;
  const key = privateValuesKey(bundle, spoke.name);
  let values = (await store.get(key, PRIVATE_VALUES_FORMAT)) ?? {};
  const renderable = await loadRenderable(store, revision, bundle.followed?.key);
  const { recipe } = renderable.content;
  if (recipe && keeping.some((object) => lacksPrivateValues(object, values))) {
    const { objects } = renderedFor
      ? rendering
      : (await renders.privateRenderer(renderable, recipe, spoke)).render(spoke);
    const manifests = new Map(objects.map(({ id, manifest }) => [id, manifest]));
    const fresh = Object.assign({}, ...keeping.map((object) => valuesIn(object, manifests.get(object.id))));
    values = reconciledValues(fresh, { ...values, ...(await liveValues(cluster, keeping)) });
    await store.put(key, PRIVATE_VALUES_FORMAT, values);
  }
  return { ...rendering, objects: rendering.objects.map((object) => withPrivateValues(object, values)) };
}
