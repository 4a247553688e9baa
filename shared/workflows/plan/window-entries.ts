import type { LabelSelector } from "../../api/selector.ts";
import { hashJson } from "../../json/hash.ts";
import { type StoredWindow, whyUnread } from "../../model/holds.ts";
import type { RecordEntry } from "../../model/record.ts";

function describeRule({ rule }: StoredWindow): string {
  if ("fault" in rule) return "it is invalid, and holds every delivery";
  if ("unread" in rule) return "the windows cannot be read, and count as closed";
  const { type, schedule, duration, timeZone = "UTC", from, until } = rule;
  return `${type} ${schedule ? `for ${duration} at "${schedule}" in ${timeZone}` : `from ${from} until ${until}`}`;
}

function describeWindow(window: StoredWindow): string {
  const isForAll = Object.keys(window.bundleSelector).length === 0;
  return `${describeRule(window)}${isForAll ? "" : `, for the Bundles that match ${JSON.stringify(window.bundleSelector)}`}`;
}

const isUnread = (windows: StoredWindow[]): boolean => whyUnread(windows) !== undefined;

/** What the record says of a change to a namespace's DeliveryWindows. */
export function windowEntries(before: StoredWindow[], after: StoredWindow[], atMs: number): RecordEntry[] {
  const entry = ({ name, spokeSelector }: StoredWindow, what: string, except: LabelSelector[] = []): RecordEntry => ({
    ...{ kind: "Window", atMs, reach: { matching: [spokeSelector], except } },
    message: `DeliveryWindow ${name} ${what}`,
  });
  const known = new Set(before.map((window) => hashJson(window)));
  const state = isUnread(before) ? "can be read again, and is" : "is";
  const begun = after
    .filter((window) => !known.has(hashJson(window)))
    .map((window) => entry(window, `${state} in force: ${describeWindow(window)}`));
  const ended = (isUnread(after) ? [] : before).flatMap((window) => {
    const now = after.find(({ name }) => name === window.name)?.spokeSelector;
    if (!now) return entry(window, "is no longer in force");
    return hashJson(now) === hashJson(window.spokeSelector)
      ? []
      : entry(window, "has another spokeSelector, and no longer holds those that have left it", [now]);
  });
  return [...begun, ...ended];
}
