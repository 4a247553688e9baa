import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { DeliveryPage, FleetBundle } from "../../cli/console/protocol.ts";
import { ADDRESS } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { cellName } from "../data/tones.ts";
import { useRead } from "../data/use-read.ts";
import { counted } from "../data/words.ts";
import { ActButton, Loaded, Notice, PageHead, Section } from "../parts/frame.tsx";
import { LastAudited } from "../parts/last-audited.tsx";
import { Pods } from "../parts/pods.tsx";
import { Badge } from "../parts/state.tsx";
import { Prose, Revision, When } from "../parts/text.tsx";

type Delivery = NonNullable<DeliveryPage["delivery"]>;
type DeliveredObject = DeliveryPage["objects"][number];

/** Messages name an object by its id. */
function isNamedIn(message: string | undefined, { id }: DeliveredObject): boolean {
  return message?.split(/[\s,;()]+/).some((word) => word.replace(/[:.]$/, "") === id) ?? false;
}

function markOf(object: DeliveredObject, delivery: Delivery | undefined): JSX.Element | undefined {
  if (delivery && delivery.state !== "ready" && isNamedIn(delivery.message, object))
    return <Badge tone={delivery.tone} />;
  if (isNamedIn(delivery?.degraded, object)) return <Badge tone="degraded" />;
  return object.drift ? <Badge tone="drifted" /> : undefined;
}

function ObjectRow({
  object,
  yaml,
  mark,
}: {
  object: DeliveredObject;
  yaml?: string;
  mark?: JSX.Element;
}): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const newImages = object.pendingImages?.filter((image) => !object.images.includes(image)) ?? [];
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code>{object.id}</code> {mark}
        {object.state !== "Applied" && (
          <span class="tag">{object.state === "Missing" ? "not written" : object.state.toLowerCase()}</span>
        )}
        {object.pendingImages && object.state !== "Missing" && <span class="tag">change not written</span>}
        <span class="images quiet">
          {[...object.images, ...newImages.map((image) => `${image} (pending)`)].join(", ")}
        </span>
      </summary>
      {isOpen && <pre>{yaml || "Its manifest is not known."}</pre>}
    </details>
  );
}

function Facts({ bundle, delivery, drift }: { bundle: FleetBundle; delivery: Delivery; drift: string[] }): JSX.Element {
  const { targetRevision, heldRevision, partlyWrittenRevision } = delivery;
  const { wave, attempts, nextTryAt, lastWrite, degraded, notes } = delivery;
  const fact = (name: string, value: ComponentChildren) =>
    value ? (
      <>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </>
    ) : null;
  const lines = (texts: string[]) =>
    texts.length > 0 &&
    texts.map((text) => (
      <div key={text}>
        <Prose text={text} />
      </div>
    ));
  const { name, revision: newest } = bundle;
  return (
    <dl class="facts panel">
      {fact("Written", heldRevision ? <Revision bundle={bundle} number={heldRevision} /> : "no revision in full")}
      {fact("Partly written", partlyWrittenRevision && <Revision bundle={bundle} number={partlyWrittenRevision} />)}
      {fact(
        "Wanted",
        targetRevision !== heldRevision && targetRevision && <Revision bundle={bundle} number={targetRevision} />,
      )}
      {fact(
        "Newest",
        newest !== undefined && newest !== heldRevision && (
          <>
            <Revision bundle={bundle} number={newest} />{" "}
            {heldRevision && <a href={ADDRESS.diff(name, heldRevision, newest)}>diff</a>}
          </>
        ),
      )}
      {fact("Wave", wave !== "(rest)" && wave)}
      {fact("Tried", attempts && counted(attempts, "time"))}
      {fact("Next check", nextTryAt && <When at={nextTryAt} />)}
      {fact(
        "Last write",
        lastWrite && (
          <>
            {counted(lastWrite.count, "object")}, <When at={lastWrite.at} />: <Prose text={lastWrite.cause} />
          </>
        ),
      )}
      {fact("Last audited", <LastAudited spoke={delivery.name} />)}
      {fact("Degraded", degraded && lines([degraded]))}
      {fact("Drift", lines(drift))}
      {fact("Notes", lines(notes))}
    </dl>
  );
}

function Objects({ objects, yaml, delivery }: DeliveryPage): JSX.Element {
  if (objects.length === 0) return <Notice title="No objects" text="Nothing of this Bundle has been written to it." />;
  const marked = objects.map((object) => ({ object, mark: markOf(object, delivery) }));
  return (
    <Section title={counted(objects.length, "object")}>
      <div class="objects panel">
        {marked
          .sort((a, b) => Number(!a.mark) - Number(!b.mark))
          .map(({ object, mark }) => (
            <ObjectRow key={object.id} object={object} yaml={yaml[object.id]} mark={mark} />
          ))}
      </div>
    </Section>
  );
}

function unselectedText(bundle: string, { objects }: DeliveryPage): string {
  const kept =
    objects.length > 0 ? " These objects are orphaned: they stay, and are no longer updated or audited." : "";
  return `${bundle} does not select this spoke.${kept}`;
}

export function DeliveryView({ bundle, spoke }: { bundle: FleetBundle; spoke: string }): JSX.Element {
  const { name } = bundle;
  const reading = useRead("delivery", { bundle: name, spoke }, useShared().version);
  const delivery = reading.value?.delivery;
  const title = (
    <>
      <a href={ADDRESS.bundle(name)}>{name}</a> <span class="quiet">on</span> <a href={ADDRESS.spoke(spoke)}>{spoke}</a>
    </>
  );
  return (
    <>
      <PageHead
        trail={[
          ["Fleet", ADDRESS.fleet()],
          [name, ADDRESS.bundle(name)],
        ]}
        title={title}
        badges={delivery && <Badge tone={delivery.tone} name={cellName(delivery)} />}
        message={delivery ? delivery.message : reading.value && unselectedText(name, reading.value)}
      >
        {(delivery?.heldRevision ?? 0) > 1 && (
          <ActButton act={{ action: "rollback", bundle: name, spoke }}>Roll back this spoke</ActButton>
        )}
      </PageHead>
      <Loaded reading={reading} what="the delivery">
        {(page) => (
          <>
            {page.delivery && (
              <Facts
                bundle={bundle}
                delivery={page.delivery}
                drift={page.objects.flatMap(({ drift }) => drift ?? [])}
              />
            )}
            {page.objects.some(({ images }) => images.length > 0) && (
              <Pods
                key={`${name} ${spoke}`}
                bundle={name}
                spoke={spoke}
                isFailing={page.delivery?.tone === "failed" || !!page.delivery?.degraded}
              />
            )}
            <Objects {...page} />
          </>
        )}
      </Loaded>
    </>
  );
}
