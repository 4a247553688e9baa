import type { Act } from "../../cli/console/act.ts";
import type { FleetBundle, FleetData, Tone } from "../../cli/console/protocol.ts";
import { ADDRESS } from "./address.ts";
import { TONES } from "./tones.ts";
import { counted } from "./words.ts";

/** Something that needs a person. */
export interface Concern {
  tone: Tone;
  kind: string;
  subject: string;
  message: string;
  address: string;
  approval?: Act;
}

function ofBundle({ name, state, reason, message, spokes, failures }: FleetBundle): Concern[] {
  const about = { subject: name, address: ADDRESS.bundle(name) };
  const concerns: Concern[] = [];
  if (state === "Stalled") concerns.push({ ...about, tone: "failed", kind: "Stalled", message });
  if (reason === "AwaitingApproval") {
    const approval = { action: "approve", bundle: name } as const;
    concerns.push({ ...about, tone: "held", kind: "Needs approval", message, approval });
  }
  for (const [tone, kind] of [["degraded", "Degraded"] as const, ["drifted", "Drifted"] as const]) {
    const count = spokes?.[tone];
    if (!count) continue;
    const first = failures?.find((failure) => failure.reason === kind);
    const detail = first ? `. ${first.spoke}: ${first.message}` : "";
    concerns.push({ ...about, tone, kind, message: `On ${counted(count, "spoke")}${detail}` });
  }
  return concerns;
}

function ofSpokes({ spokes }: FleetData): Concern[] {
  const silent = spokes.filter(({ state }) => state === "unreachable");
  const [first] = silent;
  if (!first) return [];
  const about =
    silent.length === 1
      ? { subject: first.name, message: first.message ?? "", address: ADDRESS.spoke(first.name) }
      : {
          subject: counted(silent.length, "spoke"),
          message: `${first.name}: ${first.message}`,
          address: ADDRESS.fleet({ state: "unreachable" }),
        };
  return [{ ...about, tone: "unreachable", kind: "Unreachable" }];
}

/** Halts and approvals block releases, so they come before audit findings. */
export function concernsOf(fleet: FleetData): Concern[] {
  const rank = ({ tone }: Concern): number => (tone === "held" ? 0.5 : TONES.indexOf(tone));
  return [...fleet.bundles.flatMap(ofBundle), ...ofSpokes(fleet)].sort((a, b) => rank(a) - rank(b));
}
