import { errorMessage } from "../../api/error-message.ts";
import type { Receiver } from "../../api/notifications.ts";
import { repositoryId } from "../../api/pushes.ts";
import { MINUTE_MS } from "../../api/units.ts";
import type { CommitStatus, RequestCounts } from "../../model/outbox.ts";
import type { OutboxOwner } from "../outbox.ts";
import type { Ports } from "../ports.ts";
import { readReceiverSecret } from "./destinations.ts";

// Posts commit statuses, within the rates that the hosts document.

const LIMITS = {
  GitHub: { perMinute: 80, perHour: 500 },
  GitLab: { perMinute: 1000, perHour: Number.POSITIVE_INFINITY },
};

const NO_REQUESTS: RequestCounts = { minutes: [], quietUntilMs: 0 };

/** How many more requests may be made. The minute before this one counts too, so that no sliding minute is over the limit. */
export function allowance({ minutes, quietUntilMs }: RequestCounts, host: keyof typeof LIMITS, nowMs: number): number {
  if (nowMs < quietUntilMs) return 0;
  const now = Math.floor(nowMs / MINUTE_MS);
  const since = (first: number): number =>
    minutes.reduce((sum, [minute, count]) => sum + (minute >= first ? count : 0), 0);
  return Math.max(Math.min(LIMITS[host].perMinute - since(now - 1), LIMITS[host].perHour - since(now - 60)), 0);
}

function withRequests(counts: RequestCounts, added: number, nowMs: number): RequestCounts {
  const now = Math.floor(nowMs / MINUTE_MS);
  const earlier = counts.minutes.filter(([minute]) => minute >= now - 60 && minute !== now);
  const soFar = counts.minutes.find(([minute]) => minute === now)?.[1] ?? 0;
  return { ...counts, minutes: [...earlier, [now, soFar + added]] };
}

/** The repository's address under the Secret's `url`, if it lies there. No other host is sent the token. */
function addressUnder(url: string, { repository = url }: CommitStatus): string | undefined {
  const [wanted, given] = [repositoryId(url), repositoryId(repository)];
  if (!`${given}/`.startsWith(`${wanted}/`)) return undefined;
  return url.replace(/(\.git)?\/*$/, "") + given.slice(wanted.length);
}

export interface Posted {
  /** Those that need not be sent again. */
  done: CommitStatus[];
  error?: string;
}

/** What is over the limit stays in the outbox, where a later state replaces it, until a sweep sends it. */
export async function postStatuses(
  ports: Ports,
  { namespace, outbox }: OutboxOwner,
  { secretName, format }: Receiver,
  due: CommitStatus[],
  hasTimeLeft: () => boolean,
): Promise<Posted> {
  const host = format as keyof typeof LIMITS;
  const done: CommitStatus[] = [];
  try {
    const { url, ...credentials } = await readReceiverSecret(ports, namespace, secretName);
    if (!outbox.statuses.some((status) => addressUnder(url, status)))
      throw new Error("its url is not that of a repository which is read");
    done.push(...due.filter((status) => !addressUnder(url, status)));
    const queue = due.filter((status) => addressUnder(url, status));
    if (queue.length === 0) return { done };

    const counts = ports.store.requestCounts({ namespace, name: secretName });
    let granted = 0;
    await counts.update((current = NO_REQUESTS) => {
      granted = Math.min(queue.length, allowance(current, host, ports.now()));
      return granted > 0 ? withRequests(current, granted, ports.now()) : undefined;
    });
    for (const status of queue.slice(0, granted)) {
      if (!hasTimeLeft()) break;
      const context = `${ports.messengers.deploymentName}/${status.context}`;
      const repository = addressUnder(url, status) as string;
      const { waitMs } = await ports.messengers.postStatus(namespace, {
        ...status,
        host,
        credentials,
        repository,
        context,
      });
      if (waitMs !== undefined) {
        await counts.update((current = NO_REQUESTS) => ({ ...current, quietUntilMs: ports.now() + waitMs }));
        break;
      }
      done.push(status);
    }
    return { done };
  } catch (error) {
    return { done, error: errorMessage(error).slice(0, 300) };
  }
}
