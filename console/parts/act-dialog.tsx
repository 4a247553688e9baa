import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Act, ActOf } from "../../cli/console/act.ts";
import type { Plan } from "../../cli/console/protocol.ts";
import { errorMessage } from "../../shared/api/error-message.ts";
import { useShared } from "../data/context.ts";
import { post } from "../data/server.ts";
import { counted, sentence } from "../data/words.ts";
import { Changes } from "./changes.tsx";
import { Loading } from "./frame.tsx";
import { Prose, Revision } from "./text.tsx";

const TYPING_REST_MS = 250;

function PlanBody({ plan, act }: { plan: Plan; act: Act }): JSX.Element {
  const { bundles } = useShared().fleet;
  const bundleOf = (where: string) => bundles.find(({ name }) => name === ("bundle" in act ? act.bundle : where));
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
      {plan.moves.length > 0 && (
        <ul class="moves panel">
          {plan.moves.map(({ where, from, to, spokes }) => (
            <li key={`${where} ${from}`}>
              <strong>{where}</strong>
              <span>
                <Revision bundle={bundleOf(where)} number={from} /> → <Revision bundle={bundleOf(where)} number={to} />
              </span>
              <span class="quiet">{counted(spokes, "spoke")}</span>
            </li>
          ))}
        </ul>
      )}
      {plan.changes.map(({ from, to, preview }) => (
        <div key={from}>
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

function PauseFields({ act, onChange }: { act: ActOf<"pause">; onChange(act: Act): void }): JSX.Element {
  const field = (name: "reason" | "until", label: string, hint: string, maxLength: number) => (
    <label>
      {label}
      <input
        placeholder={hint}
        maxLength={maxLength}
        value={act[name] ?? ""}
        onInput={({ currentTarget }) => onChange({ ...act, [name]: currentTarget.value })}
      />
    </label>
  );
  return (
    <div class="fields">
      {field("reason", "Reason", "optional", 200)}
      {field("until", "Until", "optional: 36h, 9d or 2027-01-04T08:00Z", 40)}
    </div>
  );
}

/** Shows what an act would do. Only the plan that is on the screen can be confirmed. */
export function ActDialog(props: { act: Act; onClose(message?: string): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [act, setAct] = useState(props.act);
  const [shown, setShown] = useState<{ act: Act; plan: Plan }>();
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);
  const outcome = useRef<string | undefined>(undefined);
  useEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    let isCurrent = true;
    setProblem(undefined);
    const plan = (): Promise<unknown> =>
      post("plan", { act }).then(
        (plan) => isCurrent && setShown({ act, plan }),
        (error: unknown) => isCurrent && setProblem(errorMessage(error)),
      );
    const timer = setTimeout(plan, shown ? TYPING_REST_MS : 0);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [act]);

  async function confirm(): Promise<void> {
    setSending(true);
    try {
      outcome.current = (await post("act", { act, seal: shown?.plan.seal })).message;
      dialog.current?.close();
    } catch (error) {
      setProblem(errorMessage(error));
      setSending(false);
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="act-title" onClose={() => props.onClose(outcome.current)}>
      <h2 id="act-title">{shown?.plan.title ?? sentence(act.action)}</h2>
      <div class="body">
        {act.action === "pause" && <PauseFields act={act} onChange={setAct} />}
        {shown ? <PlanBody {...shown} /> : !problem && <Loading what="what this would change" />}
      </div>
      {problem && (
        <p class="problem" role="alert">
          <Prose text={sentence(problem)} />
        </p>
      )}
      <footer>
        <button type="button" autofocus={act.action !== "pause"} onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        {problem ? (
          <button type="button" onClick={() => setAct({ ...act })}>
            Review again
          </button>
        ) : (
          <button type="button" class="primary" disabled={shown?.act !== act || isSending} onClick={confirm}>
            {isSending ? "Sending…" : (shown?.plan.confirm ?? "Confirm")}
          </button>
        )}
      </footer>
    </dialog>
  );
}
