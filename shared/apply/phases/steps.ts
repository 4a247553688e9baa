import {
  type ForeignAnnotations,
  type HookRole,
  MOMENTS,
  type Moment,
  type Role,
  readRole,
  readSourcePhase,
} from "../../manifest/roles.ts";
import { comparePositions, type Position, type Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import { isNamespaceOrCrd, needs } from "../attempt/order.ts";
import { deletesItsClaims, isDataKind } from "../objects/data.ts";

export type Hook = HookRole & Pick<Position, "sourcePhase"> & { object: RenderedObject };

/** One phase of the before-hooks, ordinary objects or after-hooks. Its objects are applied, then its hooks run. */
export interface Step extends Position {
  objects: RenderedObject[];
  hooks: Hook[];
  /** False for a step of only Helm's post-hooks, which the objects may need in order to become healthy. */
  waitsForHealth: boolean;
}

export interface Steps {
  /** In order. */
  steps: Step[];
  hooks: Hook[];
  leftOut: RenderedObject[];
}

export function describeStep({ sourcePhase, moment, phase }: Position): string {
  const ofSources = sourcePhase === undefined ? "" : ` of the sources with phase ${sourcePhase}`;
  if (moment === "during") return `phase ${phase}${ofSources}`;
  return phase === 0 ? `${moment}-hooks${ofSources}` : `${moment}-hooks of phase ${phase}${ofSources}`;
}

export function hooksToRun(step: Step, { hooks: on }: Sequence): Hook[] {
  return step.hooks.filter(({ triggers }) => triggers.some((each) => each.moment === step.moment && each.on === on));
}

/** Sorts a spoke's objects into steps by their annotations. Without `foreign`, they are all one step. @throws ManifestError */
export function planSteps(objects: RenderedObject[], foreign: ForeignAnnotations | undefined): Steps {
  const byPosition = new Map<string, Step>();
  const stepFor = (position: Position): Step => {
    const key = `${position.sourcePhase} ${position.moment} ${position.phase}`;
    const step = byPosition.get(key) ?? {
      ...position,
      objects: [],
      hooks: [],
      waitsForHealth: position.moment !== "after",
    };
    byPosition.set(key, step);
    return step;
  };
  const hooks: Hook[] = [];
  const leftOut: RenderedObject[] = [];
  for (const object of objects) {
    const role: Role = foreign
      ? readRole(object.manifest, foreign, object.origin)
      : { kind: "Object", moment: "during", phase: 0 };
    const sourcePhase = readSourcePhase(object.manifest);
    const stepAt = (moment: Moment, phase: number): Step => stepFor({ sourcePhase, moment, phase });
    if (role.kind === "LeftOut") leftOut.push(object);
    if (role.kind === "Object") stepAt(role.moment, role.phase).objects.push(object);
    if (role.kind !== "Hook") continue;
    const moments = MOMENTS.filter((moment) => role.triggers.some((trigger) => trigger.moment === moment));
    if (moments.includes("after") && !role.isOfHelm) stepAt("after", role.phase).waitsForHealth = true;
    // Recreating a PVC or a CRD would destroy data, so such a hook is applied as an ordinary object, early or late.
    if (isDataKind(object.ref) || deletesItsClaims(object.ref, object.manifest)) {
      stepAt(moments[0] ?? "during", role.phase).objects.push(object);
      continue;
    }
    const hook = { ...role, sourcePhase, object };
    hooks.push(hook);
    for (const moment of moments) stepAt(moment, role.phase).hooks.push(hook);
  }
  return { steps: withNamespacesAndCrdsFirst([...byPosition.values()].sort(comparePositions)), hooks, leftOut };
}

/** Moves each Namespace and CRD up to the first step with an object that needs it. */
function withNamespacesAndCrdsFirst(steps: Step[]): Step[] {
  for (const [index, step] of steps.entries()) {
    const earlier = steps.slice(0, index);
    const isMoved = (parent: RenderedObject): boolean => {
      const needsIt = (object: RenderedObject): boolean => needs(object, parent);
      const first = earlier.find(
        ({ objects, hooks }) => objects.some(needsIt) || hooks.some(({ object }) => needsIt(object)),
      );
      first?.objects.push(parent);
      return first !== undefined;
    };
    step.objects = step.objects.filter((object) => !isNamespaceOrCrd(object.ref) || !isMoved(object));
  }
  return steps;
}
