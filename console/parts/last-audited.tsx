import type { JSX } from "preact";
import { useRead } from "../data/use-read.ts";
import { useNow, When } from "./text.tsx";

const EVERY_MS = 4000;

/** An audit that finds nothing changes no Bundle's row, so this one Spoke's is read by the clock. */
export function LastAudited({ spoke }: { spoke: string }): JSX.Element {
  const now = useNow();
  const { value } = useRead("listedSpoke", { spoke }, document.hidden ? "" : String(Math.floor(now / EVERY_MS)));
  if (!value) return <span class="quiet">…</span>;
  return value.verifiedAt ? <When at={value.verifiedAt} /> : <span>never</span>;
}
