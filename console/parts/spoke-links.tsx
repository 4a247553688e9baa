import type { JSX } from "preact";
import { ADDRESS } from "../data/address.ts";

const MAX_SHOWN = 6;
/** Fewer are shown if their names are long. */
const ROOM_CHARS = 72;

/** With a Bundle, each leads to its delivery. */
export function SpokeLinks(props: { names: string[]; count?: number; bundle?: string }): JSX.Element {
  const { names, bundle, count = names.length } = props;
  const shown = names.slice(0, Math.min(MAX_SHOWN, Math.max(2, Math.floor(ROOM_CHARS / (names[0]?.length ?? 1)))));
  return (
    <span class="spoke-links">
      {shown.map((name) => (
        <a key={name} href={bundle ? ADDRESS.delivery(bundle, name) : ADDRESS.spoke(name)}>
          {name}
        </a>
      ))}
      {count > shown.length && <span class="quiet">and {(count - shown.length).toLocaleString("en")} more</span>}
    </span>
  );
}
