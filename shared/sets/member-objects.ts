import {
  API_VERSION,
  BUNDLE_SET_LABEL,
  COMMIT_AUTHOR_ANNOTATION,
  COMMIT_SUBJECT_ANNOTATION,
  FILE_ANNOTATION,
  type HubName,
  REPOSITORY_ANNOTATION,
  SOURCE_REF_ANNOTATION,
} from "../api/names.ts";
import type { GitSource } from "../api/sources.ts";
import type { CommitNote } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { getField, type JsonObject } from "../json/json.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { Definition, MemberKind } from "./definitions.ts";
import { withOwnRepository } from "./own-repository.ts";

// The objects that a BundleSet writes to the hub.

/** One commit of one set's repository. */
export interface Origin {
  set: HubName;
  git: GitSource;
  commit: string;
  /** It may be that of an earlier commit, which had the same files. */
  note?: CommitNote;
}

export const setOf = ({ metadata }: LiveObject): string | undefined => metadata.labels?.[BUNDLE_SET_LABEL];
export const fileOf = ({ metadata }: LiveObject): string | undefined => metadata.annotations?.[FILE_ANNOTATION];

export function withoutPause(spec: JsonObject): JsonObject {
  const { paused: _paused, ...rest } = spec;
  return rest;
}

/** Changes with every edit that the set puts back. */
export function hashOnHub({ metadata: { uid, labels, deletionTimestamp }, spec }: LiveObject): string {
  return hashJson({ uid, labels, deletionTimestamp, spec: withoutPause((spec ?? {}) as JsonObject) }).slice(-16);
}

function asObject(
  { set, git, commit, note }: Origin,
  { kind, name, file, labels, annotations, spec }: Definition,
  live: LiveObject | undefined,
): JsonObject {
  const { managedFields: _managedFields, ...kept } = live?.metadata ?? {};
  const marks = { [FILE_ANNOTATION]: file, [REPOSITORY_ANNOTATION]: git.url, [SOURCE_REF_ANNOTATION]: commit };
  const about = note?.commit === commit && {
    [COMMIT_AUTHOR_ANNOTATION]: note.author,
    [COMMIT_SUBJECT_ANNOTATION]: note.subject,
  };
  const metadata = {
    ...kept,
    name,
    namespace: set.namespace,
    labels: { ...labels, [BUNDLE_SET_LABEL]: set.name },
    annotations: { ...annotations, ...marks, ...about },
  };
  return { apiVersion: API_VERSION, kind, metadata, spec };
}

export function memberObject(
  origin: Origin,
  definition: Definition,
  live: LiveObject | undefined,
  isPaused: boolean,
): JsonObject {
  if (definition.kind !== "Bundle") return asObject(origin, definition, live);
  const spec = withoutPause(withOwnRepository(definition.spec, origin.git, origin.commit));
  return asObject(origin, { ...definition, spec: isPaused ? { ...spec, paused: true } : spec }, live);
}

/**
 * Stalls a Bundle, and leaves the rest of its spec as it is. A new Bundle is made too, with nothing in it: while it is
 * stalled, no other Bundle prunes an object that may have moved to it.
 */
export function stalledObject(
  origin: Origin,
  { name, file, message }: { name: string; file: string; message: string },
  live: LiveObject | undefined,
): JsonObject | undefined {
  const fileError = message.slice(0, 1000);
  if (getField(live?.spec, "fileError") === fileError) return undefined;
  const spec = { ...((live?.spec ?? { sources: [], spokeSelector: {} }) as JsonObject), fileError };
  const { labels = {}, annotations = {} } = live?.metadata ?? {};
  const kind: MemberKind = "Bundle";
  return asObject(origin, { kind, name, file, labels, annotations, spec }, live);
}
