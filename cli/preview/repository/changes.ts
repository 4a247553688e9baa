import type { SetProblem } from "../../../shared/api/sets.ts";
import type { Resolved } from "../../../shared/api/tools.ts";
import type { Backend } from "../../../shared/content/backend.ts";
import { fetchStall, loadSetFacts } from "../../../shared/content/bundle-set-facts.ts";
import { findUntouched } from "../../../shared/content/untouched-bundles.ts";
import { getField, type Json } from "../../../shared/json/json.ts";
import { newSetState } from "../../../shared/model/sets.ts";
import { planBundleSet, type Step } from "../../../shared/sets/bundle-set-plan.ts";
import { definitionPlaces } from "../../../shared/sets/bundle-set-spec.ts";
import { idOf } from "../../../shared/sets/definitions.ts";
import type { HubSession } from "../../hub/requests.ts";
import { type Readers, withCredentials } from "./readers.ts";

/** A Bundle that the merge may change. Whether it does, and where, takes rendering it. */
export type ProposedBundle =
  { name: string; action: "created" | "changed"; spec: Json } | { name: string; action: "deleted" };

export interface HubChanges {
  bundles: ProposedBundle[];
  /** What would be invalid, or refused. */
  problems: SetProblem[];
  /** Changes to DeliveryWindows, such as "DeliveryWindow/freeze is created." */
  windows: string[];
  notes: string[];
}

function actionOf({ action, live }: Step): ProposedBundle["action"] {
  if (action === "Delete") return "deleted";
  return live ? "changed" : "created";
}

/** The planner's own plan for the set, at the proposed commit. Deletions that would wait for an approval are shown too. */
async function addSetChanges(
  backend: Backend,
  hub: HubSession,
  { object, spec }: Readers["sets"][number],
  resolved: Resolved,
  changes: HubChanges,
): Promise<void> {
  const { namespace } = hub;
  const name = { namespace, name: object.metadata.name };
  const stored = (await backend.store.sets.row("BundleSet", name).read()) ?? {
    ...newSetState(name, object.metadata.uid),
    members: {},
  };
  const remote = await withCredentials(hub, spec.git);
  const files = await backend.tools.definitions({ namespace, remote, resolved, places: definitionPlaces(spec) });
  const facts =
    "error" in files
      ? { stall: fetchStall(remote, files) }
      : await loadSetFacts(backend, hub.api, stored, { spec, remote, resolved, commit: resolved.pin, files });
  if ("stall" in facts) {
    changes.problems.push({ subject: `bundleset/${name.name}`, message: facts.stall.message });
    return;
  }

  const { steps, problems, heldDeletions } = planBundleSet(facts);
  const known = new Set(stored.problems.map(({ message }) => message));
  changes.problems.push(...problems.filter(({ message }) => !known.has(message)));
  const held = new Set(heldDeletions?.names).difference(new Set(stored.heldDeletions?.names));
  if (held.size > 0) changes.notes.push(`So many deletions wait for \`hashgate approve bundleset/${name.name}\`.`);
  for (const step of steps) {
    const action = held.has(idOf(step)) ? "deleted" : actionOf(step);
    const proposedSpec = step.action === "Write" ? step.object.spec : undefined;
    if ((step.action === "Keep" && action !== "deleted") || getField(proposedSpec, "fileError")) continue;
    if (step.kind === "DeliveryWindow") changes.windows.push(`${idOf(step)} is ${action}.`);
    else
      changes.bundles.push(
        action === "deleted" ? { name: step.name, action } : { name: step.name, action, spec: proposedSpec as Json },
      );
  }
}

export async function findHubChanges(
  backend: Backend,
  hub: HubSession,
  { branch, sets, bundles }: Readers,
  resolved: Resolved,
): Promise<HubChanges> {
  const changes: HubChanges = { bundles: [], problems: [], windows: [], notes: [] };
  for (const set of sets) await addSetChanges(backend, hub, set, resolved, changes);

  const listed = new Set(changes.bundles.map(({ name }) => name));
  const others = bundles.filter(({ metadata }) => !listed.has(metadata.name));
  const readers = others.map((object) => ({ object, moves: branch.isFollowedBy }));
  const untouched = await findUntouched(
    backend,
    { namespace: hub.namespace, remote: branch.remote, resolved },
    readers,
  );
  if ("error" in untouched) throw new Error(fetchStall(branch.remote, untouched).message);
  for (const { metadata, spec = null } of others)
    if (!untouched.has(metadata.name)) changes.bundles.push({ name: metadata.name, action: "changed", spec });
  changes.bundles.sort((a, b) => (a.name < b.name ? -1 : 1));
  return changes;
}
