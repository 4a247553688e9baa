import { posix } from "node:path";
import pMap from "p-map";
import type { ValuesFileRef } from "../api/sources.ts";
import type { Json } from "../json/json.ts";
import { type Path, toPointer } from "../json/pointer.ts";
import { type SourceFile, unpackAll } from "../manifest/parse.ts";
import { matchesPattern, WILDCARD } from "../manifest/tree/matching-paths.ts";
import { faultFileIn, faultFilesFor } from "../manifest/tree/recorded-faults.ts";
import type { Tree } from "../manifest/tree/tree.ts";
import { patternOf } from "../manifest/tree/used-files.ts";
import { isEncryptedWithSops } from "../manifest/unreadable.ts";
import type { GivenTree } from "../render/build-recipe.ts";
import { readValuesFile, type ValuesFile, type ValuesFiles } from "../render/values-files.ts";
import { withinFolder } from "./downloads.ts";
import type { PlainFile } from "./sops/decrypt.ts";

// Turns the files of a source into what a revision stores: decrypted, and with values files set apart.

const PARALLEL_DECRYPTIONS = 8;

/** Undefined where there are no keys, as in `push`. What is encrypted is then left out. */
export type Decrypt = (bytes: Uint8Array, name: string) => Promise<PlainFile | undefined>;

/** The values files of one source, by what is done with them. */
export interface SortedValues {
  inRevision: ValuesFiles;
  followed: ValuesFiles;
  /** The patterns of the followed files. One that matches and is not among them has been deleted. */
  followedPatterns: string[];
  /** The files whose path has a placeholder, and which may so be meant for a spoke that has not joined. */
  perSpoke: ValuesFiles;
}

export async function openFiles(files: SourceFile[], decrypt: Decrypt): Promise<SourceFile[]> {
  const open = async (file: SourceFile): Promise<SourceFile[]> => {
    if (!isEncryptedWithSops(file.bytes)) return [file];
    const plain = await decrypt(file.bytes, file.name);
    return plain ? [{ ...file, bytes: plain.bytes, isSecret: true }] : [];
  };
  return (await pMap(unpackAll(files), open, { concurrency: PARALLEL_DECRYPTIONS })).flat();
}

function allLeaves(value: Json, path: Path = []): string[] {
  if (typeof value !== "object" || value === null) return [toPointer(path)];
  return Object.entries(value).flatMap(([key, child]) => allLeaves(child, [...path, key]));
}

async function openValuesFile(bytes: Buffer, path: string, isSecret: boolean, decrypt: Decrypt): Promise<ValuesFile> {
  if (path.endsWith(faultFileIn(""))) return { error: bytes.toString("utf8", 0, 1000) };
  if (!isEncryptedWithSops(bytes))
    return readValuesFile(bytes, path, (values) => (isSecret ? allLeaves(values) : undefined));
  const plain = await decrypt(bytes, path);
  return plain ? readValuesFile(plain.bytes, path, (_, index) => plain.secretPaths[index]) : { documents: [] };
}

/** Whether the file is one that the pattern names, or the record of a fault that hides such a file. */
export function isNamedBy(pattern: string, path: string): boolean {
  return [pattern, ...faultFilesFor(pattern)].some((each) => matchesPattern(path, each));
}

/** Reads the files that `refs` name. Their paths are from the top of the tree. */
export async function sortValuesFiles(
  tree: Tree,
  refs: ValuesFileRef[],
  { isSecret, decrypt }: { isSecret: boolean; decrypt: Decrypt },
): Promise<SortedValues> {
  const patternsOf = (some: ValuesFileRef[]): string[] => [
    ...new Set(some.map(({ path }) => posix.normalize(patternOf(path)))),
  ];
  const followedPatterns = patternsOf(refs.filter(({ follow }) => follow));
  const keptPatterns = patternsOf(refs.filter(({ follow }) => !follow));
  const namedBy = (patterns: string[]): string[] =>
    [...tree.keys()].filter((path) => patterns.some((each) => isNamedBy(each, path)));

  const open = async (path: string): Promise<[string, ValuesFile]> => [
    path,
    await openValuesFile(tree.get(path) as Buffer, path, isSecret, decrypt),
  ];
  const all = new Map(
    await pMap(namedBy([...followedPatterns, ...keptPatterns]), open, { concurrency: PARALLEL_DECRYPTIONS }),
  );
  const pick = (patterns: string[]): ValuesFiles =>
    Object.fromEntries(namedBy(patterns).map((path) => [path, all.get(path) as ValuesFile]));
  return {
    inRevision: pick(keptPatterns),
    followed: pick(followedPatterns),
    followedPatterns,
    perSpoke: pick(keptPatterns.filter((pattern) => pattern.includes(WILDCARD))),
  };
}

/** `refs` are the values files that the source's chart reads from its own files, if it has a chart. */
export async function openTree(
  given: Tree,
  path: string,
  refs: ValuesFileRef[],
  decrypt: Decrypt,
): Promise<{ source: GivenTree; values: SortedValues }> {
  const charts = [...given.keys()].flatMap((file) => /^(.*?)\/?(?<![^/])Chart\.yaml$/.exec(file)?.[1] ?? []);
  const fromTop = charts.length > 0 ? refs.map((ref) => ({ ...ref, path: withinFolder(path, ref.path) })) : [];
  const values = await sortValuesFiles(given, fromTop, { isSecret: false, decrypt });

  const tree = new Map(given);
  const isFault = (file: string): boolean => file.endsWith(faultFileIn(""));
  const secretValues = Object.entries(values.inRevision).filter(([file]) =>
    isEncryptedWithSops(given.get(file) as Buffer),
  );
  const onlyFollowed = Object.keys(values.followed).filter(
    (file) => !Object.hasOwn(values.inRevision, file) && !isFault(file),
  );
  for (const file of [...secretValues.map(([each]) => each), ...onlyFollowed]) tree.delete(file);

  // A chart's other encrypted files are unused, and may be for other keys.
  const inCharts = new Set(charts);
  const isInChart = (file: string): boolean =>
    inCharts.has("") || file.split("/").some((_, at, names) => inCharts.has(names.slice(0, at).join("/")));
  const files = [...tree]
    .filter(([file]) => !isInChart(file))
    .map(([name, bytes]) => ({ name, bytes, isSecret: false }));
  const decrypted = await openFiles(
    files.filter(({ bytes }) => isEncryptedWithSops(bytes)),
    decrypt,
  );
  for (const { name, bytes } of decrypted) tree.set(name, Buffer.from(bytes));

  const secrets = {
    secretFiles: decrypted.length > 0 ? decrypted.map(({ name }) => name) : undefined,
    secretValues: secretValues.length > 0 ? Object.fromEntries(secretValues) : undefined,
  };
  return { source: { tree, path, ...secrets }, values };
}
