import type { SetKind } from "../../api/sets.ts";
import { MINUTE_MS, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { type JsonObject, stringifyJson } from "../../json/json.ts";
import { ApiStatusError, hasStatus, missingRight } from "../../kubernetes/resources.ts";
import { EMPTY_OUTBOX, type Outbox } from "../../model/outbox.ts";
import type { SetState } from "../../model/sets.ts";
import type { WantedStatus } from "../../report/commit-statuses.ts";
import { setNotices } from "../../report/sets.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { startSender, withFindings } from "../outbox.ts";
import type { Ports } from "../ports.ts";

// Only one planner at a time writes a set's objects to the hub, so that an older listing never overwrites a newer one.

const LONGEST_WRITING_MS = 100 * SECOND_MS;
/** No write begins this close to the end of the lease. */
const MARGIN_MS = 10 * SECOND_MS;
const LONGEST_WAIT_MS = MINUTE_MS / 2;
const MAX_PROBLEMS = 20;

/** Another planner has changed the row, or somebody the hub, since they were read. The set is planned again. */
export class Outdated extends Error {}

/** A set's row during one attempt to plan it. Each write is conditional on nothing but the outbox having changed. */
export class SetRow<T extends SetState> {
  readonly #ports: Ports;
  readonly #kind: SetKind;
  readonly #row: RowHandle<T>;
  #seen: T | undefined;

  constructor(ports: Ports, kind: SetKind, row: RowHandle<T>) {
    this.#ports = ports;
    this.#kind = kind;
    this.#row = row;
  }

  /** Waits while another planner is writing. */
  async read(): Promise<T | undefined> {
    const { now, sleep } = this.#ports;
    const endMs = now() + LONGEST_WAIT_MS;
    for (let waitMs = 100; ; waitMs = Math.min(waitMs * 1.5, 2 * SECOND_MS)) {
      this.#seen = await this.#row.read();
      if ((this.#seen?.writer?.untilMs ?? 0) <= now()) return this.#seen;
      if (now() >= endMs)
        throw new Error(`another planner has not finished with the ${this.#kind} ${this.#seen?.name}`);
      await sleep(waitMs);
    }
  }

  /** Runs writes to the hub under the lease. `checkLease` comes before each. If they fail, the lease is left as run out. */
  async writing<R>(state: T, work: (checkLease: () => void) => Promise<R>): Promise<R> {
    const { now, nonce, deadlineMs } = this.#ports;
    const writer = { id: nonce(), untilMs: Math.min(deadlineMs, now() + LONGEST_WRITING_MS) };
    await this.update({ ...state, writer });
    const checkLease = (): void => {
      if (now() > writer.untilMs - MARGIN_MS)
        throw new Error(`there was no time left for the ${this.#kind} ${state.name}`);
    };
    try {
      return await work(checkLease);
    } catch (error) {
      await this.update({ ...state, writer: { ...writer, untilMs: 0 } });
      throw error;
    }
  }

  /** Stores the state with the notices of what it changes. Nothing is written if nothing differs. */
  async commit(state: T, statuses: WantedStatus[] = []): Promise<void> {
    const next = { ...state, problems: state.problems.slice(0, MAX_PROBLEMS) };
    let needsSender = false;
    await this.#replace((current) => {
      const findings = { ...setNotices(this.#kind, { ...next, outbox: current }), statuses };
      const outbox = withFindings(this.#ports, next.receivers ?? [], current, findings);
      needsSender = outbox.sender?.id !== current.sender?.id;
      return { ...next, outbox };
    });
    if (needsSender && this.#seen) await startSender(this.#ports, this.#kind, this.#seen);
  }

  /** For a change that nobody is told of. */
  async update(state: T): Promise<void> {
    await this.#replace((outbox) => ({ ...state, outbox }));
  }

  async remove(): Promise<void> {
    if (this.#seen) await this.#replace(() => null);
  }

  async #replace(next: (outbox: Outbox) => T | null): Promise<void> {
    const basis = (state: T | undefined): string => hashJson({ ...state, outbox: undefined });
    await this.#row.update((current) => {
      const changed = next(current?.outbox ?? EMPTY_OUTBOX);
      // A write whose reply was lost is tried again, and then finds itself there.
      if (changed && hashJson(changed) === hashJson(current ?? null)) return undefined;
      if (basis(current) !== basis(this.#seen)) throw new Outdated();
      return changed;
    });
    this.#seen = this.#row.last;
  }
}

const MAX_ATTEMPTS = 8;

/** Plans a set again for as long as what it read turns out to be outdated. */
export async function untilCurrent(what: string, attempt: () => Promise<void>): Promise<void> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      const errors = error instanceof AggregateError ? error.errors : [error];
      const other = errors.find((each) => !(each instanceof Outdated || hasStatus(each, 409)));
      if (other) throw other;
    }
  }
  throw new Error(`${what} kept changing`);
}

/** All of an admission controller's message that comes before its own words. */
const DENIER = /admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '[^']*'.*? denied request/;

function mayHoldSecret(object: JsonObject): boolean {
  return object.kind === "Secret" || /"(inline|values)":/.test(stringifyJson(object.spec ?? null));
}

/** Why the hub will not take an object, if asking again cannot help. An admission controller may quote any of its values. */
export function hubRefusal(error: unknown, object: JsonObject = {}): string | undefined {
  if (!(error instanceof ApiStatusError) || ![400, 403, 413, 422].includes(error.code)) return undefined;
  const { message, details } = error.status;
  const denier = mayHoldSecret(object) ? DENIER.exec(String(message))?.[0] : undefined;
  // A cause's message may quote the value, which could be secret.
  const fields = (details?.causes ?? []).map(
    (cause) => `${cause.field}: ${String(cause.message).replace(/^Invalid value: .*: /s, "")}`,
  );
  return `the hub refuses it: ${missingRight(error.status) ?? denier ?? (fields.join("; ") || message)}`.slice(0, 500);
}
