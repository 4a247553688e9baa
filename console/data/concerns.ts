import type { Act } from "../../cli/console/act.ts";
import type { FleetBundle, FleetData, Tone } from "../../cli/console/protocol.ts";
import type { SetReport } from "../../shared/report/sets.ts";
import { ADDRESS } from "./address.ts";
import { setState, TONES } from "./tones.ts";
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
  else if (spokes?.failed) {
    const first = failures?.[0] && `. ${failures[0].spoke}: ${failures[0].message}`;
    concerns.push({
      ...about,
      tone: "failed",
      kind: "Failing",
      message: `On ${counted(spokes.failed, "spoke")}${first ?? ""}`,
    });
  }
  if (reason === "NoSpokes") concerns.push({ ...about, tone: "held", kind: "No spokes", message });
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

/** A set whose Bundle is not ready has no trouble of its own. */
function ofSet(set: SetReport): Concern[] {
  const { kind, name, state, reason, message, awaitingDeletion } = set;
  if (reason === "BundleNotReady" || (state !== "Stalled" && state !== "Held")) return [];
  const approval = awaitingDeletion.length > 0 ? ({ action: "approveSet", kind, name } as const) : undefined;
  const { tone, name: label } = setState(set);
  return [{ tone, kind: label, subject: `${kind.toLowerCase()}/${name}`, message, address: ADDRESS.sets(), approval }];
}

/** Halts and approvals block releases, so they come before audit findings. */
export function concernsOf(fleet: FleetData): Concern[] {
  const rank = ({ tone }: Concern): number => (tone === "held" ? 0.5 : TONES.indexOf(tone));
  return [...fleet.sets.flatMap(ofSet), ...fleet.bundles.flatMap(ofBundle), ...ofSpokes(fleet)].sort(
    (a, b) => rank(a) - rank(b),
  );
}
