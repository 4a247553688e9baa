import type { JSX } from "preact";
import { useShared } from "../data/context.ts";
import { post } from "../data/server.ts";
import { useAsked } from "../data/use-asked.ts";
import { sentence } from "../data/words.ts";
import { Section, Table } from "./frame.tsx";
import { Badge } from "./state.tsx";
import { Prose } from "./text.tsx";

/** A delivery's pods, which are read from the spoke only on request, or at once if it is failing. */
export function Pods({ bundle, spoke, isFailing }: { bundle: string; spoke: string; isFailing: boolean }): JSX.Element {
  const { whyReadOnly } = useShared().fleet;
  const { value, problem, isAsking, ask } = useAsked(() => post("pods", { bundle, spoke }), isFailing && !whyReadOnly);
  const said = whyReadOnly
    ? "Reading them takes an operator's policy."
    : (problem ?? (value && `${value.message}, at ${new Date(value.atMs).toLocaleTimeString()}.`));
  return (
    <Section title="Pods">
      <p class="row">
        <button
          type="button"
          aria-disabled={isAsking || !!whyReadOnly}
          onClick={() => isAsking || whyReadOnly || ask()}
        >
          {isAsking ? "Reading…" : value ? "Read again" : "Read the pods"}
        </button>
        <span class="quiet">{said && <Prose text={sentence(said)} />}</span>
      </p>
      {value && value.pods.length > 0 && (
        <Table columns={["Pod", "State", "Restarts", "Last exit", "Warning events"]}>
          {value.pods.map(({ name, workload, state, isFine, restarts, exits, warnings }) => (
            <tr key={`${workload} ${name}`}>
              <th scope="row" title={workload}>
                <code>{name}</code>
              </th>
              <td>
                <Badge tone={isFine ? "ready" : state === "Pending" ? "progressing" : "failed"} name={state} />
              </td>
              <td>{restarts}</td>
              <td>
                {exits
                  .map(({ container, exitCode, reason }) => `${container}: ${exitCode}${reason ? ` (${reason})` : ""}`)
                  .join(", ")}
              </td>
              <td class="wide">{warnings.join(", ")}</td>
            </tr>
          ))}
        </Table>
      )}
    </Section>
  );
}
