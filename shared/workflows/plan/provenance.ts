import {
  COMMIT_AUTHOR_ANNOTATION,
  COMMIT_SUBJECT_ANNOTATION,
  REPOSITORY_ANNOTATION,
  SOURCE_REF_ANNOTATION,
} from "../../api/names.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { type CommitRef, commitIn } from "../../model/commits.ts";
import type { RemoteState } from "../../model/remotes.ts";

// Where a Bundle's content has come from.

/** What `--source-ref` said, and the commit, digest or version of each source that is fetched. */
export function describeSources({ metadata }: LiveObject, remotes: RemoteState[] = []): string | undefined {
  const labels = remotes.flatMap(({ answer }) => ("label" in answer ? answer.label : []));
  return (
    [...new Set([metadata.annotations?.[SOURCE_REF_ANNOTATION] ?? [], labels].flat())].join(", ").slice(0, 200) ||
    undefined
  );
}

/** The commit of the Bundle's own definition, and that of each Git source. While a host is down, the last ones stay. */
export function commitsRead(
  { metadata }: LiveObject,
  remotes: RemoteState[] | undefined,
  stored: BundleState,
): CommitRef[] {
  if (remotes?.some(({ answer }) => "error" in answer)) return stored.commits;
  const { [SOURCE_REF_ANNOTATION]: sourceRef, [REPOSITORY_ANNOTATION]: repository } = metadata.annotations ?? {};
  const ofSources = (remotes ?? []).flatMap(({ source, answer }) =>
    "git" in source && "label" in answer ? { commit: commitIn(answer.label), repository: source.git.url } : [],
  );
  const [author, subject] = [COMMIT_AUTHOR_ANNOTATION, COMMIT_SUBJECT_ANNOTATION].map((key) =>
    metadata.annotations?.[key]?.slice(0, 120),
  );
  const notes = [
    ...(remotes ?? []).map(({ download }) => download?.note),
    { commit: commitIn(sourceRef), author, subject },
  ];
  const known = [...ofSources, { commit: commitIn(sourceRef), repository }].filter(
    (each): each is CommitRef & typeof each => each.commit !== undefined,
  );
  return [...Map.groupBy(known, ({ commit }) => commit).values()].flatMap((same) =>
    same.slice(0, 1).map((ref) => ({ ...notes.find((note) => note?.commit === ref.commit), ...ref })),
  );
}

/** Those that a new revision is made for. Content that was stalled or withheld has not had its revision yet. */
export function newCommits(
  { commits: before, stall, withheld }: BundleState,
  commits: CommitRef[],
): CommitRef[] | undefined {
  const seen = new Set(stall || withheld ? [] : before.map(({ commit }) => commit));
  const fresh = commits.filter(({ commit }) => !seen.has(commit));
  return fresh.length > 0 ? fresh : undefined;
}
