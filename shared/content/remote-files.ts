import { hostOf, type RemoteSource, remoteName, repositoryUrl } from "../api/sources.ts";
import type { Downloaded, DownloadRequest, FetchFailure } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { floatingDependencies, keepingDependencies } from "../manifest/tree/floating-dependencies.ts";
import { packTree, type Tree, treeDigest, unpackTree } from "../manifest/tree/tree.ts";
import type { Selection } from "../manifest/tree/used-files.ts";
import type { BundleState, Stall } from "../model/bundle-state.ts";
import { unpackContent } from "../model/content-bytes.ts";
import type { RemoteState } from "../model/remotes.ts";
import { FILES_FORMAT } from "../model/renders.ts";
import type { RevisionRef } from "../model/revision.ts";
import { type Download, downloadsOf } from "../sources/downloads.ts";
import type { HubInputs } from "../sources/hub-inputs.ts";
import type { Fetched } from "../sources/read-sources.ts";
import { type RefLookup, RefPoll, refLookupsFor } from "../sources/remote-refs.ts";
import { blobKey } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import { type Backend, forPreview } from "./backend.ts";

type DownloadState = NonNullable<RemoteState["download"]>;
type Stored = Pick<BundleState, "remotes" | "lastRevision" | "history">;

/** The host was there, and the download failed for a reason that may pass. */
export const needsAnotherDownload = ({ download }: RemoteState): boolean =>
  download?.error !== undefined && !download.isInvalid;

export function downloadIds(
  source: RemoteSource,
  selection: Selection,
  pin: string,
): { id: string; selectionId: string } {
  const selectionId = hashJson([repositoryUrl(source), selection]).slice(-24);
  return { id: hashJson([selectionId, pin]).slice(-24), selectionId };
}

function stallFor({ source, answer, download }: RemoteState): Stall | undefined {
  const error = "error" in answer ? answer.error : download?.error;
  if (error === undefined) return undefined;
  const reason = !("error" in answer) && download?.isInvalid ? "InvalidManifest" : "SourceUnavailable";
  return { reason, message: `${remoteName(source)}: ${error}` };
}

/** By invocation, what each namespace's hosts that hung have failed with. No invocation waits for the same host twice. */
const hangingHosts = new WeakMap<Backend, Map<string, FetchFailure>>();

async function downloadUnlessHanging(backend: Backend, request: DownloadRequest): Promise<Downloaded> {
  const hanging = hangingHosts.get(backend) ?? new Map<string, FetchFailure>();
  hangingHosts.set(backend, hanging);
  const key = `${request.namespace} ${hostOf(request.remote.source)}`;
  const result = hanging.get(key) ?? (await backend.tools.download(request));
  if ("error" in result && result.hasTimedOut) hanging.set(key, result);
  return result;
}

const opened = (archive: string): Tree => unpackTree(Buffer.from(archive, "base64"), "the source");

/** A revision that the bucket has lost has none, so that a push can still replace it. */
async function treesOf(store: Store, revision: RevisionRef | undefined): Promise<Tree[]> {
  const bytes = revision && (await store.bucket.get(revision.key));
  const sources = (bytes && unpackContent(bytes, revision.key).recipe?.sources) ?? [];
  return sources.flatMap((source) => ("archive" in source ? [opened(source.archive)] : []));
}

/**
 * The files of a Bundle's fetched sources. One is downloaded only if its ref has moved, or it now needs other files.
 * Returns the states to record with them.
 */
export async function fetchFiles(
  backend: Backend,
  { remotes: before = [], lastRevision, history }: Stored,
  inputs: HubInputs,
  resolved: RemoteState[] | undefined,
): Promise<{ fetched: Fetched; remotes?: RemoteState[] }> {
  const lookups = refLookupsFor(inputs);
  if ("stall" in inputs || !lookups || !resolved)
    return { fetched: [], remotes: before.length > 0 ? before : undefined };
  const [{ store }, { name, spec }] = [backend, inputs];
  const wanted = downloadsOf(spec);
  const downloads = before.flatMap(({ download }) => download ?? []);

  async function storedTree(download: DownloadState | undefined): Promise<Tree | undefined> {
    const archive = download?.key && (await store.get(download.key, FILES_FORMAT));
    return archive ? opened(archive) : undefined;
  }

  async function fetchOne(
    { answer }: RemoteState,
    { source, credentials }: RefLookup,
    selection: Selection,
  ): Promise<{ download?: DownloadState; tree?: Tree }> {
    if ("error" in answer) return {};
    const { id, selectionId } = downloadIds(source, selection, answer.pin);
    const known = downloads.find((download) => download.id === id);
    if (known?.isInvalid) return { download: known };
    const last = known ?? downloads.find((download) => download.selectionId === selectionId && download.used);
    const lastTree = await storedTree(last);
    if (known && lastTree) return { download: known, tree: lastTree };

    const request = { namespace: name.namespace, remote: { source, credentials }, resolved: answer, selection };
    const result = await downloadUnlessHanging(backend, { ...request, usedBefore: lastTree && last?.used });
    if ("error" in result)
      return {
        download: { id, used: result.used, note: result.note, error: result.error, isInvalid: result.isInvalid },
      };
    if ("isUnchanged" in result) return { download: { ...last, id }, tree: lastTree };
    const downloaded = opened(result.archive);
    const earlier = floatingDependencies(downloaded).length > 0 ? await treesOf(store, history[0]) : [];
    const { tree, warning } = keepingDependencies(downloaded, earlier);
    const key = blobKey(name, "files", lastRevision + 1, treeDigest(tree));
    await store.put(key, FILES_FORMAT, warning ? packTree(tree).toString("base64") : result.archive);
    return { download: { id, selectionId, used: result.used, note: result.note, key, warning }, tree };
  }

  // While a host is down, what was downloaded stays, for when it is back.
  const remotes = resolved.map((state, index): RemoteState => ({ ...state, download: before[index]?.download }));
  const unresolved = resolved.map(stallFor).find(Boolean);
  if (unresolved) return { fetched: { stall: unresolved }, remotes };
  const trees: Tree[] = [];
  for (const [index, state] of resolved.entries()) {
    const { download, tree } = await fetchOne(
      state,
      lookups[index] as RefLookup,
      (wanted[index] as Download).selection,
    );
    if (download) downloads.unshift(download);
    remotes[index] = { ...state, download };
    const stall = stallFor({ ...state, download });
    if (stall) return { fetched: { stall }, remotes };
    trees.push(tree as Tree);
  }
  return { fetched: trees, remotes: remotes.length > 0 ? remotes : undefined };
}

/** For previews, which keep nothing. Without `isPolling`, a ref that the planner knows is taken as it knows it. */
export async function previewFiles(
  backend: Backend,
  stored: Stored | undefined,
  inputs: HubInputs,
  { isPolling }: { isPolling: boolean },
): Promise<Fetched> {
  const lookups = refLookupsFor(inputs);
  if ("stall" in inputs || !lookups?.length) return [];
  const poll = new RefPoll(backend.tools, Date.now);
  const resolved = await poll.resolve(inputs.name.namespace, lookups, stored?.remotes ?? [], () => isPolling);
  return (await fetchFiles(forPreview(backend), stored ?? { lastRevision: 0, history: [] }, inputs, resolved)).fetched;
}
