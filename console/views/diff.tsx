import type { JSX } from "preact";
import type { FleetBundle } from "../../cli/console/protocol.ts";
import { ADDRESS, replaceAddress } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { versionOf } from "../data/tones.ts";
import { useRead } from "../data/use-read.ts";
import { Changes } from "../parts/changes.tsx";
import { Loaded, Notice, PageHead } from "../parts/frame.tsx";

export function DiffView({ bundle, query }: { bundle: FleetBundle; query: URLSearchParams }): JSX.Element {
  const { name, revision = 1, sourceRefs } = bundle;
  const { isViewer } = useShared().fleet;
  const asked = (key: string): number | undefined =>
    /^[1-9]\d{0,9}$/.test(query.get(key) ?? "") ? Number(query.get(key)) : undefined;
  const to = asked("to") ?? revision;
  const from = asked("from") ?? Math.max(1, to - 1);
  const unreadable = ["from", "to"].filter((key) => query.has(key) && !asked(key));
  const history = useRead("bundle", { bundle: name }, useShared().version).value?.history;
  const numbers = history?.map((entry) => entry.revision) ?? [...new Set([from, to])];
  // Revisions do not change, so this is read once.
  const reading = useRead("diff", { bundle: name, from: String(from), to: String(to) }, "");
  const picker = (label: string, value: number, addressFor: (number: number) => string) => (
    <label class="choice">
      {label}
      <select value={value} onChange={({ currentTarget }) => replaceAddress(addressFor(Number(currentTarget.value)))}>
        {numbers.map((number) => (
          <option key={number} value={number}>
            rev {number} {sourceRefs[number] && versionOf(bundle, number, 28)}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <PageHead
        trail={[
          ["Fleet", ADDRESS.fleet()],
          [name, ADDRESS.bundle(name)],
        ]}
        title="Compare revisions"
      >
        {picker("From", from, (number) => ADDRESS.diff(name, number, to))}
        {picker("To", to, (number) => ADDRESS.diff(name, from, number))}
      </PageHead>
      {unreadable.length > 0 && (
        <p class="warning">
          The address has no revision's number for "{unreadable.join('" and "')}", so this compares {from} with {to}.
        </p>
      )}
      <Loaded reading={reading} what="both revisions">
        {(preview) => (
          <>
            {!preview.hasChanges &&
              (isViewer && from !== to ? (
                <Notice
                  title="No difference that you may see"
                  text="Secret values are not compared under a viewer's policy, and may differ."
                />
              ) : (
                <Notice title="No difference" text="Both give every spoke the same manifests." />
              ))}
            <Changes preview={preview} />
          </>
        )}
      </Loaded>
    </>
  );
}
