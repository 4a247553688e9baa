import type { Backend } from "../content/backend.ts";
import { readingOnly } from "../content/spoke-hashes.ts";
import { automaticRollback } from "../rollout/automatic-rollback.ts";
import { type Forecast, forecast } from "../rollout/forecast.ts";
import type { PauseInForce } from "../rollout/holds/pauses.ts";
import { wavesOf } from "../rollout/releases/waves.ts";
import type { Rows, Snapshot } from "../rollout/snapshot.ts";
import { holdOn } from "../rollout/spokes/assess.ts";
import { renderHashes } from "../snapshot/render-hashes.ts";
import { describeHold } from "./holds.ts";
import type { ShownSpoke } from "./spoke-summary.ts";
import { type BundleView, describeDecision } from "./view.ts";
import { describeStop } from "./wave-summary.ts";
import { writtenRevision } from "./written-revision.ts";

/** What becomes of some spokes of one wave. Without `waitsFor` they go from one revision to another. */
export interface Move {
  bundle: string;
  wave: string;
  spokes: string[];
  /** Absent if they have nothing yet. */
  from?: number;
  /** Absent if the Bundle's objects are deleted from them. */
  to?: number;
  isAfterSoak?: boolean;
  /** Why they do not go. */
  waitsFor?: string;
  /** The pause that holds them, if `resume` can lift it. */
  pausedAt?: "Spoke" | "Namespace" | "Bundle";
}

export interface Outlook {
  moves: Move[];
  /** Where each spoke comes to rest. It stays the same while a rollout merely goes on. */
  ends: string[];
  /** Why it cannot be told what follows, if it cannot. */
  unknown?: string;
}

type SpokeMove = Omit<Move, "bundle" | "spokes"> & { spoke: string };

function liftable(pause: PauseInForce | undefined): Move["pausedAt"] {
  return pause?.of === "Spoke" || pause?.of === "Namespace" || pause?.of === "Bundle" ? pause.of : undefined;
}

function whyWaiting({ decision: { bundle, rollout, promotions } }: BundleView, spoke: ShownSpoke): string {
  const stop = promotions.find(({ wave }) => wave === spoke.wave) ?? rollout;
  if (spoke.reason !== "WaveNotOpen" || !stop) return spoke.message;
  if (stop.state === "AwaitingApproval") return `wave ${stop.wave.name} waits for approval`;
  if (stop.state === "Rolling" || stop.state === "Soaking") return `wave ${stop.wave.name} has not finished`;
  return `in wave ${stop.wave.name}, ${describeStop(bundle.name, stop)}`;
}

function leavingMoves({ decision }: BundleView): SpokeMove[] {
  return decision.leaving.map(({ spoke, delivery, hold }) => {
    const approval = decision.needsLeavingApproval ? "deleting from them waits for approval" : undefined;
    return {
      ...{ spoke: spoke.name, wave: "", from: writtenRevision({ spoke, delivery }) },
      waitsFor: hold ? describeHold(hold) : (approval ?? spoke.contact?.error?.message),
      pausedAt: liftable(hold?.reason === "Paused" ? hold.pause : undefined),
    };
  });
}

/** A failure that is there already may make the Bundle roll itself back, to a revision whose hashes have yet to be read. */
async function forecastWithRollback(backend: Backend, start: Snapshot): Promise<Forecast> {
  const first = forecast(start);
  const rolledBack = automaticRollback(first.snapshot, first.decision);
  if (!rolledBack) return first;
  const rows = { ...first.snapshot, bundle: { ...rolledBack, policy: start.bundle.policy } };
  const second = forecast(await renderHashes(backend, rows, rows.nowMs, readingOnly(Date.now)));
  return { ...second, written: new Map([...second.written, ...first.written]) };
}

/** What happens on the spokes once an act has changed the rows to `after`. */
export async function outlookOf(backend: Backend, before: BundleView, after: Rows): Promise<Outlook> {
  const start = await renderHashes(backend, after, before.snapshot.nowMs, readingOnly(Date.now));
  const { snapshot, decision, written } = await forecastWithRollback(backend, start);
  const end = describeDecision(snapshot, decision);
  const had = new Map(before.selected.map((spoke) => [spoke.spoke.name, writtenRevision(spoke)]));

  const ofSelected = end.selected.flatMap((each): SpokeMove[] => {
    const { spoke, wave, target, next, admission, delivery } = each;
    const [about, moved] = [{ spoke: spoke.name, wave: wave.name }, written.get(spoke.name)];
    const from = had.get(spoke.name);
    const moves: SpokeMove[] = moved ? [{ ...about, from, to: target?.revision.number, ...moved }] : [];
    const lacksTarget = target && (delivery?.contents.state !== "Applied" || delivery.contents.hash !== target.hash);
    const wanted = lacksTarget ? target : admission.state === "Awaited" ? next : undefined;
    if (!wanted) return moves;
    const hold = holdOn(each);
    const waitsFor =
      start.hashes.unrendered > 0
        ? "its manifests have to be rendered before anything can be said"
        : whyWaiting(end, each);
    const pausedAt = liftable(hold?.reason === "Paused" ? hold.pause : undefined);
    return [...moves, { ...about, from: moves[0]?.to ?? from, to: wanted.revision.number, waitsFor, pausedAt }];
  });

  const order = wavesOf(decision.bundle).map(({ name }) => name);
  const all = [...ofSelected.sort((a, b) => order.indexOf(a.wave) - order.indexOf(b.wave)), ...leavingMoves(end)];
  const groups = Map.groupBy(all, ({ spoke: _spoke, ...move }) => JSON.stringify(move));
  const waiting = new Set(all.flatMap(({ spoke, waitsFor }) => (waitsFor ? spoke : [])));
  return {
    moves: [...groups.values()].map((same) => {
      const { spoke: _spoke, ...move } = same[0] as SpokeMove;
      return { bundle: decision.bundle.name, ...move, spokes: same.map(({ spoke }) => spoke) };
    }),
    ends: end.everyone.map(({ spoke: { name }, wave, target }) =>
      [decision.bundle.name, name, wave?.name, waiting.has(name) ? "waits" : target?.revision.number].join(" "),
    ),
  };
}
