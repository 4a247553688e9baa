import { bundleSpec } from "../../../shared/api/bundle.ts";
import { repositoryId } from "../../../shared/api/pushes.ts";
import type { BundleSetSpec } from "../../../shared/api/sets.ts";
import { sourceVariants } from "../../../shared/api/source-variants.ts";
import { type GitSource, type RemoteSource, remoteName } from "../../../shared/api/sources.ts";
import type { Remote, Tools } from "../../../shared/api/tools.ts";
import { listOnHub, readFromHub } from "../../../shared/kubernetes/hub.ts";
import type { LiveObject } from "../../../shared/kubernetes/resources.ts";
import { parseBundleSet } from "../../../shared/sets/bundle-set-spec.ts";
import { setOf } from "../../../shared/sets/member-objects.ts";
import { textValues } from "../../../shared/sources/hub-inputs.ts";
import type { HubSession } from "../../hub/requests.ts";

// Which repository and branch a preview is about, and which BundleSets and Bundles follow it.

export interface RepositoryOptions {
  ref?: string;
  checkout?: string;
  repository?: string;
  base?: string;
}

/** One branch of one repository. */
export interface Branch {
  remote: Remote & { source: { git: GitSource } };
  /** Such as `main@0123abc…`. */
  label: string;
  isFollowedBy(source: RemoteSource): boolean;
}

export interface Readers {
  branch: Branch;
  sets: { object: LiveObject; spec: BundleSetSpec }[];
  bundles: LiveObject[];
}

const followsBranch = ({ tag, version, commit }: GitSource): boolean => !(tag ?? version ?? commit);

function gitSourcesOf({ spec }: LiveObject): GitSource[] {
  const parsed = bundleSpec.safeParse(spec).data;
  return parsed ? sourceVariants(parsed).flatMap(({ source }) => source.git ?? []) : [];
}

function inOneRepository(sources: GitSource[], repository: string | undefined): GitSource[] {
  const byRepository = Map.groupBy(sources, ({ url }) => repositoryId(url));
  const urls = [...byRepository.values()].map(([first]) => first?.url).join(", ");
  if (byRepository.size === 0) throw new Error("No Bundle or BundleSet here follows a branch of a Git repository.");
  if (repository === undefined && byRepository.size > 1)
    throw new Error(`Say which repository with --repository: ${urls}.`);
  const chosen = repository === undefined ? sources : byRepository.get(repositoryId(repository));
  if (!chosen) throw new Error(`Nothing here follows a branch of ${repository}. These are followed: ${urls}.`);
  return chosen;
}

export async function withCredentials({ api, namespace }: HubSession, git: GitSource): Promise<Branch["remote"]> {
  const secret = git.secretName ? await readFromHub(api, "Secret", { namespace, name: git.secretName }) : undefined;
  if (git.secretName && !secret)
    throw new Error(`Secret/${git.secretName} does not exist, so ${git.url} cannot be read.`);
  return { source: { git }, credentials: secret && textValues(secret, true) };
}

/** A source that names no branch follows the default one, which is known by being at the same commit. */
async function chooseBranch(
  hub: HubSession,
  tools: Tools,
  sources: GitSource[],
  base: string | undefined,
): Promise<Branch> {
  const named = [...new Set(sources.flatMap(({ branch }) => branch ?? []))];
  const askForBase = (): Error =>
    new Error(
      `Say which branch it is merged into with --base. These are followed: ${[...new Set(sources.map(({ branch = "the default branch" }) => branch))].join(", ")}.`,
    );
  if (base === undefined && named.length > 1) throw askForBase();
  const branch = base ?? named[0];
  const ofDefault = sources.find((source) => source.branch === undefined);
  const follower = sources.find((source) => source.branch === branch) ?? ofDefault;
  if (!follower) throw askForBase();

  const remote = await withCredentials(hub, { ...follower, branch });
  const remotes = [remote, ...(ofDefault && branch ? [await withCredentials(hub, ofDefault)] : [])];
  const [answer, defaultAnswer = answer] = (await tools.resolve(hub.namespace, remotes)).map((each, index) => {
    if ("error" in each) throw new Error(`${remoteName(remotes[index]?.source ?? remote.source)}: ${each.error}`);
    return each;
  });
  const isDefault = answer?.pin === defaultAnswer?.pin;
  if (!isDefault && (base === undefined || follower === ofDefault)) throw askForBase();
  return {
    remote,
    label: answer?.label ?? "",
    isFollowedBy: (source) =>
      "git" in source &&
      repositoryId(source.git.url) === repositoryId(follower.url) &&
      followsBranch(source.git) &&
      (source.git.branch === undefined ? isDefault : source.git.branch === branch),
  };
}

export async function findReaders(
  hub: HubSession,
  tools: Tools,
  name: string | undefined,
  { repository, base }: RepositoryOptions,
): Promise<Readers> {
  const [allSets, allBundles] = await Promise.all([
    listOnHub(hub.api, "BundleSet", hub.namespace),
    listOnHub(hub.api, "Bundle", hub.namespace),
  ]);
  const named = allBundles.find(({ metadata }) => metadata.name === name);
  const sets = allSets
    .filter(({ metadata }) => !named || setOf(named) === metadata.name)
    .flatMap((object) => {
      const parsed = parseBundleSet(object);
      return "spec" in parsed ? [{ object, spec: parsed.spec }] : [];
    });
  const bundles = allBundles.filter(
    (each) => !each.metadata.deletionTimestamp && (name === undefined || each === named),
  );
  const sources = [...sets.map(({ spec }) => spec.git), ...bundles.flatMap(gitSourcesOf)].filter(followsBranch);
  const branch = await chooseBranch(hub, tools, inOneRepository(sources, repository), base);
  return {
    branch,
    sets: sets.filter(({ spec: { git } }) => branch.isFollowedBy({ git })),
    bundles: bundles.filter((bundle) => gitSourcesOf(bundle).some((git) => branch.isFollowedBy({ git }))),
  };
}
