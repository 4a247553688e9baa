import type { Tools } from "../api/tools.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { Renderer } from "../render/renderer.ts";
import type { SpokeFacts } from "../render/values.ts";
import { readBlobKey } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import { type Renderable, Renders } from "./renders.ts";

/** What it takes to read a Bundle's state and to render its revisions. One lives as long as its process, for its caches. */
export interface Backend {
  store: Store;
  renders: Renders;
  tools: Tools;
}

export function backendOf(store: Store, tools: Tools): Backend {
  return { store, tools, renders: new Renders(store, tools) };
}

/** A backend that keeps nothing in the bucket. */
export const forPreview = ({ store, tools }: Backend): Backend => backendOf(store.forPreview(), tools);

export async function loadRenderable(
  store: Store,
  revision: RevisionRef,
  followedKey: string | undefined,
): Promise<Renderable> {
  // A rollback has the key, and so the renders, of the revision that it restores.
  const { bundle, revision: number } = readBlobKey(revision.key);
  return { bundle, number, content: await store.content(revision), followed: await store.followedValues(followedKey) };
}

/** The renderer is good for this spoke alone. */
export async function loadRenderer(
  { store, renders }: Backend,
  revision: RevisionRef,
  followedKey: string | undefined,
  spoke: SpokeFacts,
): Promise<Renderer> {
  return renders.renderer(await loadRenderable(store, revision, followedKey), spoke);
}
