/** A fetch failed. The message reveals no more of a URL than the Bundle does. */
export class FetchError extends Error {}

/** The host answered 404. */
export class NotFound extends FetchError {}

/** The host is down, slow or limiting requests. That may pass without anybody fixing anything. */
export class HostUnavailable extends FetchError {}

/** The host has kept a request waiting until a time limit. Asking again at once would only take as long again. */
export class HostHangs extends HostUnavailable {}

/** Says what a failed fetch was for. */
export function rethrowAbout(what: string, error: unknown): never {
  if (!(error instanceof FetchError)) throw error;
  const Kind = [HostHangs, HostUnavailable].find((each) => error instanceof each) ?? FetchError;
  throw new Kind(`${what}: ${error.message}`);
}
