import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Preview } from "../../cli/preview/fleet.ts";
import { counted, someOf } from "../data/words.ts";
import { Prose } from "./text.tsx";

type Group = Preview["groups"][number];

const MAX_GROUPS = 20;
/** A longer diff, or one of many, is drawn only when it is opened. */
const OPEN_LINES = 80;
const OPEN_OBJECTS = 12;

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const VERBS = { gained: " gained", lost: " lost", changed: "", failing: " would fail" };

function ObjectChange(props: { change: Group["objects"][number]; isEarly: boolean }): JSX.Element {
  const { id, action, diff } = props.change;
  const [isOpen, setOpen] = useState(props.isEarly && diff.length > 0 && diff.length <= OPEN_LINES);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class={`action ${action}`}>{action}</span> <code>{id}</code>
      </summary>
      {isOpen && diff.length > 0 && (
        <pre class="diff">
          {diff.map((line, index) => (
            <span key={index} class={LINE_CLASSES[line.charAt(0)]}>
              {line}
            </span>
          ))}
        </pre>
      )}
    </details>
  );
}

export function Changes({ preview }: { preview: Preview }): JSX.Element {
  const { groups, warnings, unchangedSpokes } = preview;
  return (
    <div class="changes">
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          <Prose text={warning} />
        </p>
      ))}
      {groups.slice(0, MAX_GROUPS).map(({ kind, spokes, waves, note, objects }) => (
        <div key={spokes[0]} class="panel">
          <h3>
            {counted(spokes.length, "spoke") + VERBS[kind]}{" "}
            <span class="quiet">
              {waves?.map((wave) => `${wave.name}: ${someOf(wave.spokes, 2)}`).join(" · ") ?? someOf(spokes)}
            </span>
          </h3>
          {note && (
            <p class="warning">
              <Prose text={note} />
            </p>
          )}
          {objects.map((change, index) => (
            <ObjectChange key={change.id} change={change} isEarly={index < OPEN_OBJECTS} />
          ))}
        </div>
      ))}
      {groups.length > MAX_GROUPS && (
        <p class="quiet">
          <Prose text={`${groups.length - MAX_GROUPS} more groups of spokes are in \`hashgate diff -o json\`.`} />
        </p>
      )}
      {unchangedSpokes > 0 && <p class="quiet">Nothing changes on {counted(unchangedSpokes, "spoke")}.</p>}
    </div>
  );
}
