/** A message never includes a controller's free text, which may quote a secret. It uses only counts and reasons. */
export interface HealthVerdict {
  state: "Healthy" | "Progressing" | "Failed";
  message: string;
  /** It is Healthy only because nothing says otherwise. */
  isGuess?: boolean;
}

export const HEALTHY: HealthVerdict = { state: "Healthy", message: "" };
export const progressing = (message: string): HealthVerdict => ({ state: "Progressing", message });
export const failed = (message: string): HealthVerdict => ({ state: "Failed", message });

export const UNSEEN = progressing("has not been seen by its controller");
export const OUTDATED = progressing("has a change that its controller has not seen");
export const PAUSED: HealthVerdict = { state: "Healthy", message: "is paused on purpose" };

/** The first that has failed, or else the first that is progressing. */
export function worstOf<T extends HealthVerdict>(verdicts: (T | undefined)[]): T | undefined {
  const first = (state: HealthVerdict["state"]): T | undefined => verdicts.find((verdict) => verdict?.state === state);
  return first("Failed") ?? first("Progressing");
}
