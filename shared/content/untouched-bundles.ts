import { bundleSpec } from "../api/bundle.ts";
import type { RemoteSource } from "../api/sources.ts";
import type { EarlierDownload, FetchFailure, FetchRequestTo } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { downloadsOf } from "../sources/downloads.ts";
import { contentHashIn } from "../store/keys.ts";
import type { Backend } from "./backend.ts";
import { downloadIds } from "./remote-files.ts";

/** A Bundle on the hub, and which of its sources a new commit would replace. */
export interface Reader {
  object: LiveObject;
  moves(source: RemoteSource): boolean;
}

/** What the Bundle has downloaded of those sources. Undefined if that is not known, as before it has been planned. */
function earlierDownloads({ object, moves }: Reader, row: BundleState | undefined): EarlierDownload[] | undefined {
  const spec = bundleSpec.safeParse(object.spec).data;
  if (!spec) return undefined;
  const earlier: EarlierDownload[] = [];
  for (const [index, { remote, selection }] of downloadsOf(spec).entries()) {
    if (!moves(remote)) continue;
    const { source, answer, download } = row?.remotes?.[index] ?? {};
    const isOfThisSource = source && answer && "pin" in answer && hashJson(source) === hashJson(remote);
    if (!isOfThisSource || !download?.used || download.id !== downloadIds(remote, selection, answer.pin).id)
      return undefined;
    earlier.push({ selection, used: download.used, digest: download.key && contentHashIn(download.key) });
  }
  return earlier;
}

/** The names of the Bundles for which this commit has the same files as the commits that they have. It takes one call. */
export async function findUntouched(
  { store, tools }: Backend,
  commit: Omit<FetchRequestTo<"compare">, "downloads">,
  readers: Reader[],
): Promise<Set<string> | FetchFailure> {
  const rows = await store.bundlesNamed(
    commit.namespace,
    readers.map(({ object }) => object.metadata.name),
  );
  const rowsByName = new Map(rows.map((row) => [row.name, row]));
  const known = readers.flatMap((reader) => {
    const { name } = reader.object.metadata;
    const downloads = earlierDownloads(reader, rowsByName.get(name));
    return downloads ? [{ name, downloads }] : [];
  });
  const downloads = known.flatMap((each) => each.downloads);
  const answers = downloads.length > 0 ? await tools.compare({ ...commit, downloads }) : [];
  if ("error" in answers) return answers;
  const changed = new Set(downloads.filter((_, index) => !answers[index]));
  return new Set(
    known.filter((each) => !each.downloads.some((download) => changed.has(download))).map(({ name }) => name),
  );
}
