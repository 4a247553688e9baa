// What an agent, the relay function and a worker say to each other. Agents lag behind the stack for months, so a change
// that an older agent would misread needs a new version, and the stack then has to speak both.

export const PROTOCOL_VERSION = 1;

/** Has the signed claim with which a connection to the gateway is opened. */
export const SIGN_IN_HEADER = "x-hashgate-sign-in";

/**
 * On each request in a tunnel: for how many milliseconds after the tunnel's handshake it may be sent on. The agent counts
 * from before that handshake, by its own clock, so no delay on the way and no difference between clocks lets it be late.
 */
export const EXPIRES_HEADER = "hashgate-expires";

/** The agent answers a PUT to this path itself, and stores the key in the body. */
export const KEY_PATH = "/hashgate/key";

/** A piece of one direction of a tunnel, with what has arrived of the other. */
export interface Segment {
  /** Counts from 0. Absent in a mere acknowledgement. */
  n?: number;
  /** In base64. */
  data?: string;
  /** Every segment before this one has arrived. */
  ack: number;
  /** So have these later ones. */
  has?: number[];
}

/** A worker posts these to an agent's connection. One without a segment closes the tunnel. */
export interface ToAgent {
  tunnel: string;
  /** The worker's own connection. */
  replyTo: string;
  segment?: Segment;
}

/** What the relay function takes: a worker's question for its own connection's id, a segment for a worker, or a sign of life. */
export type ToRelay =
  { type: "hello" } | { type: "forward"; to: string; segment: Segment } | { type: "alive"; token: string };

/** What it posts. It sets `from` itself, so that one agent cannot pose as another. Without a segment it answers a hello. */
export interface FromRelay {
  from: string;
  segment?: Segment;
}

/** Undefined for anything but a JSON object. Each reader checks the fields that it uses. */
export function parseMessage<T>(text: string): Partial<T> | undefined {
  try {
    const message: unknown = JSON.parse(text);
    return typeof message === "object" && message !== null ? message : undefined;
  } catch {
    return undefined;
  }
}
