import { type BundleState, isUnreadable } from "../../model/bundle-state.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { targetRevision } from "../releases/assignments.ts";
import { isSelected } from "../releases/waves.ts";
import type { Snapshot } from "../snapshot.ts";
import { bundleContext } from "./context.ts";
import { applyProgress } from "./delivery-progress.ts";

/** A chain of `dependsOn` that leads from the Bundle back to itself. */
export function findDependencyCycle(bundle: BundleState, siblings: BundleState[]): string[] | undefined {
  const live = [...siblings, bundle].filter(({ lifecycle }) => lifecycle === "Live");
  const dependencies = new Map(live.map(({ name, policy }) => [name, policy?.dependsOn ?? []]));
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

/** A Bundle in `dependsOn` that keeps a spoke waiting. */
export interface UnmetDependency {
  name: string;
  why: "Absent" | "Unreadable" | "NotSelected" | "NotHealthy";
}

export type DependencyCheck = (spoke: SpokeState) => UnmetDependency | undefined;

/** A dependency is met on a spoke that has what was released to it, and is healthy. */
function checkFor({ bundle: dependant, dependencies, siblings, nowMs }: Snapshot, name: string): DependencyCheck {
  const dependency = dependencies.find(({ bundle }) => bundle.name === name);
  if (!dependency) {
    if (name === dependant.name) return () => ({ name, why: "NotHealthy" });
    const why = siblings.some((sibling) => sibling.name === name && isUnreadable(sibling)) ? "Unreadable" : "Absent";
    return () => ({ name, why });
  }
  const { bundle, deliveries, hashes } = dependency;
  const context = bundleContext(dependency, nowMs);
  return (spoke) => {
    if (bundle.policy && !isSelected(bundle, spoke.labels)) return { name, why: "NotSelected" };
    const delivery = deliveries.get(spoke.name);
    const revision = bundle.policy && targetRevision(bundle, spoke, delivery?.admitted);
    const progress =
      revision && applyProgress(context, spoke, delivery, { revision, hash: hashes.hashFor(revision, spoke) });
    return progress?.state === "ready" ? undefined : { name, why: "NotHealthy" };
  };
}

export function dependencyCheck(snapshot: Snapshot): DependencyCheck {
  const checks = (snapshot.bundle.policy?.dependsOn ?? []).map((name) => checkFor(snapshot, name));
  return (spoke) => checks.map((check) => check(spoke)).find(Boolean);
}
