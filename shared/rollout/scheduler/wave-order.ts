import type { Wave } from "../releases/waves.ts";

/** The key of the newest revision's way through the waves. No change to a spoke has this key. */
export const ROLLOUT = "(rollout)";

/** Wave order, for every kind of change. The scheduler goes through the waves in order, and tells it what each has left. */
export class WaveOrder {
  readonly #firstUnfinished = new Map<string, Wave>();

  /** Keeps the change out of all later waves. */
  markUnfinished(changeKey: string, wave: Wave): void {
    if (!this.#firstUnfinished.has(changeKey)) this.#firstUnfinished.set(changeKey, wave);
  }

  /** The earlier wave that the change has to finish before it begins in this one, if there is one. */
  waveAhead(changeKey: string, wave: Wave): Wave | undefined {
    const first = this.#firstUnfinished.get(changeKey);
    return first === wave ? undefined : first;
  }
}
