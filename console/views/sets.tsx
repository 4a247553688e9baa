import type { JSX } from "preact";
import type { SetReport } from "../../shared/report/sets.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { setState } from "../data/tones.ts";
import { counted } from "../data/words.ts";
import { ActButton, Notice, PageHead } from "../parts/frame.tsx";
import { Badge } from "../parts/state.tsx";
import { Prose } from "../parts/text.tsx";

const MAX_MEMBERS = 80;

function SetPanel({ set }: { set: SetReport }): JSX.Element {
  const { kind, name, message, commit, members, problems, warnings, awaitingDeletion } = set;
  const addressOf = kind === "BundleSet" ? ADDRESS.bundle : ADDRESS.spoke;
  return (
    <section class="set panel" aria-label={`${kind} ${name}`}>
      <div class="row">
        <h2>{name}</h2>
        <span class="tag">{kind}</span>
        <Badge {...setState(set)} />
        {commit && <code class="quiet">{commit.slice(0, 7)}</code>}
        {awaitingDeletion.length > 0 && (
          <ActButton act={{ action: "approveSet", kind, name }} isPrimary>
            Review the deletions
          </ActButton>
        )}
      </div>
      <p>
        <Prose text={message} />
      </p>
      {[...problems.slice(1).map((problem) => problem.message), ...warnings].map((text) => (
        <p key={text} class="warning">
          <Prose text={text} />
        </p>
      ))}
      <p class="spoke-links">
        <span class="quiet">{counted(members.length, kind === "BundleSet" ? "Bundle" : "Spoke")}</span>
        {members.slice(0, MAX_MEMBERS).map((member) => (
          <a key={member} href={addressOf(member)}>
            {member}
          </a>
        ))}
        {members.length > MAX_MEMBERS && <span class="quiet">and {members.length - MAX_MEMBERS} more</span>}
      </p>
    </section>
  );
}

export function SetsView(): JSX.Element {
  const { sets, namespace } = useShared().fleet;
  return (
    <>
      <PageHead trail={[]} title="Sets" />
      {sets.length === 0 && (
        <Notice
          title={`${namespace} has no sets`}
          text="A BundleSet keeps its Bundles in Git, and a SpokeSet finds its clusters."
        />
      )}
      {sets.map((set) => (
        <SetPanel key={`${set.kind} ${set.name}`} set={set} />
      ))}
    </>
  );
}
