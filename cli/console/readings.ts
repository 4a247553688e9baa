import type { BundlePulse } from "../../shared/report/pulse.ts";

type Stamped = Pick<BundlePulse, "name" | "stamp" | "isWorking">;

interface Reading<T> {
  stamp: string;
  value: T;
  /** It was read while workers were writing, so it may be out of date under the same stamp. */
  wasWorking: boolean;
  restsUntilMs: number;
}

const MIN_REST_MS = 500;
/** While a large Bundle rolls out, it is being read for at most a quarter of the time. */
const REST_FACTOR = 3;

/** Caches an expensive read for each Bundle, until the Bundle's row shows that it may have changed. */
export class Readings<T> {
  readonly #read: (name: string) => Promise<T>;
  readonly #kept = new Map<string, Reading<T>>();
  readonly #underWay = new Map<string, Promise<T>>();

  constructor(read: (name: string) => Promise<T>) {
    this.#read = read;
  }

  last(name: string): T | undefined {
    return this.#kept.get(name)?.value;
  }

  stampOf(name: string): string | undefined {
    return this.#kept.get(name)?.stamp;
  }

  keys(): Iterable<string> {
    return this.#kept.keys();
  }

  delete(name: string): void {
    this.#kept.delete(name);
  }

  isDue({ name, stamp, isWorking }: Stamped): boolean {
    const kept = this.#kept.get(name);
    if (!kept) return true;
    return isWorking ? Date.now() >= kept.restsUntilMs : kept.stamp !== stamp || kept.wasWorking;
  }

  async get(bundle: Stamped): Promise<T> {
    const { name } = bundle;
    const kept = this.#kept.get(name);
    if (kept && !this.isDue(bundle)) return kept.value;
    const reading = this.#underWay.get(name) ?? this.#readAgain(bundle).finally(() => this.#underWay.delete(name));
    this.#underWay.set(name, reading);
    return reading;
  }

  async #readAgain({ name, stamp, isWorking }: Stamped): Promise<T> {
    const startMs = Date.now();
    const value = await this.#read(name);
    const restMs = Math.max(MIN_REST_MS, (Date.now() - startMs) * REST_FACTOR);
    this.#kept.set(name, { stamp, value, wasWorking: isWorking, restsUntilMs: Date.now() + restMs });
    return value;
  }
}
