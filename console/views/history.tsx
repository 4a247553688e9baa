import type { JSX } from "preact";
import type { BundlePage, FleetBundle, Tone } from "../../cli/console/protocol.ts";
import { ADDRESS } from "../data/address.ts";
import { counted } from "../data/words.ts";
import { ActButton, Table } from "../parts/frame.tsx";
import { Badge } from "../parts/state.tsx";
import { Prose, Revision, When } from "../parts/text.tsx";

type Entry = BundlePage["history"][number];

const OUTCOMES: Record<Entry["outcome"], { tone: Tone; name: string }> = {
  Succeeded: { tone: "ready", name: "Succeeded" },
  InProgress: { tone: "progressing", name: "In progress" },
  Halted: { tone: "failed", name: "Halted" },
  RolledBack: { tone: "degraded", name: "Rolled back" },
  Superseded: { tone: "queued", name: "Superseded" },
};

function RevisionRow({ bundle, page, entry }: { bundle: FleetBundle; page: BundlePage; entry: Entry }): JSX.Element {
  const { revision, at, outcome, cause, changes, approvals } = entry;
  const before = page.history.find((other) => other.revision < revision)?.revision;
  const waves = page.stages.filter(({ promotable }) => promotable.includes(revision));
  return (
    <tr>
      <th scope="row">
        <Revision bundle={bundle} number={revision} />
      </th>
      <td>
        <Badge {...OUTCOMES[outcome]} />
      </td>
      <td class="wide">
        <Prose text={cause} />
        {approvals.map(({ by, wave, at }) => (
          <div key={at} class="quiet">
            {wave ? `Wave ${wave}` : "Deletions"} approved by {by}
          </div>
        ))}
      </td>
      <td>
        <When at={at} />
      </td>
      <td>
        {before !== undefined && (
          <a href={ADDRESS.diff(bundle.name, before, revision)}>
            {changes ? counted(changes.count, "object") : "diff"}
          </a>
        )}
      </td>
      <td>
        <div class="acts">
          {waves.map(({ name }) => (
            <ActButton key={name} act={{ action: "promote", bundle: bundle.name, revision, wave: name }}>
              Promote to {name}
            </ActButton>
          ))}
          {revision !== bundle.revision && (
            <ActButton act={{ action: "rollback", bundle: bundle.name, to: revision }}>Restore</ActButton>
          )}
        </div>
      </td>
    </tr>
  );
}

/** Revisions, and between them what changed spokes without making one. */
export function History({ bundle, page }: { bundle: FleetBundle; page: BundlePage }): JSX.Element {
  const entries = [...page.history, ...page.operations].sort((a, b) => b.at.localeCompare(a.at));
  return (
    <Table columns={["Revision", "Outcome", "Cause", "When", "Changes", "Actions"]}>
      {entries.map((entry) =>
        "kind" in entry ? (
          <tr key={`${entry.at} ${entry.cause}`}>
            <th scope="row" class="quiet">
              {entry.kind === "SpokeEdit" ? "Spoke edit" : entry.kind}
            </th>
            <td>
              <Badge {...OUTCOMES[entry.outcome]} />
            </td>
            <td class="wide">
              <Prose text={entry.cause} />
            </td>
            <td colSpan={3}>
              <When at={entry.at} />
            </td>
          </tr>
        ) : (
          <RevisionRow key={entry.revision} bundle={bundle} page={page} entry={entry} />
        ),
      )}
    </Table>
  );
}
