import type { Board } from "../../shared/report/board.ts";
import type { SpokeReport } from "../../shared/report/bundle-report.ts";
import type { HeldObject } from "../../shared/report/holding.ts";
import type { Images } from "../../shared/report/images.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import type { Move } from "../../shared/report/moves.ts";
import type { BundlePulse } from "../../shared/report/pulse.ts";
import type { SetReport } from "../../shared/report/sets.ts";
import type { Stage } from "../../shared/report/stages.ts";
import type { PendingApproval } from "../../shared/rollout/pending-approval.ts";
import type { Preview } from "../preview/fleet.ts";
import type { Act } from "./act.ts";

// What the console's server sends to the browser, which imports only these types.

/** A delivery's state, with what an audit found and the kind of wait told apart. */
export type Tone = "failed" | "unreachable" | "degraded" | "drifted" | "held" | "progressing" | "queued" | "ready";

export interface Cell {
  tone: Tone;
  reason: string;
  /** The revision that the spoke has. */
  revision?: number;
  /** What an audit has found, if `tone` has something else to say. */
  finding?: "degraded" | "drifted";
}

/** One Bundle on every spoke. Few cells differ, so each is listed once. */
export interface Column {
  cells: Cell[];
  /** For each of the fleet's spokes an index into `cells`, or -1 where the Bundle does not go. */
  bySpoke: number[];
}

export interface FleetBundle extends BundlePulse {
  /** Absent until its deliveries have been read. */
  column?: Column;
}

export interface FleetData {
  namespace: string;
  deployment: string;
  /** Absent if the user may act. */
  whyReadOnly?: string;
  /** Secret values are not compared for this user. */
  isViewer: boolean;
  /** For a team: the namespaces that can grant it Spokes. */
  owners: string[];
  /** What `pause --all` says. */
  pause?: string;
  sets: SetReport[];
  bundles: FleetBundle[];
  spokes: ListedSpoke[];
}

export interface FleetUpdate {
  /** Sent back as `known`, so that a fleet that has not changed is not sent again. */
  version: string;
  fleet?: FleetData;
  /** How long ago the last successful read began. */
  ageMs?: number;
  /** Why the last read failed. */
  problem?: string;
  /** More is being read, so it is worth asking again soon. */
  isReading: boolean;
}

export interface StageView extends Stage {
  counts: Partial<Record<Tone, number>>;
  /** How many of its spokes have each revision, most common first. */
  revisions: { revision: number; spokes: number }[];
  /** The first few, worst first. */
  spokes: (Cell & { name: string })[];
  members: string[];
}

export interface BundlePage extends Pick<Board, "history" | "operations" | "warnings" | "orphaned"> {
  approval?: Omit<PendingApproval, "spokes">;
  stages: StageView[];
  /** The spokes that are neither ready nor queued, grouped by their message. */
  problems: { tone: Tone; message: string; count: number; spokes: string[] }[];
}

export interface DeliveryPage {
  /** `pendingImages` is present for an object that has a change which has not been written. */
  objects: (Omit<HeldObject, "manifest" | "pending"> & { pendingImages?: string[] })[];
  /** Absent if the Bundle does not select the spoke. */
  delivery?: SpokeReport & { tone: Tone };
  /** Each object's manifest as YAML, by id. */
  yaml: Record<string, string>;
}

export interface SpokePage {
  images: Images;
  /** By Bundle name, why it is not ready on this spoke. */
  messages: Record<string, string>;
}

/** What an act would do, for the person who is to confirm it. */
export interface Plan {
  title: string;
  sentences: string[];
  moves: Move[];
  /** Objects on some spokes, or without `spokes` on the hub, that the act lets be deleted. */
  deletions: { ids: string[]; spokes: string[] }[];
  warnings: string[];
  changes: { from?: number; to: number; preview: Preview }[];
  /** The command that does the same. */
  command: string;
  confirm: string;
  /** Sent back with the confirmation. The act is refused if its plan is no longer this one. */
  seal: string;
}

/** How an act has ended. */
export interface Outcome {
  message: string;
  hasFailed?: boolean;
  /** The resume without which it does not reach the spokes. */
  next?: Act;
}
