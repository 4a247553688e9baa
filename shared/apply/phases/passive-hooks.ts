import { ApiStatusError } from "../../kubernetes/resources.ts";
import { groupKind, objectId } from "../../manifest/identity.ts";
import { isOwnedBy } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { newEntry } from "../attempt/inventory.ts";
import type { ApplyRequest } from "../attempt/request.ts";
import { isCustomResource } from "../objects/data.ts";
import { isStartedHook } from "./live-hook.ts";
import { type Hook, hooksToRun, type Step, type Steps } from "./steps.ts";

// A passive hook, such as a Secret that a migration needs, runs nothing and stays on the spoke. Like any hook, it is
// recreated when triggered. At all other times it is an ordinary object, so that it is kept up to date and audited.

/** Any other custom resource may start something when it is written, as a Workflow or a Backup does. */
const CONFIGURATION_KIND =
  /(Secret|SecretStore|SecretProviderClass|Certificate|Issuer|Config|Configuration|Policy|Monitor|Rule)$/;

export function isPassive({ object: { ref }, deleteOn }: Hook): boolean {
  if (deleteOn.includes("Succeeded") || ["Job.batch", "Pod"].includes(groupKind(ref))) return false;
  return !isCustomResource(ref) || CONFIGURATION_KIND.test(ref.kind);
}

/** A rollback runs no hooks, so this restores the passive hooks that a later revision pruned. */
export async function restorePrunedHooks(attempt: Attempt, hooks: Hook[]): Promise<void> {
  for (const { object } of hooks.filter(isPassive)) {
    if (attempt.entriesOf([object]).length > 0) continue;
    const address = await attempt.cluster.discovery.locate(object.ref);
    if (address) attempt.inventory.set(objectId(address), newEntry(address, "Creating"));
  }
}

/** Says which of a delivery's passive hooks are applied as ordinary objects, and at which step. */
export class PassiveHooks {
  readonly #attempt: Attempt;
  readonly #plan: Steps;
  readonly #cause: ApplyRequest["cause"];
  readonly #applied = new Set<Hook>();

  constructor(attempt: Attempt, plan: Steps, cause: ApplyRequest["cause"]) {
    this.#attempt = attempt;
    this.#plan = plan;
    this.#cause = cause;
  }

  /** The passive hooks that this change does not trigger. They are applied with the objects of their first step. */
  untriggeredAt(step: Step): Promise<RenderedObject[]> {
    const { steps } = this.#plan;
    const isDue = (hook: Hook): boolean =>
      steps.find(({ hooks }) => hooks.includes(hook)) === step &&
      !steps.some((other) => this.#triggeredAt(other).includes(hook));
    return this.#select(step.hooks.filter(isPassive).filter(isDue));
  }

  /** The passive hooks that this change recreated at the step. Call it only after the step's hooks have passed. */
  madeAt(step: Step): Promise<RenderedObject[]> {
    return this.#select(this.#triggeredAt(step).filter(isPassive));
  }

  /** Whether `untriggeredAt` or `madeAt` has returned it, so that it has an ordinary entry. */
  wasApplied(hook: Hook): boolean {
    return this.#applied.has(hook);
  }

  #triggeredAt(step: Step): Hook[] {
    const { sequence } = this.#attempt;
    return sequence && !sequence.isFinished ? hooksToRun(step, sequence) : [];
  }

  async #select(hooks: Hook[]): Promise<RenderedObject[]> {
    await inParallel(hooks, async (hook) => {
      if (await this.#belongsOnSpoke(hook.object)) this.#applied.add(hook);
    });
    return hooks.filter((hook) => this.#applied.has(hook)).map(({ object }) => object);
  }

  async #belongsOnSpoke(object: RenderedObject): Promise<boolean> {
    const { cluster, bundle, options } = this.#attempt;
    const [entry] = this.#attempt.entriesOf([object]);
    // A started hook may have been deleted by a change that stopped before recreating it.
    if (entry && (entry.state === "Applied" || entry.state === "Creating" || isStartedHook(entry))) return true;
    try {
      const address = await cluster.discovery.locate(object.ref);
      const live = address && (await cluster.read(address, true));
      if (!live) return false;
      // A hook left by an adopted release is not ours until a change recreates it. But a rotation must still update it.
      const mayBeRotated = this.#cause === "Rotation" && object.isSecret;
      return isOwnedBy(live.metadata, bundle) || options.adopt === "Always" || mayBeRotated;
    } catch (error) {
      // The object may exist. Applying it hits the same error, and reports it for this object alone.
      if (error instanceof ApiStatusError) return true;
      throw error;
    }
  }
}
