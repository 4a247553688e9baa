import { repositoryId } from "../api/pushes.ts";
import { type GitSource, REF_FIELDS } from "../api/sources.ts";
import { hashJson } from "../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";

// The sources of a Bundle that read its BundleSet's own repository.

const refOf = (git: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(git).filter(([field]) => REF_FIELDS.includes(field)));

/** Whether the source has no address, or writes out the set's own. */
const readsRepository = (git: JsonObject, set: GitSource): boolean =>
  git.url === undefined || repositoryId(String(git.url)) === repositoryId(set.url);

function followsSet(git: JsonObject, set: GitSource): boolean {
  const ref = refOf(git);
  return git.url === undefined && Object.keys(ref).length === 0
    ? true
    : hashJson(ref) === hashJson(refOf(set as JsonObject));
}

function withGitSources(spec: JsonObject, change: (git: JsonObject) => JsonObject): JsonObject {
  if (!Array.isArray(spec.sources)) return spec;
  const sources = spec.sources.map((source): Json => {
    const git = getField(source, "git");
    return isJsonObject(source) && isJsonObject(git) ? { ...source, git: change(git) } : source;
  });
  return { ...spec, sources };
}

/**
 * Gives such sources the set's address and credentials. Those that follow the set's ref get `commit` in its place, so
 * that a change to the Bundle's file and to its sources arrives as one write. Without `commit` they get the ref itself.
 */
export function withOwnRepository(spec: JsonObject, set: GitSource, commit: string | undefined): JsonObject {
  return withGitSources(spec, (git) => {
    if (!readsRepository(git, set)) return git;
    const { url, secretName } = set;
    const located = git.url === undefined ? { url, ...(secretName && { secretName }), ...git } : git;
    if (!followsSet(git, set)) return located;
    const withoutRef = Object.entries(located).filter(([field]) => !REF_FIELDS.includes(field));
    return { ...Object.fromEntries(withoutRef), ...(commit ? { commit } : refOf(set as JsonObject)) };
  });
}
