import { hashJson } from "../../json/hash.ts";
import type { StoredWindow } from "../../model/holds.ts";
import type { RecordEntry } from "../../model/record.ts";

function describeRule({ rule }: StoredWindow): string {
  if ("fault" in rule) return "it is invalid, and holds every delivery";
  if ("unread" in rule) return "the windows cannot be read, and count as closed";
  const { type, schedule, duration, timeZone = "UTC", from, until } = rule;
  return `${type} ${schedule ? `for ${duration} at "${schedule}" in ${timeZone}` : `from ${from} until ${until}`}`;
}

/** What the record says of a change to a namespace's DeliveryWindows. */
export function windowEntries(before: StoredWindow[], after: StoredWindow[], atMs: number): RecordEntry[] {
  const entry = ({ name, spokeSelector }: StoredWindow, what: string): RecordEntry => ({
    ...{ kind: "Window", atMs, reach: { matching: [spokeSelector], except: [] } },
    message: `DeliveryWindow ${name} ${what}`,
  });
  const [known, names] = [new Set(before.map((window) => hashJson(window))), new Set(after.map(({ name }) => name))];
  const isUnread = after.some(({ rule }) => "unread" in rule);
  return [
    ...after
      .filter((window) => !known.has(hashJson(window)))
      .map((window) => entry(window, `is in force: ${describeRule(window)}`)),
    ...before
      .filter(({ name }) => !names.has(name) && !isUnread)
      .map((window) => entry(window, "is no longer in force")),
  ];
}
