import type { JSX } from "preact";
import type { BundlePage, FleetBundle } from "../../cli/console/protocol.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { bundleState } from "../data/tones.ts";
import { useRead } from "../data/use-read.ts";
import { ActButton, Loaded, Notice, PageHead, Section } from "../parts/frame.tsx";
import { SpokeLinks } from "../parts/spoke-links.tsx";
import { Badge } from "../parts/state.tsx";
import { Prose } from "../parts/text.tsx";
import { History } from "./history.tsx";
import { Pipeline } from "./pipeline.tsx";

function Details({ bundle, page }: { bundle: FleetBundle; page: BundlePage }): JSX.Element {
  const { problems, warnings = [], stages, history, orphaned } = page;
  if (history.length === 0) {
    return <Notice title="It has no revision yet" text={`\`hashgate why ${bundle.name}\` says why.`} />;
  }
  return (
    <>
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          <Prose text={warning} />
        </p>
      ))}
      {stages.length > 0 && (
        <Section title="Waves">
          <Pipeline bundle={bundle} page={page} />
        </Section>
      )}
      {problems.length > 0 && (
        <Section title="Spokes to look at">
          <ul class="concerns panel">
            {problems.map(({ tone, message, spokes, count }) => (
              <li key={`${tone} ${message}`}>
                <Badge tone={tone} />
                <SpokeLinks names={spokes} count={count} bundle={bundle.name} />
                <p>
                  <Prose text={message} />
                </p>
              </li>
            ))}
          </ul>
        </Section>
      )}
      {orphaned.length > 0 && (
        <Section title="Orphaned">
          <p class="panel">
            <SpokeLinks names={orphaned.map(({ name }) => name)} bundle={bundle.name} /> left the selector. Their
            objects stay, and are no longer updated or audited.
          </p>
        </Section>
      )}
      <Section title="History">
        <History bundle={bundle} page={page} />
      </Section>
    </>
  );
}

export function BundleView({ bundle }: { bundle: FleetBundle }): JSX.Element {
  const { name, message, pausedBy, pinnedBy } = bundle;
  const reading = useRead("bundle", { bundle: name }, useShared().version);
  const { approval, history = [] } = reading.value ?? {};
  const target = { kind: "bundle", name } as const;
  const badges = (
    <>
      <Badge {...bundleState(bundle)} />
      {pausedBy && <span class="tag">paused by {pausedBy}</span>}
      {pinnedBy && <span class="tag">pinned by {pinnedBy}</span>}
    </>
  );
  return (
    <>
      <PageHead trail={[["Fleet", ADDRESS.fleet()]]} title={name} badges={badges} message={message}>
        <a href={ADDRESS.fleet({ q: name })}>Its spokes</a>
        {approval && approval.subject !== "Wave" && (
          <ActButton act={{ action: "approve", bundle: name }} isPrimary>
            {approval.subject === "Content" ? "Review what waits" : "Review the deletions"}
          </ActButton>
        )}
        {history.length > 1 && <ActButton act={{ action: "rollback", bundle: name }}>Roll back everywhere</ActButton>}
        {(pausedBy || pinnedBy) && (
          <ActButton act={{ action: "resume", target }}>{pausedBy ? "Resume" : "Unpin"}</ActButton>
        )}
        {!pausedBy && <ActButton act={{ action: "pause", target }}>Pause</ActButton>}
      </PageHead>
      <Loaded reading={reading} what="its waves and history">
        {(page) => <Details bundle={bundle} page={page} />}
      </Loaded>
    </>
  );
}
