import pMap, { pMapIterable } from "p-map";
import { errorMessage } from "../api/error-message.ts";
import type { Backend } from "../content/backend.ts";
import { valueAt } from "../json/pointer.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import { appliedHash, type Delivery } from "../model/delivery.ts";
import type { SpokeState } from "../model/spoke.ts";
import { imagesIn } from "../render/images.ts";
import { masked } from "../render/mask.ts";
import type { RenderedObject } from "../render/renderer.ts";
import { MASK } from "../render/secret-keys.ts";
import { findRevision } from "../rollout/releases/revisions.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { findBundle, NoAnswer, type Scope, type Subject } from "./answers.ts";
import { isCertain, isUnknown, readWanted, readWritten, type Version } from "./written.ts";

/** One image, and the spokes that have it, or are to get it, from one revision of one Bundle. */
export interface ImageUse {
  bundle: string;
  image: string;
  /** Absent if the image is not known. */
  revision?: number;
  sourceRef?: string;
  spokes: string[];
  /** False if a write got no response, or the object has drifted or is ignored. The spoke may then run something else. */
  isExact: boolean;
  /** The spokes have left the Bundle's selector, and kept its objects. */
  isOrphaned: boolean;
}

export interface Images {
  /** What was last written. */
  images: ImageUse[];
  /** What the spokes are to have, and has not been written yet. */
  pending: ImageUse[];
}

/** Stands for the images of an object whose manifest can no longer be rendered. */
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

type OnOneSpoke = Pick<ImageUse, "image" | "revision" | "isExact" | "isOrphaned">;

async function spokeImages(
  backend: Backend,
  bundle: BundleState,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): Promise<Record<keyof Images, OnOneSpoke[]>> {
  const wanted = await readWanted(backend, bundle, spoke, delivery);
  const written = await readWritten(backend, spoke, delivery, wanted);
  const isOrphaned = delivery?.isOrphaned === true && !wanted;
  const listed = ({ object, revision }: Version, isExact: boolean): OnOneSpoke[] =>
    imagesOf(object).map((image) => ({ image, revision, isExact, isOrphaned }));

  const images = (written?.objects ?? []).flatMap((each) => [
    ...(isUnknown(each) ? [{ image: UNKNOWN, isExact: false, isOrphaned }] : []),
    ...(each.written ? listed(each.written, isCertain(each)) : []),
    ...each.maybeWritten.flatMap((version) => listed(version, false)),
  ]);
  if (!wanted || wanted.hash === appliedHash(delivery)) return { images, pending: [] };
  const there = new Set(images.filter(({ isExact }) => isExact).map(({ image }) => image));
  const coming = wanted.objects.flatMap((object) => listed({ object, revision: wanted.revision }, true));
  return { images, pending: coming.filter(({ image }) => !there.has(image)) };
}

async function bundleImages(backend: Backend, bundle: BundleState, spokes: SpokeState[]): Promise<Images> {
  const rows = await backend.store.neighbouringDeliveries(
    bundle,
    spokes.map(({ name }) => name),
    { mayLag: false },
  );
  const read = async (spoke: SpokeState) => ({
    spoke: spoke.name,
    found: await spokeImages(backend, bundle, spoke, rows(spoke.name).last),
  });
  const uses = { images: new Map<string, ImageUse>(), pending: new Map<string, ImageUse>() };
  for await (const { spoke, found } of pMapIterable(spokes, read, { concurrency: PARALLEL_RENDERS })) {
    for (const list of ["images", "pending"] as const) {
      for (const each of found[list]) {
        const key = `${each.revision} ${each.isExact} ${each.isOrphaned} ${each.image}`;
        const sourceRef = findRevision(bundle, each.revision ?? 0)?.sourceRef;
        const use = uses[list].get(key) ?? { bundle: bundle.name, ...each, sourceRef, spokes: [] };
        if (use.spokes.at(-1) !== spoke) use.spokes.push(spoke);
        uses[list].set(key, use);
      }
    }
  }
  const sorted = (byKey: Map<string, ImageUse>): ImageUse[] =>
    [...byKey.values()].sort((a, b) => (b.revision ?? 0) - (a.revision ?? 0) || a.image.localeCompare(b.image));
  return { images: sorted(uses.images), pending: sorted(uses.pending) };
}

/** Stands in the list for a Bundle that cannot be read, so that the others are still shown. */
function unreadImages(bundle: BundleState, spokes: SpokeState[], error: unknown): ImageUse {
  return {
    bundle: bundle.name,
    image: `(unknown: ${errorMessage(error)})`,
    revision: bundle.lastRevision,
    spokes: spokes.filter(({ labels }) => isSelected(bundle, labels)).map(({ name }) => name),
    isExact: false,
    isOrphaned: false,
  };
}

export async function findSpokes({ store, namespace }: Scope, name: string | undefined): Promise<SpokeState[]> {
  const spokes = await (name ? store.spokesNamed(namespace, [name]) : store.spokes(namespace));
  if (!name || spokes.length > 0) return spokes;
  throw new NoAnswer(`There is no Spoke ${name} in ${namespace}. \`hashgate spoke list\` shows them.`);
}

/** No spoke is asked, so an image that was set by hand does not show. An audit that finds it makes the written one inexact. */
export async function readImages(scope: Scope, { name, spoke }: Subject): Promise<Images> {
  const { store, namespace } = scope;
  const [bundles, spokes] = await Promise.all([
    name ? findBundle(scope, name).then((bundle) => [bundle]) : store.bundles(namespace),
    findSpokes(scope, spoke),
  ]);
  const read = (bundle: BundleState): Promise<Images> =>
    bundleImages(scope, bundle, spokes).catch((error: unknown) => ({
      images: [unreadImages(bundle, spokes, error)],
      pending: [],
    }));
  const existing = bundles.filter((bundle) => !isGone(bundle));
  return joinedImages(await pMap(existing, read, { concurrency: 1 }));
}

export function joinedImages(all: Images[]): Images {
  return { images: all.flatMap(({ images }) => images), pending: all.flatMap(({ pending }) => pending) };
}
