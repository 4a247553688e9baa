import { Duplex } from "node:stream";
import type { Segment } from "./protocol.ts";

/** In base64 and with its envelope, it fits API Gateway's frame of 32 KB. */
const SEGMENT_BYTES = 23_000;
/** Each segment from an agent is an invocation of the relay function, so few may be under way at once. */
const WINDOW = 16;
/** Every message is billed, so writes are gathered, and an acknowledgement waits for data to go with. */
const GATHER_MS = 3;
const ACK_DELAY_MS = 300;
const ACK_EVERY = 4;
const FIRST_RESEND_MS = 800;
const LONGEST_RESEND_MS = 3200;
const GIVE_UP_MS = 20_000;

interface Unacknowledged {
  data: string;
  firstSentMs: number;
  resendAtMs: number;
  waitMs: number;
}

/** A stream of bytes over messages that may be late, out of order, repeated or lost. */
export class ReliableStream extends Duplex {
  readonly #transmit: (segment: Segment) => void;
  #unsent: Buffer[] = [];
  #unsentBytes = 0;
  #onRoom: (() => void) | undefined;
  #nextToSend = 0;
  readonly #unacknowledged = new Map<number, Unacknowledged>();
  #nextToRead = 0;
  readonly #early = new Map<number, string>();
  #owedAcks = 0;
  readonly #timers: Partial<Record<"flush" | "ack" | "resend", NodeJS.Timeout>> = {};

  constructor(transmit: (segment: Segment) => void) {
    super();
    this.#transmit = transmit;
  }

  /** Takes a segment from the other end. What is malformed is ignored, and TLS above finds any that was tampered with. */
  receive({ n, data, ack, has }: Segment): void {
    if (this.destroyed) return;
    for (const sent of this.#unacknowledged.keys())
      if (sent < ack || (Array.isArray(has) && has.includes(sent))) this.#unacknowledged.delete(sent);
    if (typeof n === "number" && Number.isInteger(n) && typeof data === "string" && n < this.#nextToRead + WINDOW) {
      if (n >= this.#nextToRead) this.#early.set(n, data);
      this.#owedAcks++;
      this.#readInOrder();
      if (this.#owedAcks >= ACK_EVERY) this.#send({});
      else this.#after("ack", ACK_DELAY_MS, () => this.#send({}));
    }
    if (this.#unsentBytes > 0) this.#after("flush", 0, () => this.#flush());
  }

  /** Sends an empty segment, which the other end has to acknowledge. */
  probe(): void {
    if (this.#unacknowledged.size === 0) this.#sendData("");
  }

  override _read(): void {}

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.#unsent.push(chunk);
    this.#unsentBytes += chunk.length;
    this.#after("flush", GATHER_MS, () => this.#flush());
    if (this.#unsentBytes < WINDOW * SEGMENT_BYTES) done();
    else this.#onRoom = done;
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    done(error);
  }

  #readInOrder(): void {
    for (let data = this.#early.get(this.#nextToRead); data !== undefined; data = this.#early.get(this.#nextToRead)) {
      this.#early.delete(this.#nextToRead++);
      if (data) this.push(Buffer.from(data, "base64"));
    }
  }

  #flush(): void {
    let bytes = Buffer.concat(this.#unsent);
    const [oldest = this.#nextToSend] = this.#unacknowledged.keys();
    while (bytes.length > 0 && this.#nextToSend < oldest + WINDOW) {
      this.#sendData(bytes.toString("base64", 0, SEGMENT_BYTES));
      bytes = bytes.subarray(SEGMENT_BYTES);
    }
    [this.#unsent, this.#unsentBytes] = [[bytes], bytes.length];
    const onRoom = bytes.length < WINDOW * SEGMENT_BYTES ? this.#onRoom : undefined;
    if (onRoom) this.#onRoom = undefined;
    onRoom?.();
  }

  #sendData(data: string): void {
    const [n, nowMs] = [this.#nextToSend++, performance.now()];
    this.#unacknowledged.set(n, {
      data,
      firstSentMs: nowMs,
      resendAtMs: nowMs + FIRST_RESEND_MS,
      waitMs: FIRST_RESEND_MS,
    });
    this.#send({ n, data });
    this.#after("resend", FIRST_RESEND_MS, () => this.#resend());
  }

  #resend(): void {
    const nowMs = performance.now();
    for (const [n, segment] of this.#unacknowledged) {
      if (nowMs - segment.firstSentMs > GIVE_UP_MS) {
        this.destroy(new Error(`nothing was acknowledged for ${GIVE_UP_MS / 1000} s`));
        return;
      }
      if (nowMs < segment.resendAtMs) continue;
      segment.waitMs = Math.min(segment.waitMs * 1.5, LONGEST_RESEND_MS);
      segment.resendAtMs = nowMs + segment.waitMs;
      this.#send({ n, data: segment.data });
    }
    if (this.#unacknowledged.size > 0) this.#after("resend", FIRST_RESEND_MS / 4, () => this.#resend());
  }

  #send(piece: Pick<Segment, "n" | "data">): void {
    clearTimeout(this.#timers.ack);
    this.#timers.ack = undefined;
    this.#owedAcks = 0;
    const has = this.#early.size > 0 ? [...this.#early.keys()] : undefined;
    this.#transmit({ ...piece, ack: this.#nextToRead, has });
  }

  /** Does nothing if that timer is set already. */
  #after(name: "flush" | "ack" | "resend", ms: number, act: () => void): void {
    if (this.destroyed) return;
    this.#timers[name] ??= setTimeout(() => {
      this.#timers[name] = undefined;
      act();
    }, ms);
  }
}
