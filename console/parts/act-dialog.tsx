import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Act, ActOf } from "../../cli/console/act.ts";
import type { Outcome, Plan } from "../../cli/console/protocol.ts";
import { errorMessage } from "../../shared/api/error-message.ts";
import { planDifference } from "../data/plan-difference.ts";
import { post, Refused } from "../data/server.ts";
import { exactUntil } from "../data/until.ts";
import { sentence } from "../data/words.ts";
import { Loading } from "./frame.tsx";
import { PlanBody } from "./plan.tsx";
import { Prose } from "./text.tsx";

const TYPING_REST_MS = 250;

function Fields({ act, onChange }: { act: ActOf<"pause" | "rollback">; onChange(act: Act): void }): JSX.Element {
  const field = (name: "reason" | "until", value: string | undefined, hint: string, maxLength: number) => (
    <label>
      {sentence(name)}
      <input
        placeholder={hint}
        maxLength={maxLength}
        value={value ?? ""}
        onInput={({ currentTarget }) => onChange({ ...act, [name]: currentTarget.value })}
      />
    </label>
  );
  return (
    <div class="fields">
      {field("reason", act.reason, "optional", 200)}
      {act.action === "pause" && field("until", act.until, "optional: 36h, tomorrow or 2027-01-04", 40)}
    </div>
  );
}

const asSent = (act: Act): Act =>
  act.action === "pause" && act.until ? { ...act, until: exactUntil(act.until) } : act;

/** Says what is known of an act that did not end well. Only a refusal proves that nothing was done. */
async function explainFailure(error: unknown, act: Act, shown: Plan): Promise<string> {
  const message = errorMessage(error);
  if (!(error instanceof Refused))
    return `It is not known whether this was done: look at the record before you try again. ${message}`;
  const now = await post("plan", { act }).catch(() => shown);
  return now.seal === shown.seal ? message : `${message} ${planDifference(shown, now)}`;
}

/** Shows what an act would do. Only the plan that is on the screen can be confirmed. */
export function ActDialog(props: { act: Act; onClose(): void; onOutcome(outcome: Outcome): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [act, setAct] = useState(props.act);
  const [shown, setShown] = useState<{ act: Act; plan: Plan }>();
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);
  const [entered, setEntered] = useState<Act>();
  const close = (): void => dialog.current?.close();
  useEffect(() => {
    dialog.current?.showModal();
    addEventListener("popstate", close);
    return () => removeEventListener("popstate", close);
  }, []);
  useEffect(() => {
    let isCurrent = true;
    const refuse = (error: unknown): void => {
      setShown(undefined);
      setProblem(errorMessage(error));
    };
    const plan = (): Promise<unknown> =>
      post("plan", { act: asSent(act) }).then(
        (plan) => isCurrent && setShown({ act, plan }),
        (error: unknown) => isCurrent && refuse(error),
      );
    const timer = setTimeout(plan, act === props.act ? 0 : TYPING_REST_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [act]);

  function review(changed: Act): void {
    setProblem(undefined);
    setAct(changed);
  }

  // The dialog may have been closed meanwhile, and the outcome is shown all the same.
  async function confirm(plan: Plan): Promise<void> {
    setSending(true);
    try {
      props.onOutcome(await post("act", { act: asSent(act), seal: plan.seal }));
      close();
    } catch (error) {
      const message = await explainFailure(error, asSent(act), plan);
      if (dialog.current?.open) setProblem(message);
      else props.onOutcome({ message, hasFailed: true });
      setSending(false);
    }
  }

  const current = shown?.act === act && !problem && !isSending ? shown.plan : undefined;
  // Enter may come before the plan for what was just typed. A pause does no harm, so it is confirmed once that is there.
  useEffect(() => {
    if (entered !== act || !current) return;
    setEntered(undefined);
    void confirm(current);
  }, [entered, current]);

  function submit(event: Event): void {
    event.preventDefault();
    if (current || (act.action === "pause" && !isSending)) setEntered(act);
  }

  return (
    <dialog ref={dialog} aria-labelledby="act-title" onClose={props.onClose}>
      <form onSubmit={submit}>
        <h2 id="act-title" tabIndex={-1} autofocus={act.action !== "pause"}>
          {shown?.plan.title ?? (act.action === "approveSet" ? "Approve" : sentence(act.action))}
        </h2>
        <div class="body">
          {(act.action === "pause" || act.action === "rollback") && <Fields act={act} onChange={review} />}
          {shown ? <PlanBody {...shown} /> : !problem && <Loading what="what this would change" />}
        </div>
        {problem && (
          <p class="problem" role="alert">
            <Prose text={sentence(problem)} />
          </p>
        )}
        <footer>
          <button type="button" onClick={close}>
            {isSending ? "Close" : "Cancel"}
          </button>
          {problem ? (
            <button type="button" onClick={() => review({ ...act })}>
              Review again
            </button>
          ) : (
            <button type="submit" class="primary" aria-disabled={!current}>
              {isSending ? "Sending…" : (shown?.plan.confirm ?? "Confirm")}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}
