import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FleetBundle, FleetData } from "../../cli/console/protocol.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { countTones, type Found } from "../data/search.ts";
import { bundleState, cellAt, cellName, TONES, versionOf } from "../data/tones.ts";
import { counted } from "../data/words.ts";
import { Icon, ToneBar } from "../parts/state.tsx";

/** Every row is this high, so that only those in sight need to be drawn. The style sheet has the same number. */
const ROW_PX = 40;
const SPARE_ROWS = 8;
const MAX_COLUMNS = 40;

const STEPS: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

/** A spoke's index in the fleet, or a group's heading. */
type Row = number | { title: string; spokes: number[] };

function rowsOf({ spokes: all }: FleetData, spokes: number[], key: string): Row[] {
  if (!key) return spokes;
  const groups = Map.groupBy(spokes, (index) => {
    const value = all[index]?.labels[key];
    return value === undefined ? `without ${key}` : `${key}=${value}`;
  });
  return [...groups]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .flatMap(([title, members]) => [{ title, spokes: members }, ...members]);
}

/** If not all fit, those in the worst state are kept. */
function columnsOf(bundles: FleetBundle[]): FleetBundle[] {
  if (bundles.length <= MAX_COLUMNS) return bundles;
  const rank = (bundle: FleetBundle): number => TONES.indexOf(bundleState(bundle).tone);
  return bundles.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_COLUMNS);
}

const clamp = (value: number, max: number): number => Math.max(0, Math.min(max, value));

export function Matrix({ found, groupKey }: { found: Found; groupKey: string }): JSX.Element {
  const { fleet } = useShared();
  const rows = useMemo(() => rowsOf(fleet, found.spokes, groupKey), [found, groupKey]);
  const bundles = useMemo(() => columnsOf(found.bundles), [found]);
  const longestName = useMemo(() => fleet.spokes.reduce((most, { name }) => Math.max(most, name.length), 0), [fleet]);
  const scroller = useRef<HTMLDivElement>(null);
  const [topRow, setTopRow] = useState(0);
  const [cursor, setCursor] = useState({ row: 0, column: 0, isMoved: false });
  const inSight = Math.ceil(innerHeight / ROW_PX);
  const first = clamp(Math.min(topRow, rows.length - inSight) - SPARE_ROWS, rows.length);
  const drawn = rows.slice(first, first + inSight + 2 * SPARE_ROWS);
  // The table is a single tab stop, and that cell must be among the rendered rows.
  const stop = {
    row: first + clamp(cursor.row - first, drawn.length - 1),
    column: clamp(cursor.column, bundles.length),
  };

  useLayoutEffect(() => {
    const cell = cursor.isMoved ? scroller.current?.querySelector<HTMLElement>("tbody [tabindex='0']") : undefined;
    cell?.focus({ preventScroll: true });
    // Focusing alone leaves a cell that is partly in sight where it is.
    cell?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [cursor]);

  function move(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const row = clamp(stop.row + step[0], rows.length - 1);
    if (row < first || row >= first + drawn.length) setTopRow(row);
    setCursor({ row, column: clamp(stop.column + step[1], bundles.length), isMoved: true });
  }

  const focusable = (row: number, column: number) => ({
    tabIndex: row === stop.row && column === stop.column ? 0 : -1,
    onFocus: () => (row !== stop.row || column !== stop.column) && setCursor({ row, column, isMoved: false }),
  });

  function groupRow({ title, spokes }: Exclude<Row, number>, row: number): JSX.Element {
    return (
      <tr key={title} class="group" aria-rowindex={row + 2}>
        <th scope="rowgroup" {...focusable(row, 0)}>
          {title} <span class="quiet">{spokes.length.toLocaleString("en")}</span>
        </th>
        {bundles.map((bundle, column) => (
          <td key={bundle.name} {...focusable(row, column + 1)}>
            <ToneBar counts={countTones({ bundles: [bundle], spokes })} />
          </td>
        ))}
      </tr>
    );
  }

  function spokeRow(index: number, row: number): JSX.Element {
    const { name = "", isPaused, state } = fleet.spokes[index] ?? {};
    return (
      <tr key={name} aria-rowindex={row + 2}>
        <th scope="row">
          <a href={ADDRESS.spoke(name)} title={name} {...focusable(row, 0)}>
            <span class="name">{name}</span>
            {(isPaused || state === "unreachable") && <span class="tag">{isPaused ? "paused" : state}</span>}
          </a>
        </th>
        {bundles.map((bundle, column) => {
          const cell = cellAt(bundle, index);
          const place = focusable(row, column + 1);
          if (!cell) {
            return (
              <td key={bundle.name} class="absent" title={bundle.column ? "Not selected" : "Being read"} {...place}>
                {bundle.column ? "–" : "…"}
              </td>
            );
          }
          const label = `${bundle.name} on ${name}: ${cellName(cell)}${cell.finding ? ` and ${cell.finding}` : ""}, has ${versionOf(bundle, cell.revision, 60)}`;
          return (
            <td key={bundle.name}>
              <a
                class={`cell ${cell.tone}`}
                href={ADDRESS.delivery(bundle.name, name)}
                title={label}
                aria-label={label}
                {...place}
              >
                <Icon tone={cell.tone} />
                <span class="version">{versionOf(bundle, cell.revision)}</span>
                {cell.tone !== "ready" && <span class="why">{cellName(cell)}</span>}
                {cell.finding && <Icon tone={cell.finding} />}
              </a>
            </td>
          );
        })}
      </tr>
    );
  }

  const spacer = (count: number) => count > 0 && <tr class="spacer" style={{ height: `${count * ROW_PX}px` }} />;
  return (
    <>
      <div
        ref={scroller}
        class="matrix panel"
        style={{ "--longest-name": longestName }}
        onScroll={({ currentTarget }) => setTopRow(Math.floor(currentTarget.scrollTop / ROW_PX))}
      >
        <table aria-label="Bundles by spoke" aria-rowcount={rows.length + 1} style={{ "--columns": bundles.length }}>
          <thead>
            <tr>
              <th scope="col">{counted(found.spokes.length, "spoke")}</th>
              {bundles.map((bundle) => (
                <th key={bundle.name} scope="col">
                  <a href={ADDRESS.bundle(bundle.name)} title={`${bundle.name}: ${bundle.message}`}>
                    <Icon tone={bundleState(bundle).tone} />
                    <span class="name">{bundle.name}</span>
                  </a>
                </th>
              ))}
            </tr>
          </thead>
          <tbody onKeyDown={move}>
            {spacer(first)}
            {drawn.map((row, at) => (typeof row === "number" ? spokeRow(row, first + at) : groupRow(row, first + at)))}
            {spacer(rows.length - first - drawn.length)}
          </tbody>
        </table>
      </div>
      {bundles.length < found.bundles.length && (
        <p class="quiet">
          These are {bundles.length} of {counted(found.bundles.length, "Bundle")}, the worst first. Search for the
          others.
        </p>
      )}
    </>
  );
}
