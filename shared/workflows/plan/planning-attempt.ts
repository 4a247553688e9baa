import { errorMessage } from "../../api/error-message.ts";
import type { SafetySettings } from "../../api/policy-edit.ts";
import { MINUTE_MS, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import type { BundleState, Planning } from "../../model/bundle-state.ts";
import { isRealChange, withSafetySettings } from "../../rollout/planning/bundle-change.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import type { Ports } from "../ports.ts";
import { withRequeue } from "../reconcile/requeue.ts";

const POLLS_MS = [100, 200, 400, 800, 1500, 3000, 6000, 8000, 10_000];
/** The `plan` function's timeout. A Bundle that takes longer is too slow, whichever function plans it. */
const LONGEST_ATTEMPT_MS = 2 * MINUTE_MS;

/** The Bundle has crashed a planner, or another planner is working on it. The caller plans it last. */
export class PlanningDeferred extends Error {}

export class PlannerOutOfTime extends Error {}

const MIN_TIME_LEFT_MS = 10 * SECOND_MS;

/** Called between Bundles. If Lambda timed out in the middle of one, it would be recorded as having crashed the planner. */
export function stopIfOutOfTime({ deadlineMs, now }: Ports): void {
  if (deadlineMs - now() < MIN_TIME_LEFT_MS) throw new PlannerOutOfTime("the planner had no time left for it");
}

/** Records in a Bundle's row that it is being planned, so that a crash can be traced to this Bundle. */
export class PlanningAttempt {
  readonly #ports: Ports;
  readonly #row: RowHandle<BundleState>;
  #planning: Planning | undefined;

  constructor(ports: Ports, row: RowHandle<BundleState>) {
    this.#ports = ports;
    this.#row = row;
  }

  /**
   * A pause and other safe settings take effect at once, since parsing the content may crash the planner. Returns false if another planner
   * has written to the row since `stored` was read.
   */
  async begin(stored: BundleState, fingerprint: string, safetySettings: SafetySettings): Promise<boolean> {
    const earlier = stored.planning?.fingerprint === fingerprint ? stored.planning.attempts : 0;
    const untilMs = Math.min(this.#ports.deadlineMs, this.#ports.now() + LONGEST_ATTEMPT_MS);
    const planning = { fingerprint, attempts: earlier + 1, untilMs };
    await this.#row.update((current = stored) => {
      if (current.fingerprint !== stored.fingerprint || !isSame(current.planning, stored.planning)) return undefined;
      const next = { ...withSafetySettings(current, safetySettings), planning };
      return isRealChange(current, next) ? withRequeue(next, this.#ports.now()) : next;
    });
    this.#planning = isSame(this.#row.last?.planning, planning) ? planning : undefined;
    return this.#planning !== undefined;
  }

  async fail(error: unknown): Promise<void> {
    const planning = this.#planning;
    if (!planning) return;
    this.#planning = undefined;
    const ended = { ...planning, error: errorMessage(error).slice(0, 300), untilMs: this.#ports.now() };
    await this.#row.update((current) =>
      current && isSame(current.planning, planning) ? { ...current, planning: ended } : undefined,
    );
  }

  /** Waits until the attempt of another planner has ended, for about half a minute. */
  async waitFor({ name, planning }: BundleState): Promise<void> {
    for (const ms of POLLS_MS) {
      await this.#ports.sleep(ms);
      const isOver = this.#ports.now() >= (planning?.untilMs ?? 0);
      if (isOver || !isSame((await this.#row.read())?.planning, planning)) return;
    }
    throw new Error(`another planner has not finished with the Bundle ${name}`);
  }
}

const isSame = (a: Planning | undefined, b: Planning | undefined): boolean =>
  hashJson(a ?? null) === hashJson(b ?? null);
