import { bundleSpec } from "../api/bundle.ts";
import { objectName } from "../api/common.ts";
import { BUNDLE_SET_LABEL, SOURCE_REF_ANNOTATION } from "../api/names.ts";
import type { SetProblem } from "../api/sets.ts";
import { hashJson } from "../json/hash.ts";
import { getField, type Json, type JsonObject } from "../json/json.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import { commitIn } from "../model/commits.ts";
import type { HeldDeletions, Member } from "../model/sets.ts";
import { type Definition, type Definitions, type Fault, idOf, type MemberKind } from "./definitions.ts";
import { judgeDeletions } from "./deletions.ts";
import { fileOf, hashOnHub, memberObject, type Origin, setOf, stalledObject, withoutPause } from "./member-objects.ts";
import { withOwnRepository } from "./own-repository.ts";

// What a BundleSet has to write to the hub. The planner carries it out, and `diff --ref` shows it.

export interface SetFacts {
  origin: Origin;
  definitions: Definitions;
  /** The namespace's Bundles and DeliveryWindows, by "Kind/name". */
  onHub: Map<string, LiveObject>;
  members: Record<string, Member>;
  /** The namespace's other BundleSets. What a deleted set has left belongs to none. */
  otherSets: Set<string>;
  /** The Bundles whose sources have the same files at this commit as at the one that they were written at. */
  untouched: Set<string>;
  heldDeletions?: HeldDeletions;
}

export type Step = { kind: MemberKind; name: string; file: string } /** `record` is what the set remembers of it. */ & (
  | { action: "Keep"; live: LiveObject; record: MemberRecord }
  | { action: "Write"; live?: LiveObject; record: MemberRecord; object: JsonObject }
  | { action: "Delete"; live: LiveObject }
);

export type MemberRecord = Omit<Member, "onHub" | "generation">;

export interface SetPlan {
  steps: Step[];
  problems: SetProblem[];
  heldDeletions?: HeldDeletions;
}

/** The commit that the object was written at, if a set wrote it. */
export const writtenAt = ({ metadata }: LiveObject): string | undefined =>
  commitIn(metadata.annotations?.[SOURCE_REF_ANNOTATION]);

function meansTheSame(kind: MemberKind, a: Json | undefined, b: JsonObject): boolean {
  const meaning = (spec: Json | undefined): string => {
    const plain = withoutPause((spec ?? {}) as JsonObject);
    return hashJson(kind === "Bundle" ? (bundleSpec.safeParse(plain).data ?? plain) : plain);
  };
  return meaning(a) === meaning(b);
}

class SetPlanner {
  readonly #facts: SetFacts;
  readonly #steps: Step[] = [];
  readonly #problems: SetProblem[] = [];

  constructor(facts: SetFacts) {
    this.#facts = facts;
  }

