import type { ComponentChildren, JSX } from "preact";
import type { Act } from "../../cli/console/act.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import { useShared } from "../data/context.ts";
import type { Reading } from "../data/use-read.ts";
import { counted } from "../data/words.ts";
import { Prose } from "./text.tsx";

export function Notice(props: { title: string; text: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="notice">
      <h2>{props.title}</h2>
      <p>
        <Prose text={props.text} />
      </p>
      {props.children}
    </div>
  );
}

export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <p class="loading" role="status">
      Reading {what}…
    </p>
  );
}

export function Loaded<Value>(props: {
  reading: Reading<Value>;
  what: string;
  children: (value: Value) => ComponentChildren;
}): JSX.Element {
  const { value, problem, retry } = props.reading;
  return (
    <>
      {problem && (
        <Notice title={`Could not read ${props.what}${value ? " again" : ""}`} text={problem}>
          <button type="button" onClick={retry}>
            Try again
          </button>
        </Notice>
      )}
      {value ? props.children(value) : !problem && <Loading what={props.what} />}
    </>
  );
}

export function PageHead(props: {
  trail: [name: string, address: string][];
  title: ComponentChildren;
  badges?: ComponentChildren;
  message?: string;
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <header class="page-head">
      <nav aria-label="Breadcrumb">
        {props.trail.map(([name, address]) => (
          <a key={address} href={address}>
            {name}
          </a>
        ))}
      </nav>
      <div class="row">
        <h1>{props.title}</h1>
        {props.badges}
        <div class="acts">{props.children}</div>
      </div>
      {props.message && (
        <p>
          <Prose text={props.message} />
        </p>
      )}
    </header>
  );
}

export function Section(props: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <section aria-label={props.title}>
      <h2>{props.title}</h2>
      {props.children}
    </section>
  );
}

export function Table(props: { columns: string[]; children: ComponentChildren }): JSX.Element {
  return (
    <div class="panel scrolls">
      <table class="list">
        <thead>
          <tr>
            {props.columns.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
    </div>
  );
}

/** For a read-only user the button is disabled but still focusable, so that the reason can be read. */
export function ActButton(props: { act: Act; isPrimary?: boolean; children: ComponentChildren }): JSX.Element {
  const { fleet, propose } = useShared();
  const isOff = fleet.whyReadOnly !== undefined;
  return (
    <button
      type="button"
      class={props.isPrimary ? "primary" : undefined}
      aria-disabled={isOff}
      aria-describedby={isOff ? "read-only" : undefined}
      title={fleet.whyReadOnly}
      onClick={() => isOff || propose(props.act)}
    >
      {props.children}
    </button>
  );
}

/** One act for many spokes. It resumes those that `pause` has paused, and pauses the others. */
export function PauseButtons({ spokes, what }: { spokes: ListedSpoke[]; what: string }): JSX.Element {
  const [paused, others] = [true, false].map((isPaused) =>
    spokes.filter(({ pausedBy }) => Boolean(pausedBy) === isPaused).map(({ name }) => name),
  ) as [string[], string[]];
  const label = (names: string[]): string => (names.length === spokes.length ? what : counted(names.length, "spoke"));
  return (
    <>
      {others.length > 0 && (
        <ActButton act={{ action: "pause", target: { kind: "named", names: others } }}>Pause {label(others)}</ActButton>
      )}
      {paused.length > 0 && (
        <ActButton act={{ action: "resume", target: { kind: "named", names: paused } }}>
          Resume {label(paused)}
        </ActButton>
      )}
    </>
  );
}

export function SearchBox(props: { value: string; hint: string; onInput(text: string): void }): JSX.Element {
  return (
    <label class="search">
      <input
        type="search"
        aria-label="Search"
        placeholder={props.hint}
        value={props.value}
        spellcheck={false}
        onInput={({ currentTarget }) => props.onInput(currentTarget.value)}
      />
      <kbd>/</kbd>
    </label>
  );
}
