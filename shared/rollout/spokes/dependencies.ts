import { dependenciesOf } from "../../api/bundle-policy.ts";
import { type BundleState, isUnreadable } from "../../model/bundle-state.ts";
import type { CommitRef } from "../../model/commits.ts";
import { appliedRevision, type Delivery } from "../../model/delivery.ts";
import { activePause } from "../../model/holds.ts";
import type { Assignment, RevisionRef } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { hasNewest, nextRevisionFor, promotedTo, recordOf, targetRevision } from "../releases/assignments.ts";
import { awaitsApproval } from "../releases/revisions.ts";
import { activeRollback } from "../releases/rollback.ts";
import { isSelected, type Wave, waveFor, wavesOf } from "../releases/waves.ts";
import type { Snapshot } from "../snapshot.ts";
import { bundleContext } from "./context.ts";
import { applyProgress } from "./delivery-progress.ts";

/** A chain of `dependsOn` and `after` that leads from the Bundle back to itself. */
export function findDependencyCycle(bundle: BundleState, siblings: BundleState[]): string[] | undefined {
  const live = [...siblings, bundle].filter(({ lifecycle }) => lifecycle === "Live");
  const dependencies = new Map(live.map(({ name, policy }) => [name, dependenciesOf(policy)]));
  const visited = new Set<string>();
  const search = (chain: string[], name: string): string[] | undefined => {
    if (name === bundle.name && chain.length > 0) return [...chain, name];
    if (visited.has(name)) return undefined;
    visited.add(name);
    for (const next of dependencies.get(name) ?? []) {
      const cycle = search([...chain, name], next);
      if (cycle) return cycle;
    }
    return undefined;
  };
  return search([], bundle.name);
}

/** A Bundle in `dependsOn` or `after` that keeps a spoke waiting. */
export interface UnmetDependency {
  name: string;
  /** `ChangeDue` and `SameCommit`: it is healthy there, and has a change that must arrive first. */
  why: "Absent" | "Unreadable" | "NotSelected" | "NotHealthy" | "ChangeDue" | "SameCommit";
}

/** `revision` is what the dependant would give the spoke. */
export type DependencyCheck = (spoke: SpokeState, revision: RevisionRef) => UnmetDependency | undefined;

type Dependency = Snapshot["dependencies"][number];

/** Whether only its turn keeps the dependency's next revision from this wave's spokes, and no person or earlier wave. */
function isDueIn(bundle: BundleState, wave: Wave, nowMs: number): boolean {
  const [newest] = bundle.history;
  const { incoming } = recordOf(bundle, wave);
  const isHalted = incoming?.isHalted && incoming.revision.serial === nextRevisionFor(bundle, wave)?.serial;
  if (!newest || isHalted || bundle.policy?.paused || activePause(bundle.pause, nowMs)) return false;
  if (promotedTo(bundle, wave)) return true;
  const waves = wavesOf(bundle);
  const hasArrived = waves.slice(0, waves.indexOf(wave)).every((earlier) => hasNewest(bundle, earlier));
  return hasArrived && !awaitsApproval(newest, wave);
}

function commitIds(latest: CommitRef[] = [], earlier: string[] = []): string[] {
  return [...latest.map(({ commit }) => commit), ...earlier];
}

/** The commits of the revisions that the spoke would get by going to this one. */
function commitsBrought(
  { history }: BundleState,
  delivery: Delivery | undefined,
  { number }: RevisionRef,
): Set<string> {
  const since = appliedRevision(delivery) ?? 0;
  const brought = history.filter((each) => each.number === number || (each.number > since && each.number < number));
  return new Set(brought.flatMap(({ commits, carriedCommits }) => commitIds(commits, carriedCommits)));
}

/** Whether one of these commits has changed the dependency too, and the spoke's revision of it lacks that change. */
function lacksCommit(
  bundle: BundleState,
  target: RevisionRef,
  commits: Set<string>,
  hasOtherManifests: boolean,
): boolean {
  const isAmong = (ids: string[]): boolean => ids.some((id) => commits.has(id));
  if ((bundle.stall ?? bundle.withheld) && isAmong(commitIds(bundle.commits, bundle.waitingCommits))) return true;
  const restored = activeRollback(bundle)?.to;
  return bundle.history.some(({ number, commits: own, carriedCommits }) => {
    const isMissing = number > (restored ?? Number.POSITIVE_INFINITY) || (hasOtherManifests && number > target.number);
    return isMissing && isAmong(commitIds(own, carriedCommits));
  });
}

/** A dependency is met on a spoke that has what was released to it, is healthy, and has no change that comes first. */
function checkPresent(
  { bundle: dependant, deliveries: own, nowMs }: Snapshot,
  dependency: Dependency,
): DependencyCheck {
  const { bundle, deliveries, hashes } = dependency;
  const { name } = bundle;
  const context = bundleContext(dependency, nowMs);
  const isRequired = dependant.policy?.dependsOn.includes(name);
  return (spoke, revision) => {
    if (bundle.policy && !isSelected(bundle, spoke.labels))
      return isRequired ? { name, why: "NotSelected" } : undefined;
    const delivery = deliveries.get(spoke.name);
    const target = bundle.policy && targetRevision(bundle, spoke, delivery?.admitted);
    if (!target) return { name, why: "NotHealthy" };
    const hash = hashes.hashFor(target, spoke);
    if (applyProgress(context, spoke, delivery, { revision: target, hash }).state !== "ready")
      return { name, why: "NotHealthy" };

    const wave = waveFor(bundle, spoke.labels);
    const next = nextRevisionFor(bundle, wave) as Assignment;
    const differsFrom = (other: RevisionRef): boolean =>
      other.number > target.number && hashes.hashFor(other, spoke) !== hash;
    const wouldBeAdmitted = targetRevision(bundle, spoke, delivery?.admitted, next)?.number === next.number;
    if (differsFrom(next) && wouldBeAdmitted && isDueIn(bundle, wave, nowMs)) return { name, why: "ChangeDue" };
    const commits = commitsBrought(dependant, own.get(spoke.name), revision);
    return lacksCommit(bundle, target, commits, differsFrom(bundle.history[0] ?? next))
      ? { name, why: "SameCommit" }
      : undefined;
  };
}

function checkFor(snapshot: Snapshot, name: string): DependencyCheck {
  const { bundle, dependencies, siblings } = snapshot;
  const dependency = dependencies.find((each) => each.bundle.name === name);
  if (dependency) return checkPresent(snapshot, dependency);
  if (name === bundle.name) return () => ({ name, why: "NotHealthy" });
  if (siblings.some((sibling) => sibling.name === name && isUnreadable(sibling)))
    return () => ({ name, why: "Unreadable" });
  // A Bundle that does not exist selects no spoke, so `after` has nothing to wait for.
  return () => (bundle.policy?.dependsOn.includes(name) ? { name, why: "Absent" } : undefined);
}

export function dependencyCheck(snapshot: Snapshot): DependencyCheck {
  const checks = dependenciesOf(snapshot.bundle.policy).map((name) => checkFor(snapshot, name));
  return (spoke, revision) => checks.map((check) => check(spoke, revision)).find(Boolean);
}
