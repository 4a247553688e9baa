import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { namespaceName } from "./common.ts";
import { remoteSource } from "./sources.ts";

// Requests and responses of the `fetch` and `render` functions. Neither can read the table, the bucket or the hub.

/** JSON: the command for each of `helm` and `kustomize`. */
export const PROGRAMS_VARIABLE = "HASHGATE_PROGRAMS";

/** For one render of one chart. */
export const MAX_LOOKUPS = 200;

export const programs = z.object({ helm: z.array(z.string()), kustomize: z.array(z.string()) });

/** One call of Helm's `lookup`. Without a name it lists. */
export const lookup = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string().optional(),
});

/** What Helm is told of one spoke's release, and of its cluster. */
const releaseFacts = z.object({
  revision: z.int().positive(),
  isUpgrade: z.boolean(),
  /** The objects that each lookup found. */
  answers: z.array(z.object({ lookup, found: z.array(z.custom<JsonObject>((value) => isJsonObject(value as Json))) })),
  /** The manifests of a release that Helm installed. Generated fields are taken from there. */
  adopted: z.string().optional(),
});

const helmRun = z.object({
  releaseName: z.string(),
  namespace: z.string(),
  kubeVersion: z.string().optional(),
  apiVersions: z.array(z.string()),
  /** The contents of the values files. Later ones win. */
  values: z.array(z.string()),
  /** `values` with a decoy in place of each secret value. Absent if no value is secret. */
  decoyValues: z.array(z.string()).optional(),
  /** Like `decoyValues`, with decoys of a different length. */
  paddedDecoyValues: z.array(z.string()).optional(),
  /** Absent for the render that spokes share, which is of an install on a cluster where lookups find nothing. */
  release: releaseFacts.optional(),
});

export const renderRequest = z.object({
  /** A packed tree, in base64. */
  archive: z.string(),
  path: z.string(),
  helm: helmRun.optional(),
  /** Skips the extra Helm runs that detect random and secret fields. */
  isOnce: z.boolean().optional(),
  /** Some of the files were decrypted, so an error must not quote any. */
  isSecret: z.boolean().optional(),
});

/** The schema does not descend into a manifest, which may be megabytes of arbitrary JSON. */
const manifest = z.custom<JsonObject>((value) => isJsonObject(value as Json));

const toolObjects = z.object({
  objects: z.array(
    z.object({
      manifest,
      /** What a second run gave, if that differs. For a spoke's own render, that run's lookups found nothing. */
      again: manifest.optional(),
      /** Pointers to the generated fields that an upgrade makes anew. The chart keeps the others by a lookup. */
      renewedPaths: z.array(z.string()).optional(),
      origin: z.string(),
      isSecret: z.boolean(),
      /** The keys of its maps that were made from a secret value. */
      secretKeys: z.array(z.string()).optional(),
    }),
  ),
  warnings: z.array(z.string()),
});

const aboutChart = {
  /** The lookups that the chart made. */
  lookups: z.array(lookup).optional(),
  /** The result depends on what a cluster holds, or on whether the release is new. */
  needsOwnRender: z.boolean().optional(),
  /** Tells this run's generated values from another's, and reveals nothing of them. */
  runId: z.string().optional(),
  /** Apart from its generated fields, it is what `release.adopted` has. */
  matchesAdopted: z.boolean().optional(),
};

export const toolOutput = z.union([z.object({ error: z.string(), ...aboutChart }), toolObjects.extend(aboutChart)]);

const remote = z.object({
  source: remoteSource,
  /** The keys of the source's Secret. */
  credentials: z.record(z.string(), z.string()).optional(),
});

const resolved = z.object({
  /** What is downloaded: a Git object's id, a manifest's digest, or a chart's version and digest. */
  pin: z.string(),
  /** The human-readable form, such as `main@0123abc…`. */
  label: z.string(),
});

/** The parts of a Git commit that a download read, and a digest of what was there. */
export const usedParts = z.object({ paths: z.array(z.string()), digest: z.string() });

/** A SOPS file's data key, as KMS has encrypted it. */
const wrappedKey = z.object({ arn: z.string(), enc: z.string(), context: z.record(z.string(), z.string()).nullish() });

const selection = z.object({
  path: z.string().optional(),
  exclude: z.array(z.string()),
  valuesFiles: z.array(z.string()),
});

/** What a Bundle has of a Git source. `digest` is that of the files, and is absent if they were invalid. */
const earlierDownload = z.object({ selection, used: usedParts, digest: z.string().optional() });

