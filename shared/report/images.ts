import { pMapIterable } from "p-map";
import { errorMessage } from "../api/error-message.ts";
import type { Backend } from "../content/backend.ts";
import { valueAt } from "../json/pointer.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import type { SpokeState } from "../model/spoke.ts";
import { imagesIn } from "../render/images.ts";
import { masked } from "../render/mask.ts";
import type { RenderedObject } from "../render/renderer.ts";
import { MASK } from "../render/secret-keys.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { findBundle, NoAnswer, type Scope, type Subject } from "./answers.ts";
import { bundleSummary } from "./bundle-report.ts";
import { type Held, readHeld, renderHeld } from "./held-revision.ts";
import { uniformState } from "./pulse.ts";

/** One image, and the spokes that have it from one revision of one Bundle. */
export interface ImageUse {
  bundle: string;
  image: string;
  revision: number;
  sourceRef?: string;
  spokes: string[];
  /** False where a write has not finished, or the Spoke's values have changed since it. */
  isExact: boolean;
}

/** Stands for the images of a revision that is no longer kept, or that cannot be rendered for the spoke any more. */
const UNKNOWN = "(unknown)";

const PARALLEL_RENDERS = 8;

/** Most objects are shared by all spokes, and are searched once. */
const found = new WeakMap<RenderedObject, string[]>();

/** A secret value in an image's name masks the whole name. */
export function imagesOf(object: RenderedObject): string[] {
  const known = found.get(object);
  if (known) return known;
  // They are found before masking, which can take away the map that holds one.
  const shown = masked(object);
  const images = [...new Set(imagesIn(object.manifest).map(({ path }) => String(valueAt(shown, path) ?? MASK)))];
  found.set(object, images);
  return images;
}

type HeldReader = (spoke: SpokeState, index: number) => Promise<Held | undefined>;

/** A Bundle at rest needs none of its deliveries read. */
async function heldReader(backend: Backend, bundle: BundleState, spokes: SpokeState[]): Promise<HeldReader> {
  const [newest] = bundle.history;
  if (newest && uniformState(bundle, bundleSummary(bundle, { siblings: [], nowMs: Date.now() }))) {
    return async (spoke) =>
      isSelected(bundle, spoke.labels)
        ? { ...(await renderHeld(backend, bundle, newest, spoke)), isExact: true }
        : undefined;
  }
  const rows = await backend.store.deliveryRows(spokes.map(({ name }) => ({ bundle, spoke: name })));
  return async (spoke, index) => {
    const delivery = rows[index]?.last;
    return delivery?.isOrphaned ? undefined : readHeld(backend, bundle, spoke, delivery);
  };
}

async function bundleImages(backend: Backend, bundle: BundleState, spokes: SpokeState[]): Promise<ImageUse[]> {
  const read = await heldReader(backend, bundle, spokes);
  const readings = pMapIterable(spokes, async (spoke, index) => ({ spoke, held: await read(spoke, index) }), {
    concurrency: PARALLEL_RENDERS,
  });
  const uses = new Map<string, ImageUse>();
  for await (const { spoke, held } of readings) {
    if (!held) continue;
    const { revision, isExact } = held;
    const sourceRef = bundle.history.find(({ number }) => number === revision)?.sourceRef;
    for (const image of new Set(held.objects?.flatMap(imagesOf) ?? [UNKNOWN])) {
      const key = `${revision} ${isExact} ${image}`;
      const use = uses.get(key) ?? { bundle: bundle.name, image, revision, sourceRef, spokes: [], isExact };
      use.spokes.push(spoke.name);
      uses.set(key, use);
    }
  }
  return [...uses.values()].sort((a, b) => b.revision - a.revision || a.image.localeCompare(b.image));
}

/** Stands in the list for a Bundle that cannot be read, so that the others are still shown. */
function unreadImages(bundle: BundleState, spokes: SpokeState[], error: unknown): ImageUse {
  return {
    bundle: bundle.name,
    image: `(unknown: ${errorMessage(error)})`,
    revision: bundle.lastRevision,
    spokes: spokes.filter(({ labels }) => isSelected(bundle, labels)).map(({ name }) => name),
    isExact: false,
  };
}

export async function findSpokes({ store, namespace }: Scope, name: string | undefined): Promise<SpokeState[]> {
  const spokes = await (name ? store.spokesNamed(namespace, [name]) : store.spokes(namespace));
  if (!name || spokes.length > 0) return spokes;
  throw new NoAnswer(`There is no Spoke ${name} in ${namespace}. \`hashgate spoke list\` shows them.`);
}

/** From the manifests that each spoke was given. No spoke is asked, so an image that was set by hand does not show. */
export async function readImages(scope: Scope, { name, spoke }: Subject): Promise<ImageUse[]> {
  const { store, namespace } = scope;
  const [bundles, spokes] = await Promise.all([
    name ? findBundle(scope, name).then((bundle) => [bundle]) : store.bundles(namespace),
    findSpokes(scope, spoke),
  ]);
  const uses: ImageUse[][] = [];
  for (const bundle of bundles.filter((each) => !isGone(each)))
    uses.push(
      await bundleImages(scope, bundle, spokes).catch((error: unknown) => [unreadImages(bundle, spokes, error)]),
    );
  return uses.flat();
}
