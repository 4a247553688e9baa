// Words that controllers commonly use in their status. None is specific to one project.

/** `good` is healthy, `busy` is in progress, `bad` is an error that may clear, and `fatal` is one that will not. */
export type Tone = "good" | "busy" | "bad" | "fatal" | "paused";

const WORDS: Record<Tone, string> = {
  fatal: "failed invalid rejected rejection denied aborted stalled fatal",
  bad: `fail failing failure failures error errors errored err degraded broken down lost missing offline red
    conflict conflicted crash crashed expired exceeded timeout blocked stuck warn warning yellow unknown insufficient`,
  paused: "paused suspended hibernated hibernating approval",
  busy: `pending waiting progress progressing processing reconciling creating provisioning initializing starting
    installing deploying configuring updating upgrading applying syncing scaling resizing migrating restarting
    restoring recovering rolling preparing building bootstrapping issuing promoting finalizing finalising initialising stopping deleting
    terminating queued`,
  good: `ready available healthy synced synchronized sync reconciled accepted admitted programmed established
    succeeded successful success complete completed deployed installed configured provisioned initialized created
    applied bound valid validated resolved registered connected reachable compliant pass passed green ok`,
};

const TONES = new Map(
  Object.entries(WORDS).flatMap(([tone, words]) => words.split(/\s+/).map((word) => [word, tone as Tone] as const)),
);
const WORST_FIRST: Tone[] = ["fatal", "bad", "paused", "busy", "good"];
const NEGATION = /^(no|not|non|out)$/;
/** Anything longer is a message, and not a state. */
const MAX_LENGTH = 80;

/** `NotReady`, `not_ready` and `NOT READY` all give not, ready. */
export function wordsOf(text: string): string[] {
  return text.length > MAX_LENGTH
    ? []
    : (text.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).map((w) => w.toLowerCase());
}

function wordTone(word: string, isNegated: boolean): Tone | undefined {
  const tone = TONES.get(word);
  if (!tone) return TONES.get(word.replace(/^(un|in|dis)/, "")) === "good" ? "bad" : undefined;
  if (!isNegated) return tone;
  return tone === "good" ? "bad" : "good";
}

/** What a condition's type, a reason or a phase says. Undefined if none of its words is known. */
export function toneOf(text: string): Tone | undefined {
  const words = wordsOf(text);
  const negation = words.findIndex((word) => NEGATION.test(word));
  const tones = words.map((word, index) => wordTone(word, negation >= 0 && index > negation));
  // A final good word means that the work is done, as in `ScalingCompleted`, except in `WaitingForReady`.
  const isDone = tones.at(-1) === "good" && !words.includes("waiting");
  if (isDone && !tones.includes("fatal") && !tones.includes("bad")) return "good";
  return WORST_FIRST.find((tone) => tones.includes(tone));
}
