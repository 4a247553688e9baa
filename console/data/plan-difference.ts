import type { Plan } from "../../cli/console/protocol.ts";
import { someOf } from "./words.ts";

const going = ({ moves }: Plan): Set<string> =>
  new Set(moves.flatMap(({ spokes, waitsFor }) => (waitsFor ? [] : spokes)));
const waiting = ({ moves }: Plan): Set<string> =>
  new Set(moves.flatMap(({ spokes, waitsFor }) => (waitsFor ? spokes : [])));

/** Says how the plan that holds now differs from the one that was shown. */
export function planDifference(shown: Plan, now: Plan): string {
  const some = (names: Set<string>, what: string): string[] =>
    names.size > 0 ? [`${someOf([...names])} ${what}.`] : [];
  const sentences = [
    ...(shown.command === now.command ? [] : [`It would now be \`${now.command}\`.`]),
    ...some(going(now).difference(going(shown)), "would now be changed too"),
    ...some(waiting(now).difference(waiting(shown)), "would now wait"),
    ...some(going(shown).difference(going(now)).difference(waiting(now)), "would no longer be changed"),
  ];
  return sentences.join(" ") || "There has been a new revision, promotion or rollback, or an edit to a Spoke.";
}
