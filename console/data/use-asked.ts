import { useEffect, useState } from "preact/hooks";
import { errorMessage } from "../../shared/api/error-message.ts";

interface Asked<Value> {
  value?: Value;
  problem?: string;
  isAsking: boolean;
}

/** For an answer that takes a call to the spokes, and so is not kept current. */
export function useAsked<Value>(
  question: () => Promise<Value>,
  isAskedAtOnce: boolean,
): Asked<Value> & { ask(): void } {
  const [state, setState] = useState<Asked<Value>>({ isAsking: isAskedAtOnce });
  function ask(): void {
    setState((before) => ({ value: before.value, isAsking: true }));
    question().then(
      (value) => setState({ value, isAsking: false }),
      (error: unknown) => setState({ problem: errorMessage(error), isAsking: false }),
    );
  }
  useEffect(() => {
    if (isAskedAtOnce) ask();
  }, []);
  return { ...state, ask };
}
