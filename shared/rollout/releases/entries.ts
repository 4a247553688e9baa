import type { Labels } from "../../api/selector.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { type Reach, type RecordEntry, withEntries } from "../../model/record.ts";
import { wavesOf } from "./waves.ts";

// A Bundle's entries in the namespace's record.

type Facts = Omit<RecordEntry, "reach" | "bundle"> & { spoke?: { name: string; labels: Labels } };

function reachOf(bundle: BundleState, { wave: name, spoke }: Facts): Reach {
  if (spoke) return { spoke: spoke.name, labels: spoke.labels };
  const waves = wavesOf(bundle);
  const index = waves.findIndex((wave) => wave.name === name);
  const matching = [bundle.policy?.spokeSelector, waves[index]?.spokeSelector].filter((each) => each !== undefined);
  return { matching, except: waves.slice(0, Math.max(index, 0)).flatMap(({ spokeSelector }) => spokeSelector ?? []) };
}

/** An entry about a revision also says where that is from, since the revision is not kept as long. */
export function withEntry(bundle: BundleState, facts: Facts): BundleState {
  const { spoke: _spoke, ...entry } = facts;
  const { sourceRef, commits } = bundle.history.find(({ number }) => number === entry.revision) ?? {};
  return withEntries(bundle, { ...entry, bundle: bundle.name, reach: reachOf(bundle, facts), sourceRef, commits });
}

/** Records what an edit on the hub did besides making a revision. */
export function withHubEdit(before: BundleState, after: BundleState, atMs: number): BundleState {
  const about = { atMs, bundle: before.name, reach: reachOf(before, { kind: "Deletion", atMs, message: "" }) };
  if (before.lifecycle === "Live" && after.lifecycle !== "Live") {
    const fate = after.lifecycle === "Deleting" ? "are to be deleted with it" : "stay on the spokes";
    return withEntries(after, {
      ...about,
      kind: "Deletion",
      message: `The Bundle has left the hub. Its objects ${fate}`,
    });
  }
  const isPaused = after.policy?.paused === true;
  if (after.lifecycle === "Gone" || isPaused === (before.policy?.paused === true)) return after;
  const message = `The Bundle's spec.paused was ${isPaused ? "set" : "taken off"}`;
  return withEntry(after, { kind: isPaused ? "Pause" : "Resume", atMs, message });
}
