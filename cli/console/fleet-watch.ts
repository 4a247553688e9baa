import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../shared/api/error-message.ts";
import type { Board } from "../../shared/report/board.ts";
import { type Images, joinedImages } from "../../shared/report/images.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import type { BundlePulse, Pulse } from "../../shared/report/pulse.ts";
import type { SetReport } from "../../shared/report/sets.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { cellsOf, columnFromCells, uniformColumn } from "./cells.ts";
import type { Cell, Column, FleetData, FleetUpdate } from "./protocol.ts";
import { Readings } from "./readings.ts";
import { whyReadOnly } from "./rights.ts";

/** Several tabs share one read. */
const PULSE_REST_MS = 700;
/** After this long the browser gets what is known so far, and the read continues. */
const MAX_WAIT_MS = 3000;
/** No Bundle's row changes for a new audit time or an unselected Spoke, so Spokes are also polled at this rate. */
const IDLE_MS_PER_SPOKE = 500;
const MIN_IDLE_MS = 10_000;
/** How often a namespace without sets is checked for its first. */
const FIRST_SET_MS = 60_000;

interface Known {
  pulse: Pulse;
  spokes: ListedSpoke[];
  sets: SetReport[];
  whyReadOnly?: string;
}

/** The console's view of the fleet. It reads on demand: the Bundle rows, and then only what they show has changed. */
export class FleetWatch {
  readonly fleet: Fleet;
  readonly #boards: Readings<{ board: Board; cells: Map<string, Cell> }>;
  readonly #images: Readings<Images>;
  readonly #launch = randomUUID();
  #changes = 0;
  #known: Known | undefined;
  #spokesRead = { cause: "", atMs: 0 };
  #setsReadMs = 0;
  #readMs: number | undefined;
  #triedMs = 0;
  #problem: string | undefined;
  #boardProblem: string | undefined;
  #refreshing: Promise<void> | undefined;
  #isFilling = false;
  /** Kept while a Bundle's deliveries are read again, so that its cells do not blink. */
  readonly #columns = new Map<string, { spokes: ListedSpoke[]; source: unknown; column: Column }>();

