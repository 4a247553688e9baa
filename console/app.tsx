import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Act } from "../cli/console/act.ts";
import type { Outcome } from "../cli/console/protocol.ts";
import { ADDRESS, useAddress } from "./data/address.ts";
import { concernsOf } from "./data/concerns.ts";
import { SharedContext, useShared } from "./data/context.ts";
import { type FleetState, useFleet } from "./data/use-fleet.ts";
import { sentence, span } from "./data/words.ts";
import { ActDialog } from "./parts/act-dialog.tsx";
import { ActButton, Loading, Notice } from "./parts/frame.tsx";
import { Icon } from "./parts/state.tsx";
import { Prose, useNow } from "./parts/text.tsx";
import { BundleView } from "./views/bundle.tsx";
import { DeliveryView } from "./views/delivery.tsx";
import { DiffView } from "./views/diff.tsx";
import { FleetView } from "./views/fleet.tsx";
import { ImagesView } from "./views/images.tsx";
import { RecordView } from "./views/record.tsx";
import { SetsView } from "./views/sets.tsx";
import { SpokeView } from "./views/spoke.tsx";

/** A few polls of a tab that is looked at. */
const STALE_MS = 8000;
const OUTCOME_SHOWN_MS = 8000;

function View({ address: { pathname, searchParams } }: { address: URL }): JSX.Element {
  const { bundles, namespace } = useShared().fleet;
  const [kind, name = "", part, spoke = ""] = pathname.split("/").filter(Boolean);
  const bundle = bundles.find((each) => each.name === name);
  if (!kind) return <FleetView query={searchParams} />;
  if (kind === "images") return <ImagesView query={searchParams} />;
  if (kind === "record") return <RecordView query={searchParams} />;
  if (kind === "sets") return <SetsView />;
  if (kind === "spokes") return <SpokeView name={name} />;
  if (kind === "bundles" && bundle) {
    if (!part) return <BundleView bundle={bundle} />;
    if (part === "diff") return <DiffView bundle={bundle} query={searchParams} />;
    if (part === "spokes") return <DeliveryView bundle={bundle} spoke={spoke} />;
  }
  const isUnknown = kind === "bundles" && !bundle;
  return (
    <Notice
      title="Nothing is here"
      text={isUnknown ? `${namespace} has no Bundle ${name}.` : "No view has this address."}
    >
      <a href={ADDRESS.fleet()}>Go to the fleet</a>
    </Notice>
  );
}

function Freshness({ readMs, problem }: FleetState): JSX.Element | null {
  const nowMs = useNow();
  if (readMs === undefined) return null;
  const isStale = problem !== undefined || nowMs - readMs > STALE_MS;
  return (
    <span class={`freshness ${isStale ? "stale" : ""}`}>
      {isStale ? `Stale: read ${span(nowMs - readMs)} ago` : "Live"}
    </span>
  );
}

function Banners({ problem }: FleetState): JSX.Element {
  const { pause, whyReadOnly } = useShared().fleet;
  return (
    <>
      {problem && (
        <p class="banner failed" role="alert">
          <Icon tone="degraded" />
          <span>
            <Prose text={`What you see may be out of date. ${problem}`} />
          </span>
        </p>
      )}
      {pause && (
        <p class="banner held">
          <Icon tone="held" />
          <span>{sentence(pause)}.</span>
          <ActButton act={{ action: "resume", target: { kind: "all" } }}>Resume all</ActButton>
        </p>
      )}
      {whyReadOnly && (
        <p class="banner queued" id="read-only">
          <span>
            <Prose text={`Read-only. ${whyReadOnly}`} />
          </span>
        </p>
      )}
    </>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const box = document.querySelector<HTMLInputElement>("input[type=search]");
  if (event.key !== "/" || !box || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  box.select();
}

/** A tab in the background shows in its title and icon that a person is needed. */
function useTabTitle(name: string, concerns: number): void {
  useEffect(() => {
    document.title = `${concerns > 0 ? `(${concerns}) ` : ""}${name} · hashgate`;
    document.querySelector("link[rel=icon]")?.setAttribute("href", concerns > 0 ? "/icon-alert.svg" : "/icon.svg");
  }, [name, concerns]);
}

export function App(): JSX.Element {
  const address = useAddress();
  const [state, askNow] = useFleet();
  const { fleet, version, problem } = state;
  const [act, propose] = useState<Act>();
  const [outcome, setOutcome] = useState<Outcome>();
  const shared = useMemo(() => fleet && { fleet, version, propose }, [fleet, version]);
  const concerns = useMemo(() => (fleet ? concernsOf(fleet).length : 0), [fleet]);
  useTabTitle(address.pathname.split("/").at(-1) || (fleet?.namespace ?? "Fleet"), concerns);
  useEffect(() => document.addEventListener("keydown", focusSearch), []);
  useEffect(() => {
    // One that asks something of the user stays until it is dismissed.
    if (outcome?.hasFailed || outcome?.next) return;
    const timer = setTimeout(() => setOutcome(undefined), OUTCOME_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  // The button that opened the dialog has the focus back, and often goes away with what it was for.
  useEffect(() => {
    if (outcome && !act && document.activeElement === document.body)
      document.querySelector("main")?.focus({ preventScroll: true });
  });

  function showOutcome(ended: Outcome): void {
    setOutcome(ended);
    askNow();
  }

  const tab = (name: string, href: string) => (
    <a href={href} aria-current={address.pathname === href ? "page" : undefined}>
      {name}
    </a>
  );
  return (
    <SharedContext.Provider value={shared}>
      <header class="top">
        <a class="brand" href={ADDRESS.fleet()}>
          <img src="/icon.svg" alt="" />
          hashgate
        </a>
        <nav aria-label="Views">
          {tab("Fleet", ADDRESS.fleet())}
          {tab("Images", ADDRESS.images())}
          {fleet && fleet.sets.length > 0 && tab("Sets", ADDRESS.sets())}
          {tab("Record", ADDRESS.record())}
        </nav>
        {fleet && (
          <span class="tag namespace" title="The hub namespace">
            namespace {fleet.namespace}
          </span>
        )}
        <Freshness {...state} />
      </header>
      <main tabIndex={-1}>
        {fleet && <Banners {...state} />}
        {fleet && <View address={address} />}
        {!fleet &&
          (problem ? <Notice title="Could not read the fleet" text={problem} /> : <Loading what="the fleet" />)}
      </main>
      {act && <ActDialog act={act} onClose={() => propose(undefined)} onOutcome={showOutcome} />}
      <div class="outcome" role="status">
        {outcome && (
          <>
            <span>
              <Prose text={sentence(outcome.message)} />
            </span>
            {outcome.next && <ActButton act={outcome.next}>Resume</ActButton>}
            <button type="button" aria-label="Dismiss" onClick={() => setOutcome(undefined)}>
              ×
            </button>
          </>
        )}
      </div>
    </SharedContext.Provider>
  );
}
