/** A token bucket, by default with a burst of one second. It may go negative, since a read's cost is known only afterwards. */
export class Allowance {
  perSecond: number;
  readonly #burst: number | undefined;
  #left: number;
  #atMs = Date.now();

  constructor(perSecond: number, burst?: number) {
    this.perSecond = perSecond;
    this.#burst = burst;
    this.#left = burst ?? perSecond;
  }

  get isSpent(): boolean {
    this.spend(0);
    return this.#left < 1;
  }

  spend(amount: number): void {
    const earned = (Math.max(Date.now() - this.#atMs, 0) / 1000) * this.perSecond;
    this.#left = Math.min(this.#left + earned, this.#burst ?? this.perSecond) - amount;
    this.#atMs = Date.now();
  }
}
