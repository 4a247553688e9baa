import type { JSX } from "preact";
import { imageRows } from "../../shared/report/image-rows.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { cellAt, cellName, TONES } from "../data/tones.ts";
import { useRead } from "../data/use-read.ts";
import { sentence } from "../data/words.ts";
import { ActButton, Loaded, Notice, PageHead, Section, Table } from "../parts/frame.tsx";
import { LastAudited } from "../parts/last-audited.tsx";
import { Badge } from "../parts/state.tsx";
import { Prose, Revision } from "../parts/text.tsx";

const CONTACT = {
  reachable: { tone: "ready", name: "Reachable" },
  unreachable: { tone: "unreachable", name: "Unreachable" },
  new: { tone: "queued", name: "Not contacted yet" },
} as const;

const AGENT = {
  enrolling: "It is reached through an agent, which has not enrolled yet.",
  rotating: "It is reached through an agent, which has yet to take its new key.",
  enrolled: "It is reached through an agent.",
};

function SpokeBundles({ name, index }: { name: string; index: number }): JSX.Element {
  const { fleet, version } = useShared();
  const reading = useRead("spoke", { spoke: name }, version);
  const selecting = fleet.bundles
    .flatMap((bundle) => {
      const cell = cellAt(bundle, index);
      return cell ? { bundle, cell } : [];
    })
    .sort((a, b) => TONES.indexOf(a.cell.tone) - TONES.indexOf(b.cell.tone));
  const rows = reading.value ? imageRows(reading.value.images) : [];
  const orphaned = fleet.bundles.filter((bundle) =>
    rows.some(({ use }) => use.isOrphaned && use.bundle === bundle.name),
  );
  if (selecting.length + orphaned.length === 0) {
    return <Notice title="No Bundle selects it" text="Give it a label that a Bundle's `spec.spokeSelector` matches." />;
  }
  const imagesOf = (bundle: string) =>
    rows
      .filter(({ use }) => use.bundle === bundle)
      .map(({ use: { image, revision }, state }) => (
        <code key={`${image} ${revision} ${state}`}>{state === "written" ? image : `${image} (${state})`}</code>
      ));
  return (
    <Loaded reading={reading} what="its Bundles">
      {({ messages }) => (
        <Table columns={["Bundle", "State", "Written", "Images"]}>
          {selecting.map(({ bundle, cell }) => (
            <tr key={bundle.name}>
              <th scope="row">
                <a href={ADDRESS.delivery(bundle.name, name)}>{bundle.name}</a>
              </th>
              <td class="wide">
                <Badge tone={cell.tone} name={cellName(cell)} />
                {cell.tone !== "ready" && (
                  <div class="quiet">
                    <Prose text={messages[bundle.name] ?? ""} />
                  </div>
                )}
              </td>
              <td>
                <Revision bundle={bundle} number={cell.revision} />
              </td>
              <td class="images">{imagesOf(bundle.name)}</td>
            </tr>
          ))}
          {orphaned.map((bundle) => (
            <tr key={bundle.name}>
              <th scope="row">
                <a href={ADDRESS.delivery(bundle.name, name)}>{bundle.name}</a>
              </th>
              <td class="wide" colSpan={2}>
                <span class="tag">orphaned</span>
              </td>
              <td class="images">{imagesOf(bundle.name)}</td>
            </tr>
          ))}
        </Table>
      )}
    </Loaded>
  );
}

function Facts({ name, labels, pause, agent, grant }: ListedSpoke): JSX.Element {
  return (
    <dl class="facts panel">
      <dt>Labels</dt>
      <dd class="labels">
        {Object.keys(labels).length === 0 && "none"}
        {Object.entries(labels).map(([key, value]) => (
          <a key={key} class="tag" href={ADDRESS.fleet({ q: `${key}=${value}` })}>
            {key}={value}
          </a>
        ))}
      </dd>
      <dt>Last audited</dt>
      <dd>
        <LastAudited spoke={name} />
      </dd>
      {pause && (
        <>
          <dt>Paused</dt>
          <dd>{sentence(pause)}</dd>
        </>
      )}
      {agent && (
        <>
          <dt>Agent</dt>
          <dd>{AGENT[agent]}</dd>
        </>
      )}
      {grant && (
        <>
          <dt>Granted by</dt>
          <dd>{grant.owner}</dd>
        </>
      )}
    </dl>
  );
}

export function SpokeView({ name }: { name: string }): JSX.Element {
  const { spokes, namespace } = useShared().fleet;
  const index = spokes.findIndex((spoke) => spoke.name === name);
  const spoke = spokes[index];
  if (!spoke) {
    return (
      <Notice title="Nothing is here" text={`${namespace} has no Spoke ${name}.`}>
        <a href={ADDRESS.fleet()}>Go to the fleet</a>
      </Notice>
    );
  }
  const { state, message, isPaused, pausedBy } = spoke;
  const target = { kind: "spoke", name } as const;
  const badges = (
    <>
      <Badge {...CONTACT[state]} />
      {isPaused && <span class="tag">{pausedBy ? `paused by ${pausedBy}` : "paused"}</span>}
    </>
  );
  return (
    <>
      <PageHead trail={[["Fleet", ADDRESS.fleet()]]} title={name} badges={badges} message={message}>
        <ActButton act={{ action: pausedBy ? "resume" : "pause", target }}>{pausedBy ? "Resume" : "Pause"}</ActButton>
      </PageHead>
      <Facts {...spoke} />
      <Section title="Its Bundles">
        <SpokeBundles name={name} index={index} />
      </Section>
    </>
  );
}
