import type { JSX } from "preact";
import type { BundlePage, FleetBundle, StageView, Tone } from "../../cli/console/protocol.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { cellName, TONE_NAMES, TONES, versionOf } from "../data/tones.ts";
import { span } from "../data/words.ts";
import { ActButton, PauseButtons } from "../parts/frame.tsx";
import { Badge, Icon, ToneBar } from "../parts/state.tsx";
import { Prose, Revision, useNow, When } from "../parts/text.tsx";

const STATES: Record<StageView["state"], { tone: Tone; name: string }> = {
  Passed: { tone: "ready", name: "Passed" },
  Rolling: { tone: "progressing", name: "Rolling out" },
  Soaking: { tone: "progressing", name: "Soaking" },
  AwaitingApproval: { tone: "held", name: "Needs approval" },
  Held: { tone: "held", name: "Held" },
  Halted: { tone: "failed", name: "Halted" },
  Failing: { tone: "failed", name: "Failing" },
  Queued: { tone: "queued", name: "Queued" },
};

/** A larger wave shows each spoke as its icon alone. */
const MAX_NAMED_SPOKES = 6;

function Soak({ since, until }: { since: string; until: string }): JSX.Element {
  const [startMs, endMs, nowMs] = [Date.parse(since), Date.parse(until), useNow()];
  return (
    <label class="soak">
      <progress max={endMs - startMs} value={nowMs - startMs} />
      {span(endMs - nowMs)} left
    </label>
  );
}

function Stage(props: { bundle: FleetBundle; stage: StageView; isAlone: boolean; isAwaited: boolean }): JSX.Element {
  const { bundle, stage, isAlone, isAwaited } = props;
  const { name, incoming, revisions, counts, spokes, fallback, promotable } = stage;
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const names = new Set(stage.members);
  const members = useShared().fleet.spokes.filter((spoke) => names.has(spoke.name));
  const paused = members.filter(({ pause }) => pause);
  const [commonest] = revisions;
  const [newest] = promotable;
  const gates = [stage.approval && "approval", stage.soak && `soak ${stage.soak}`].filter(Boolean);
  return (
    <li class={`stage panel ${STATES[stage.state].tone}`} aria-label={`Wave ${name}`}>
      <header>
        <h3>{name === "(rest)" ? (isAlone ? "All spokes" : "The rest") : name}</h3>
        <Badge {...STATES[stage.state]} />
      </header>
      <dl>
        <dt>Current</dt>
        <dd>
          {!commonest && <Revision />}
          {revisions.map(({ revision, spokes: count }) => (
            <div key={revision}>
              <Revision bundle={bundle} number={revision} /> {count < total && <span class="quiet">on {count}</span>}
            </div>
          ))}
        </dd>
        {incoming !== undefined && commonest?.revision !== incoming && (
          <>
            <dt>Next</dt>
            <dd>
              <Revision bundle={bundle} number={incoming} />{" "}
              {commonest && <a href={ADDRESS.diff(bundle.name, commonest.revision, incoming)}>diff</a>}
            </dd>
          </>
        )}
        {gates.length > 0 && (
          <>
            <dt>Gates</dt>
            <dd>{gates.join(", ")}</dd>
          </>
        )}
        {paused[0] && (
          <>
            <dt>Paused</dt>
            <dd>
              {paused.length} of {members.length}: {paused[0].pause?.replace("the Spoke was paused ", "")}
              {paused.some(({ pause }) => pause !== paused[0]?.pause) && ", and otherwise"}
            </dd>
          </>
        )}
        {stage.heldUntil && (
          <>
            <dt>Opens</dt>
            <dd>
              <When at={stage.heldUntil} />
            </dd>
          </>
        )}
      </dl>
      <ToneBar counts={counts} />
      <p class="quiet">
        {TONES.flatMap((tone) => (counts[tone] ? `${counts[tone]} ${TONE_NAMES[tone].toLowerCase()}` : [])).join(
          ", ",
        ) || "No spokes"}
      </p>
      <div class="members">
        {spokes.map((spoke) => {
          const label = `${spoke.name}: ${cellName(spoke)}, has ${versionOf(bundle, spoke.revision, 60)}`;
          return (
            <a
              key={spoke.name}
              class={spoke.tone}
              href={ADDRESS.delivery(bundle.name, spoke.name)}
              title={label}
              aria-label={label}
            >
              <Icon tone={spoke.tone} />
              {total <= MAX_NAMED_SPOKES && spoke.name}
            </a>
          );
        })}
        {total > spokes.length && <span class="quiet">and {(total - spokes.length).toLocaleString("en")} more</span>}
      </div>
      {stage.soaking && <Soak {...stage.soaking} />}
      {stage.message && (
        <p class="message">
          <Prose text={stage.message} />
        </p>
      )}
      <footer>
        {isAwaited && (
          <ActButton act={{ action: "approve", bundle: bundle.name }} isPrimary>
            Review and approve
          </ActButton>
        )}
        {newest !== undefined && !(isAwaited && newest === incoming) && (
          <ActButton act={{ action: "promote", bundle: bundle.name, revision: newest, wave: name }}>
            Promote rev {newest}
          </ActButton>
        )}
        {fallback !== undefined && (
          <ActButton act={{ action: "rollback", bundle: bundle.name, wave: name }}>
            Roll back to rev {fallback}
          </ActButton>
        )}
        <PauseButtons spokes={members} what="its spokes" />
      </footer>
    </li>
  );
}

export function Pipeline({ bundle, page }: { bundle: FleetBundle; page: BundlePage }): JSX.Element {
  const { stages, approval } = page;
  return (
    <ol class="pipeline">
      {stages.map((stage) => (
        <Stage
          key={stage.name}
          bundle={bundle}
          stage={stage}
          isAlone={stages.length === 1}
          isAwaited={approval?.wave === stage.name}
        />
      ))}
    </ol>
  );
}