  constructor(fleet: Fleet) {
    this.fleet = fleet;
    this.#images = new Readings((name) => inquire(fleet, "images", { name }));
    this.#boards = new Readings(async (name) => {
      const board = await inquire(fleet, "board", { name });
      return { board, cells: cellsOf(board) };
    });
  }

  async update(knownVersion: string | undefined): Promise<FleetUpdate> {
    const isDue = Date.now() - this.#triedMs > PULSE_REST_MS;
    await Promise.race([isDue ? this.refresh() : this.#refreshing, sleep(MAX_WAIT_MS, undefined, { ref: false })]);
    void this.#fillBoards();
    const version = `${this.#launch}-${this.#changes}`;
    return {
      version,
      fleet: version === knownVersion ? undefined : this.#data(),
      ageMs: this.#readMs && Date.now() - this.#readMs,
      problem: this.#problem ?? this.#boardProblem,
      isReading: this.#refreshing !== undefined || this.#isFilling,
    };
  }

  /** Never rejects: a failure is shown beside what was last known. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#read()
      .catch((error: unknown) => {
        this.#problem = errorMessage(error);
      })
      .finally(() => {
        this.#triedMs = Date.now();
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  /** Reads again after an action, whose effect a read that began earlier may have missed. */
  async catchUp(): Promise<void> {
    await this.#refreshing;
    [this.#spokesRead.cause, this.#setsReadMs] = ["", 0];
    await this.refresh();
  }

  async bundles(): Promise<BundlePulse[]> {
    if (!this.#known) await this.refresh();
    if (!this.#known) throw new Error(this.#problem);
    return this.#known.pulse.bundles;
  }

  async board(name: string): Promise<{ board: Board; cells: Map<string, Cell> }> {
    const bundle = (await this.bundles()).find((each) => each.name === name);
    const before = this.#boards.last(name);
    const found = await this.#boards.get(bundle ?? { name, stamp: "", isWorking: true });
    if (found !== before && !bundle?.uniform) this.#changes++;
    return found;
  }

  async images(): Promise<Images> {
    const all: Images[] = [];
    for (const bundle of await this.bundles()) all.push(await this.#images.get(bundle));
    return joinedImages(all);
  }

  async #read(): Promise<void> {
    const before = this.#known;
    const startMs = Date.now();
    const [pulse, rights] = await Promise.all([
      inquire(this.fleet, "pulse", { name: "" }),
      before ? before.whyReadOnly : whyReadOnly(this.fleet),
    ]);
    const [spokes, sets] = await Promise.all([this.#readSpokes(pulse), this.#readSets()]);
    const known = { pulse, whyReadOnly: rights, spokes, sets };
    if (spokes !== before?.spokes || JSON.stringify([pulse, sets]) !== JSON.stringify([before.pulse, before.sets]))
      this.#changes++;
    const names = new Set(pulse.bundles.map(({ name }) => name));
    for (const kept of [this.#boards, this.#images, this.#columns]) {
      for (const name of kept.keys()) if (!names.has(name)) kept.delete(name);
    }
    this.#known = known;
    this.#readMs = startMs;
    this.#problem = undefined;
  }

  async #readSets(): Promise<SetReport[]> {
    const known = this.#known?.sets;
    if (known && Date.now() - this.#setsReadMs < (known.length > 0 ? MIN_IDLE_MS : FIRST_SET_MS)) return known;
    const sets = await inquire(this.fleet, "sets", { name: "" });
    this.#setsReadMs = Date.now();
    return sets;
  }

  /** Returns the same list if nothing in it has changed. */
  async #readSpokes({ bundles }: Pulse): Promise<ListedSpoke[]> {
    const before = this.#known?.spokes;
    // A new Spoke's first contact requeues nothing, but changes the counts.
    const cause = JSON.stringify(bundles.map(({ name, requeues, state }) => [name, requeues, state]));
    const idleMs = Math.max(MIN_IDLE_MS, (before?.length ?? 0) * IDLE_MS_PER_SPOKE);
    if (before && cause === this.#spokesRead.cause && Date.now() - this.#spokesRead.atMs < idleMs) return before;
    const spokes = await inquire(this.fleet, "spokes", { name: "" });
    this.#spokesRead = { cause, atMs: Date.now() };
    return before && JSON.stringify(spokes) === JSON.stringify(before) ? before : spokes;
  }

  /** One Bundle at a time, in the background. */
  async #fillBoards(): Promise<void> {
    const due = this.#known?.pulse.bundles.filter((bundle) => !bundle.uniform && this.#boards.isDue(bundle)) ?? [];
    if (this.#isFilling) return;
    this.#isFilling = due.length > 0;
    let problem: string | undefined;
    for (const { name } of due) {
      await this.board(name).catch((error: unknown) => {
        problem ??= `${name}: ${errorMessage(error)}`;
      });
    }
    this.#boardProblem = problem;
    this.#isFilling = false;
  }

  #column({ name, uniform, stamp }: BundlePulse, spokes: ListedSpoke[]): Column | undefined {
    const kept = this.#columns.get(name);
    const cells = this.#boards.last(name)?.cells;
    const source = uniform ? stamp : cells;
    if (kept?.spokes === spokes && (kept.source === source || !source)) return kept.column;
    const column = uniform ? uniformColumn(spokes, uniform) : cells && columnFromCells(spokes, cells);
    if (column) this.#columns.set(name, { spokes, source, column });
    // Drop outdated cells once the Bundle has settled, so that they do not reappear in its next rollout.
    if (uniform && this.#boards.stampOf(name) !== stamp) this.#boards.delete(name);
    return column;
  }

  #data(): FleetData | undefined {
    if (!this.#known) return undefined;
    const { pulse, spokes, sets, whyReadOnly } = this.#known;
    const { namespace, deployment, owners, isViewer = false } = this.fleet;
    const bundles = pulse.bundles.map((bundle) => ({ ...bundle, column: this.#column(bundle, spokes) }));
    return { namespace, deployment, whyReadOnly, isViewer, owners, pause: pulse.pause, sets, bundles, spokes };
  }
}
