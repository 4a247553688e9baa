import { remoteName } from "../../api/sources.ts";
import { MINUTE_MS } from "../../api/units.ts";
import type { RemoteState } from "../../model/remotes.ts";

// Hosts fail now and then. To stall for one failed poll would notify people twice about nothing.

const TOLERATED_MINUTES = 15;

/** Keeps a ref's last answer while its host is briefly unavailable. A ref without one has nothing to go on with. */
export function ridingOutOutage(polled: RemoteState, stored: RemoteState[] = []): RemoteState {
  const { answer, answeredMs, refId } = polled;
  const known = stored.find((each) => each.refId === refId);
  if (!("error" in answer) || !answer.isTransient || !known || "error" in known.answer) return polled;
  const outage = known.answer.outage ?? { sinceMs: answeredMs, error: answer.error };
  if (answeredMs - outage.sinceMs >= TOLERATED_MINUTES * MINUTE_MS) return polled;
  return { ...polled, answer: { ...known.answer, outage } };
}

export function outageWarnings(remotes: RemoteState[] = []): string[] {
  return remotes.flatMap(({ source, answer }) =>
    "pin" in answer && answer.outage
      ? `${remoteName(source)}: ${answer.outage.error} Newer changes may be missing. The Bundle stalls if this lasts ${TOLERATED_MINUTES} minutes.`
      : [],
  );
}
