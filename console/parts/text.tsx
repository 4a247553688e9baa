import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { FleetBundle } from "../../cli/console/protocol.ts";
import { shortSource } from "../../shared/report/short-source.ts";
import { span } from "../data/words.ts";

/** Renders a message, showing text in backticks as code. */
export function Prose({ text }: { text: string }): JSX.Element {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

/** Such as "3 min ago" or "in 20 s". It keeps itself current. */
export function When({ at }: { at: string }): JSX.Element {
  const ms = Date.parse(at) - useNow();
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {ms > 0 ? `in ${span(ms)}` : `${span(-ms)} ago`}
    </time>
  );
}

export function Revision({ bundle, number }: { bundle?: FleetBundle; number?: number }): JSX.Element {
  if (number === undefined) return <span class="quiet">nothing</span>;
  const source = bundle?.sourceRefs[number];
  return (
    <span class="revision" title={source}>
      <span class="number">rev {number}</span>
      {source && (
        <>
          {" "}
          <span class="source">{shortSource(source, 32)}</span>
        </>
      )}
    </span>
  );
}
