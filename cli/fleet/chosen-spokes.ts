import { selects } from "../../shared/api/selector.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import { parseSelector } from "../input/selector.ts";
import type { Fleet } from "./deployment.ts";
import { inquire } from "./inquire.ts";

/** The flags `-l` and `--spoke`. Given both, a spoke must match both. */
export interface SpokeChoice {
  selector?: string;
  spoke?: string;
}

export async function chosenSpokes(fleet: Fleet, { selector, spoke }: SpokeChoice): Promise<ListedSpoke[]> {
  const wanted = selector === undefined ? {} : parseSelector(selector);
  return (await inquire(fleet, "spokes", { name: "", spoke })).filter(({ labels }) => selects(wanted, labels));
}

/** Undefined without either flag. No match is an error, or a mistyped label would look like a healthy fleet. */
export async function chosenNames(fleet: Fleet, choice: SpokeChoice): Promise<Set<string> | undefined> {
  if (choice.selector === undefined && choice.spoke === undefined) return undefined;
  const spokes = await chosenSpokes(fleet, choice);
  if (spokes.length > 0) return new Set(spokes.map(({ name }) => name));
  const subject = choice.spoke ? `${choice.spoke} does not match` : `No Spoke in ${fleet.namespace} matches`;
  throw new Error(`${subject} ${choice.selector}. \`hashgate spoke list\` shows the labels.`);
}