/** Where a BundleSet looks in its repository. */
const definitionPlaces = z.object({
  path: z.string().optional(),
  folders: z.string().optional(),
  exclude: z.array(z.string()),
});

/** What it finds there. */
/** Who wrote a commit, and the first line of its message. */
export const commitNote = z.object({ commit: z.string(), author: z.string(), subject: z.string() });

export type CommitNote = z.infer<typeof commitNote>;

export const definitionFiles = z.object({
  note: commitNote.optional(),
  /** The files that define Bundles and DeliveryWindows, as a packed tree in base64. */
  archive: z.string(),
  folders: z.array(z.string()),
  /** Links and submodules that cannot be followed, and so may hide either. */
  unreadable: z.array(z.object({ path: z.string(), error: z.string() })),
});

/** It goes into a request to the host, so it has none of the characters that Git itself refuses. */
export const gitRef = z
  .string()
  .max(250)
  .regex(/^[^\p{Cc} ~^:?*[\\]+$/u, "expected a branch, a tag or a commit");

const atVersion = { namespace: namespaceName, remote, resolved };

export const fetchRequest = z.discriminatedUnion("action", [
  z.object({ action: z.literal("resolve"), namespace: namespaceName, remotes: z.array(remote) }),
  z.object({ action: z.literal("merge"), namespace: namespaceName, remote, ref: gitRef }),
  z.object({
    action: z.literal("download"),
    ...atVersion,
    selection,
    /** From the last download of the same selection. If the commit has the same there, nothing is downloaded. */
    usedBefore: usedParts.optional(),
  }),
  z.object({ action: z.literal("definitions"), ...atVersion, places: definitionPlaces }),
  z.object({ action: z.literal("compare"), ...atVersion, downloads: z.array(earlierDownload) }),
  z.object({ action: z.literal("unwrap"), namespace: namespaceName, key: wrappedKey }),
]);

export type UsedParts = z.infer<typeof usedParts>;
export type WrappedKey = z.infer<typeof wrappedKey>;
export type Programs = z.infer<typeof programs>;
export type Lookup = z.infer<typeof lookup>;
export type ReleaseFacts = z.infer<typeof releaseFacts>;
export type HelmRun = z.infer<typeof helmRun>;
export type RenderRequest = z.infer<typeof renderRequest>;
export type ToolOutput = z.infer<typeof toolOutput>;
export type ToolObjects = z.infer<typeof toolObjects>;
export type Remote = z.infer<typeof remote>;
export type Resolved = z.infer<typeof resolved>;
export type FetchRequest = z.infer<typeof fetchRequest>;
export type FetchRequestTo<Action> = Omit<Extract<FetchRequest, { action: Action }>, "action">;
export type DownloadRequest = FetchRequestTo<"download">;
export type EarlierDownload = z.infer<typeof earlierDownload>;
export type DefinitionPlaces = z.infer<typeof definitionPlaces>;
export type DefinitionFiles = z.infer<typeof definitionFiles>;

export interface FetchFailure {
  error: string;
  /** The downloaded content is invalid, so a retry cannot help. */
  isInvalid?: boolean;
  /** The host is down, slow or limiting requests, which may pass by itself. */
  isTransient?: boolean;
  /** The host kept the request waiting until a time limit. */
  hasTimedOut?: boolean;
}

/** `archive` has the files that the source uses, as a packed tree in base64. */
export type Downloaded =
  { isUnchanged: true } | (({ archive: string } | FetchFailure) & { used?: UsedParts; note?: CommitNote });

export interface Tools {
  /** An error in the chart or overlay is returned, not thrown. @throws if the function could not run */
  render(request: RenderRequest): Promise<ToolOutput>;
  /** Resolves each ref to its current commit or digest. The results are in the order of `remotes`. */
  resolve(namespace: string, remotes: Remote[]): Promise<(Resolved | FetchFailure)[]>;
  /** Resolves a Git source to what its branch would be after a merge. Only previews use the result. */
  merge(request: FetchRequestTo<"merge">): Promise<Resolved | FetchFailure>;
  download(request: DownloadRequest): Promise<Downloaded>;
  definitions(request: FetchRequestTo<"definitions">): Promise<DefinitionFiles | FetchFailure>;
  /** For each earlier download, whether this commit would give the same files. */
  compare(request: FetchRequestTo<"compare">): Promise<boolean[] | FetchFailure>;
  /** Decrypts a data key with one of the namespace's KMS keys, and returns it in base64. @throws if KMS is unavailable */
  unwrap(namespace: string, key: WrappedKey): Promise<{ dataKey: string } | { error: string }>;
}
