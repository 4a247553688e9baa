import type { JSX } from "preact";
import type { Act } from "../../cli/console/act.ts";
import type { Plan } from "../../cli/console/protocol.ts";
import { useShared } from "../data/context.ts";
import { post } from "../data/server.ts";
import { useAsked } from "../data/use-asked.ts";
import { counted, someOf } from "../data/words.ts";
import { Changes } from "./changes.tsx";
import { Badge } from "./state.tsx";
import { Prose, Revision } from "./text.tsx";

const MAX_MOVES = 60;

function Moves({ moves, act }: { moves: Plan["moves"]; act: Act }): JSX.Element {
  const { bundles } = useShared().fleet;
  const shown = moves.toSorted((a, b) => Number(!!a.waitsFor) - Number(!!b.waitsFor)).slice(0, MAX_MOVES);
  return (
    <ul class="moves panel" aria-label="What follows">
      {shown.map(({ bundle: name, wave, spokes, from, to, waitsFor, isAfterSoak }, index) => {
        const bundle = bundles.find((each) => each.name === name);
        const where = ["bundle" in act ? "" : name, wave === "(rest)" ? "" : wave].filter(Boolean).join(", ");
        return (
          <li key={index}>
            <Badge
              tone={waitsFor ? "held" : "progressing"}
              name={waitsFor ? "Waits" : isAfterSoak ? "After a soak" : "Goes"}
            />
            {where && <strong>{where}</strong>}
            <span>
              <Revision bundle={bundle} number={from} /> → <Revision bundle={bundle} number={to} />
            </span>
            <span class="quiet">
              {spokes.length > 2 ? `${counted(spokes.length, "spoke")}: ` : ""}
              {someOf(spokes, 2)}
            </span>
            {waitsFor && (
              <p class="quiet">
                <Prose text={waitsFor} />
              </p>
            )}
          </li>
        );
      })}
      {moves.length > MAX_MOVES && (
        <li class="quiet">{moves.length - MAX_MOVES} more are in the command's --dry-run.</li>
      )}
    </ul>
  );
}

function ServerAnswer({ act }: { act: Act }): JSX.Element {
  const { value, problem } = useAsked(() => post("dryRun", { act }), true);
  if (!value)
    return (
      <p class="quiet dry-run">
        {problem ? <Prose text={`No dry run was made. ${problem}`} /> : "Asking the spokes' API servers…"}
      </p>
    );
  return (
    <div class="dry-run">
      <p>In a dry run, {counted(value.acceptedSpokes, "spoke")} accepted every changed object.</p>
      {value.findings.map(({ outcome, message, spokes }) => (
        <p key={`${outcome} ${message}`} class={outcome === "Refused" ? "refusal" : "warning"}>
          {outcome === "NotTried" ? "Not tried" : outcome} on {someOf(spokes)}: <Prose text={message} />
        </p>
      ))}
    </div>
  );
}

/** What an act would do. */
export function PlanBody({ plan, act }: { plan: Plan; act: Act }): JSX.Element {
  const isApproval = act.action === "approve" || act.action === "promote";
  return (
    <>
      <p>
        <Prose text={plan.sentences.join(" ")} />
      </p>
      {plan.warnings.map((warning) => (
        <p key={warning} class="warning">
          <Prose text={warning} />
        </p>
      ))}
      {plan.moves.length > 0 && <Moves moves={plan.moves} act={act} />}
      {plan.deletions.map(({ ids, spokes }) => (
        <div key={spokes[0] ?? ""} class="deletions">
          <h3>
            {spokes.length > 0
              ? `${counted(ids.length, "object")} to delete on ${someOf(spokes)}`
              : "To delete from the hub"}
          </h3>
          <ul class="panel">
            {ids.map((id) => (
              <li key={id}>
                <code>{id}</code>
              </li>
            ))}
          </ul>
        </div>
      ))}
      {isApproval && plan.changes.length > 0 && <ServerAnswer key={plan.seal} act={act} />}
      {plan.changes.map(({ from, to, preview }) => (
        <div key={`${from} ${to}`}>
          <h3>{from ? `From revision ${from} to ${to}` : `Revision ${to}, where there is nothing yet`}</h3>
          <Changes preview={preview} />
        </div>
      ))}
      <p class="command">
        <span class="quiet">The same as</span> <code>{plan.command}</code>
      </p>
    </>
  );
}
