import { errorMessage } from "../api/error-message.ts";

/** Collects the errors of pieces of work that must not stop each other. */
export class Failures {
  readonly #errors: unknown[] = [];

  /** Resolves to undefined if the work fails. */
  note<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch((error: unknown) => {
      this.add(error);
      return undefined;
    });
  }

  add(error: unknown): void {
    this.#errors.push(error);
  }

  throwFirst(): void {
    if (this.#errors.length > 0) throw this.#errors[0];
  }

  /** Throws one error that quotes the first few, if there were any. */
  throwAs(summary: string): void {
    const messages = [...new Set(this.#errors.map(errorMessage))];
    if (messages.length > 0) throw new Error(`${summary}: ${messages.slice(0, 3).join("; ")}`);
  }
}
