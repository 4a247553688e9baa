import pMap from "p-map";
import { isGitHost, type Receiver } from "../../api/notifications.ts";
import { kubernetesTime, MINUTE_MS } from "../../api/units.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { activePause } from "../../model/holds.ts";
import { EMPTY_OUTBOX, openDestinations, receiverId, type SpokeOutbox } from "../../model/outbox.ts";
import { grantOf, type SpokeState } from "../../model/spoke.ts";
import { type Finding, withNextCommand } from "../../report/notices.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import { resend, withFindings } from "../outbox.ts";
import type { Ports } from "../ports.ts";

// Tells of a Spoke that stays out of reach: once, however many Bundles it has.

const UNREACHABLE = "Unreachable";

/** It failed, and failed again when a sweep probed it. A worker's quick retries are one look. A paused Spoke may be down on purpose. */
function isLost({ contact, isPaused, pause }: SpokeState, nowMs: number): boolean {
  const hasFailedTwice = contact?.error !== undefined && contact.triedMs - contact.sinceMs >= MINUTE_MS;
  return hasFailedTwice && !isPaused && !activePause(pause, nowMs);
}

/** Each webhook once, if any of the Spoke's Bundles asks it to be told. */
function receiversFor({ labels }: SpokeState, bundles: BundleState[]): Receiver[] {
  const all = bundles.filter((bundle) => isSelected(bundle, labels)).flatMap(({ receivers = [] }) => receivers);
  return [
    ...Map.groupBy(
      all.filter((each) => !isGitHost(each)),
      receiverId,
    ).values(),
  ].flatMap((same) => {
    const reasons = same.every((each) => each.reasons)
      ? [...new Set(same.flatMap((each) => each.reasons ?? []))]
      : undefined;
    return same.slice(0, 1).map((first) => ({ ...first, reasons }));
  });
}

function findingFor({ name, namespace, contact }: SpokeState): Finding {
  const subject = { namespace, name: `--spoke ${name}` };
  if (!contact?.error)
    return { reason: "Reachable", message: withNextCommand(subject, `The Spoke ${name} answers again`, "status") };
  const what = `The Spoke ${name} has been out of reach since ${kubernetesTime(contact.sinceMs)} (${contact.error.reason}): ${contact.error.message}`;
  return { reason: UNREACHABLE, message: withNextCommand(subject, what, "doctor") };
}

/** It compares what is so with what has been told, so a crash in between loses nothing. */
export async function reportLostSpokes(
  ports: Ports,
  namespace: string,
  spokes: SpokeState[],
  bundles: BundleState[],
): Promise<void> {
  const { store, now } = ports;
  const own = new Map(spokes.filter((spoke) => !grantOf(spoke)).map((spoke) => [spoke.name, spoke]));
  const lost = [...own.values()].filter((spoke) => isLost(spoke, now()));
  if (lost.length > 0) ports.count("UnreachableSpokes", lost.length);

  function next(spoke: SpokeState | undefined, current: SpokeOutbox | undefined): SpokeOutbox | null | undefined {
    const isTold = current?.outbox.ongoing.includes(UNREACHABLE) ?? false;
    const hasNews = spoke && (isTold ? !spoke.contact?.error : isLost(spoke, now()));
    if (!hasNews)
      return current && !(isTold && spoke) && openDestinations(current.outbox).length === 0 ? null : undefined;
    const receivers = current && isTold ? current.receivers : receiversFor(spoke, bundles);
    const findings = { found: [findingFor(spoke)], ongoing: isTold ? [] : [UNREACHABLE], serial: 0, statuses: [] };
    const outbox = withFindings(ports, receivers, current?.outbox ?? EMPTY_OUTBOX, findings);
    return { namespace, name: spoke.name, uid: spoke.uid, receivers, outbox };
  }

  const reported = await store.spokeOutboxes(namespace);
  const report = async (name: string): Promise<void> => {
    const row = store.spokeOutbox({ namespace, name });
    await row.update((current) => next(own.get(name), current));
    if (row.last) await resend(ports, "Spoke", row.last);
  };
  await pMap(new Set([...lost, ...reported].map(({ name }) => name)), report, { concurrency: 8 });
}