  plan(): SetPlan {
    const { definitions, onHub, heldDeletions } = this.#facts;
    const { faults } = definitions;
    const valid = new Map([...definitions.valid].filter(([id, definition]) => !this.#hasLostItsFile(id, definition)));
    for (const definition of valid.values()) this.#planDefined(definition);
    for (const { file, message } of faults) this.#problems.push({ subject: file, message });

    const owned = [...onHub].filter(([id, live]) => this.#isOwned(id, live) && !live.metadata.deletionTimestamp);
    const faultOf = this.#faultsById(owned, valid);
    for (const [id, fault] of faultOf) this.#planFaulty(id, fault);

    const gone = owned.filter(([id]) => !valid.has(id) && !faultOf.has(id));
    // A file that the set knows is taken to define what it did.
    const knownFiles = new Set(owned.map(([, live]) => fileOf(live)));
    const mayBeHidden = faults.some(({ file, mayDefineAny }) => mayDefineAny && !knownFiles.has(file));
    const isBundle = ([, live]: [string, LiveObject]): boolean => live.kind === "Bundle";
    const losesEveryBundle = gone.some(isBundle) && gone.filter(isBundle).length === owned.filter(isBundle).length;
    const { allowed, held } = judgeDeletions(
      mayBeHidden ? [] : gone.map(([id]) => id),
      { total: owned.length, isEmptied: losesEveryBundle || valid.size + faultOf.size === 0 },
      heldDeletions,
    );
    for (const [id, live] of gone) {
      const about = { kind: live.kind as MemberKind, name: live.metadata.name, file: fileOf(live) ?? "", live };
      this.#steps.push(allowed.has(id) ? { ...about, action: "Delete" } : { ...about, action: "Keep", record: {} });
    }
    return { steps: this.#steps, problems: this.#problems, heldDeletions: held };
  }

  /** The file that gave a folder's Bundle its selector and its gates cannot be read, and the defaults alone could send it everywhere. */
  #hasLostItsFile(id: string, { isFolderOnly }: Definition): boolean {
    const live = this.#facts.onHub.get(id);
    const former = `${live && fileOf(live)}/`;
    return isFolderOnly === true && this.#facts.definitions.faults.some(({ file }) => former.startsWith(`${file}/`));
  }

  /** Taking the label off is an edit like any other. Changing it to another set's name hands the object over. */
  #isOwned(id: string, live: LiveObject): boolean {
    const { origin, members, otherSets } = this.#facts;
    const owner = setOf(live);
    return owner === origin.set.name || (Object.hasOwn(members, id) && !otherSets.has(owner ?? ""));
  }

  /** Whether the hub's spec is what the definition gives, with the sources at any commit that has the same files. */
  #isAsDefined({ kind, name, spec }: Definition, live: LiveObject): boolean {
    const { origin, untouched } = this.#facts;
    const commits = [origin.commit, undefined, ...(untouched.has(name) ? [writtenAt(live)] : [])];
    return commits.some((commit) => meansTheSame(kind, live.spec, withOwnRepository(spec, origin.git, commit)));
  }

  #whyNotTakenOver(definition: Definition, live: LiveObject): string | undefined {
    const [id, owner, { origin, otherSets }] = [idOf(definition), setOf(live), this.#facts];
    const handOver = `\`kubectl label --overwrite ${id.toLowerCase()} ${BUNDLE_SET_LABEL}=${origin.set.name}\``;
    if (owner && otherSets.has(owner))
      return `${id} belongs to the BundleSet ${owner}. To move it here, run ${handOver}.`;
    if (this.#isAsDefined(definition, live)) return undefined;
    return `${id} exists, and its spec differs. Make the two agree, or let the file win with ${handOver}.`;
  }

  #planDefined(definition: Definition): void {
    const { origin, onHub, members, untouched } = this.#facts;
    const { kind, name, file } = definition;
    const [id, about] = [idOf(definition), { kind, name, file }];
    const [live, member] = [onHub.get(id), members[id]];
    const refusal = live?.metadata.deletionTimestamp
      ? `${id} is being deleted, and is made again once it has gone.`
      : live && !this.#isOwned(id, live) && this.#whyNotTakenOver(definition, live);
    if (refusal) {
      this.#problems.push({ subject: file, message: `${file}: ${refusal}` });
      return;
    }

    const { path: _path, exclude: _exclude, ...repository } = origin.git;
    const defined = hashJson([{ ...definition }, repository]).slice(-16);
    const hasSameFiles = kind !== "Bundle" || member?.commit === origin.commit || untouched.has(name);
    const commit = (member?.defined === defined && hasSameFiles && member.commit) || origin.commit;
    const isPausedInFile = definition.spec.paused === true || undefined;
    const record = { defined, commit, isPausedInFile };
    if (live && member?.defined === defined && member.commit === commit && member.onHub === hashOnHub(live)) {
      this.#steps.push({ ...about, action: "Keep", live, record });
      return;
    }
    const isPausedOnHub = getField(live?.spec, "paused") === true;
    const isPaused = live && isPausedInFile === member?.isPausedInFile ? isPausedOnHub : isPausedInFile === true;
    const object = memberObject({ ...origin, commit }, definition, live, isPaused);
    this.#steps.push({ ...about, action: "Write", live, record, object });
  }

  /** What each invalid file seems to define, and what it did define while it was valid. */
  #faultsById(owned: [string, LiveObject][], valid: Definitions["valid"]): Map<string, Fault> {
    const { faults } = this.#facts.definitions;
    const byFile = Map.groupBy(owned, ([, live]) => fileOf(live));
    const entries = faults.flatMap((fault) => {
      const formerIds = (byFile.get(fault.file) ?? []).map(([id]) => id);
      return [...fault.ids, ...formerIds].map((id): [string, Fault] => [id, fault]);
    });
    return new Map(entries.filter(([id]) => !valid.has(id)).reverse());
  }

  /** A window stays as it was. */
  #planFaulty(id: string, { file, message }: Fault): void {
    const { origin, onHub, members } = this.#facts;
    const live = onHub.get(id);
    const kind = id.slice(0, id.indexOf("/")) as MemberKind;
    const name = id.slice(kind.length + 1);
    const isOutOfReach = live
      ? !this.#isOwned(id, live) || live.metadata.deletionTimestamp
      : !objectName.safeParse(name).success;
    if (isOutOfReach) return;
    const record = { isPausedInFile: members[id]?.isPausedInFile };
    const object = kind === "Bundle" ? stalledObject(origin, { name, file, message }, live) : undefined;
    if (object) this.#steps.push({ kind, name, file, action: "Write", live, record, object });
    else if (live) this.#steps.push({ kind, name, file, action: "Keep", live, record });
  }
}

export function planBundleSet(facts: SetFacts): SetPlan {
  return new SetPlanner(facts).plan();
}
