import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { ADDRESS, replaceAddress } from "../data/address.ts";
import { concernsOf } from "../data/concerns.ts";
import { useShared } from "../data/context.ts";
import { countTones, search } from "../data/search.ts";
import { TONE_NAMES, TONES } from "../data/tones.ts";
import { counted } from "../data/words.ts";
import { ActButton, Notice, PageHead, PauseButtons, SearchBox, Section } from "../parts/frame.tsx";
import { Badge, Icon } from "../parts/state.tsx";
import { Prose } from "../parts/text.tsx";
import { Matrix } from "./matrix.tsx";

const FIRST_CONCERNS = 5;

function Concerns(): JSX.Element {
  const { fleet } = useShared();
  const concerns = useMemo(() => concernsOf(fleet), [fleet]);
  const [showsAll, setShowsAll] = useState(false);
  if (concerns.length === 0) {
    return (
      <p class="banner ready">
        <Icon tone="ready" />
        <span>Nothing needs you.</span>
      </p>
    );
  }
  return (
    <Section title="Needs a person">
      <ul class="concerns panel">
        {concerns
          .slice(0, showsAll ? undefined : FIRST_CONCERNS)
          .map(({ tone, kind, subject, message, address, approval }) => (
            <li key={`${kind} ${subject}`}>
              <Badge tone={tone} name={kind} />
              <a href={address}>{subject}</a>
              <p>
                <Prose text={message} />
              </p>
              {approval && (
                <ActButton act={approval} isPrimary>
                  Review and approve
                </ActButton>
              )}
            </li>
          ))}
      </ul>
      {concerns.length > FIRST_CONCERNS && (
        <button type="button" class="more" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Show fewer" : `Show all ${concerns.length}`}
        </button>
      )}
    </Section>
  );
}

function Deliveries({ query }: { query: URLSearchParams }): JSX.Element {
  const { fleet } = useShared();
  const [q, state, group] = [query.get("q") ?? "", query.get("state") ?? "", query.get("group") ?? ""];
  const set = (change: Record<string, string>): void => replaceAddress(ADDRESS.fleet({ q, state, group, ...change }));
  const searched = useMemo(() => search(fleet, q), [fleet, q]);
  const counts = useMemo(() => countTones(searched, true), [searched]);
  const found = useMemo(() => (state ? search(fleet, q, state) : searched), [searched, state]);
  const keys = useMemo(() => [...new Set(fleet.spokes.flatMap(({ labels }) => Object.keys(labels)))].sort(), [fleet]);
  return (
    <Section title="What runs where">
      <div class="toolbar">
        <SearchBox value={q} hint="Spoke, Bundle, version or env=prod" onInput={(text) => set({ q: text })} />
        <div class="filters">
          {TONES.filter((tone) => counts[tone] || tone === state).map((tone) => (
            <button
              key={tone}
              type="button"
              aria-pressed={tone === state}
              onClick={() => set({ state: tone === state ? "" : tone })}
            >
              <Icon tone={tone} />
              {TONE_NAMES[tone]} <span class="quiet">{(counts[tone] ?? 0).toLocaleString("en")}</span>
            </button>
          ))}
        </div>
        {found.spokes.length < fleet.spokes.length && (
          <PauseButtons
            spokes={found.spokes.flatMap((index) => fleet.spokes[index] ?? [])}
            what={`these ${counted(found.spokes.length, "spoke")}`.replace("these 1 ", "this ")}
          />
        )}
        <label class="choice">
          Group by
          <select value={group} onChange={({ currentTarget }) => set({ group: currentTarget.value })}>
            <option value="">nothing</option>
            {keys.map((key) => (
              <option key={key} value={key}>
                {key}
              </option>
            ))}
          </select>
        </label>
      </div>
      {found.spokes.length > 0 ? (
        <Matrix found={found} groupKey={group} />
      ) : (
        <Notice title="Nothing matches" text="Search for part of a name or a version, or for a label as `key=value`.">
          <a href={ADDRESS.fleet({ group })}>Show everything</a>
        </Notice>
      )}
    </Section>
  );
}

export function FleetView({ query }: { query: URLSearchParams }): JSX.Element {
  const { bundles, spokes, sets, pause, namespace, deployment, owners } = useShared().fleet;
  const flags = `-n ${namespace}${deployment === "hashgate" ? "" : ` --deployment ${deployment}`}`;
  const getSpokes =
    owners.length > 0
      ? `Ask whoever runs the hub namespace ${owners.join(" or ")} for a SpokeGrant with \`bundleNamespace: ${namespace}\`.`
      : `Register a cluster with \`hashgate spoke add NAME --kubeconfig FILE ${flags}\`.`;
  const size = (
    <span class="quiet">{`${counted(bundles.length, "Bundle")} on ${counted(spokes.length, "spoke")}`}</span>
  );
  return (
    <>
      <PageHead trail={[]} title="Fleet" badges={size}>
        {!pause && <ActButton act={{ action: "pause", target: { kind: "all" } }}>Pause all</ActButton>}
      </PageHead>
      {spokes.length === 0 && <Notice title={`${namespace} has no Spokes`} text={getSpokes} />}
      {bundles.length === 0 && (
        <Notice
          title={`${namespace} has no Bundles`}
          text={`Deliver a folder of manifests with \`hashgate push NAME -f FOLDER --all ${flags}\`.`}
        />
      )}
      {bundles.length + sets.length > 0 && <Concerns />}
      {spokes.length > 0 && <Deliveries query={query} />}
    </>
  );
}
