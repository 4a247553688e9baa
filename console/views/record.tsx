import type { JSX } from "preact";
import { RECORD_KINDS } from "../../shared/api/record.ts";
import type { EntryReport } from "../../shared/report/record.ts";
import { ADDRESS, replaceAddress } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { labelTest, termsOf } from "../data/search.ts";
import { useRead } from "../data/use-read.ts";
import { Loaded, Notice, PageHead, SearchBox, Table } from "../parts/frame.tsx";
import { SpokeLinks } from "../parts/spoke-links.tsx";
import { Prose } from "../parts/text.tsx";

const SPANS = { "1": "day", "7": "week", "31": "month", "400": "400 days" };
const MAX_ROWS = 300;

function EntryRow({ entry }: { entry: EntryReport }): JSX.Element {
  const { at, kind, bundle, spokes, message, reason, by, commits, sourceRef } = entry;
  const exists = useShared().fleet.bundles.some(({ name }) => name === bundle);
  const sources = commits?.map(({ commit, author, subject }) =>
    [commit.slice(0, 7), author, subject].filter(Boolean).join(" · "),
  );
  return (
    <tr>
      <th scope="row" class="quiet">
        <time dateTime={at}>{at.slice(0, 19).replace("T", " ")}</time>
      </th>
      <td>
        <span class="tag">{kind}</span>
      </td>
      <td>{bundle && (exists ? <a href={ADDRESS.bundle(bundle)}>{bundle}</a> : bundle)}</td>
      <td class="wide">
        <Prose text={reason ? `${message} (${reason})` : message} />
        {spokes && (
          <div>
            <SpokeLinks names={spokes} />
          </div>
        )}
        <div class="quiet">{sources?.join(", ") ?? sourceRef}</div>
      </td>
      <td>{by}</td>
    </tr>
  );
}

export function RecordView({ query }: { query: URLSearchParams }): JSX.Element {
  const [q, kind] = [query.get("q") ?? "", query.get("kind") ?? ""];
  const days = Object.keys(SPANS).find((each) => each === query.get("days")) ?? "7";
  const set = (change: Record<string, string>): void => replaceAddress(ADDRESS.record({ q, kind, days, ...change }));
  const terms = termsOf(q);
  const words = terms.filter((term) => !labelTest(term)).map((word) => word.toLowerCase());
  const { version } = useShared();
  // A longer time is too much to read again with each change to the fleet.
  const reading = useRead("record", { days, labels: terms.filter(labelTest).join() }, Number(days) > 7 ? "" : version);
  const matches = (entry: EntryReport): boolean => {
    const { at, bundle, spokes, message, reason, by, commits = [], sourceRef } = entry;
    const text = [at, entry.kind, bundle, spokes, message, reason, by, sourceRef, commits.map(Object.values)]
      .join(" ")
      .toLowerCase();
    return entry.kind === (kind || entry.kind) && words.every((word) => text.includes(word));
  };
  const choice = (label: string, name: string, value: string, options: string[][]) => (
    <label class="choice">
      {label}
      <select value={value} onChange={({ currentTarget }) => set({ [name]: currentTarget.value })}>
        {options.map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <PageHead
        trail={[]}
        title="Record"
        message="Who did what, also to Bundles and Spokes that are gone. `hashgate history -o json` gives the same."
      />
      <div class="toolbar">
        <SearchBox value={q} hint="Any word, or env=prod" onInput={(text) => set({ q: text })} />
        {choice("Kind", "kind", kind, [["", "any"], ...RECORD_KINDS.map((each) => [each, each])])}
        {choice("Of the last", "days", days, Object.entries(SPANS))}
      </div>
      <Loaded reading={reading} what="the record">
        {(entries) => {
          const found = entries.filter(matches);
          if (found.length === 0) return <Notice title="No entry" text="Look further back, or search for less." />;
          return (
            <>
              <Table columns={["When (UTC)", "Kind", "Bundle", "What", "By"]}>
                {found.slice(0, MAX_ROWS).map((entry, index) => (
                  <EntryRow key={index} entry={entry} />
                ))}
              </Table>
              {found.length > MAX_ROWS && (
                <p class="quiet">{found.length - MAX_ROWS} older ones are not shown. Search for them.</p>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
