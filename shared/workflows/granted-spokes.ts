import pMap from "p-map";
import { selects } from "../api/selector.ts";
import { hashJson } from "../json/hash.ts";
import { NO_HOLDS } from "../model/holds.ts";
import { grantOf, rendersAlike, type SpokeState } from "../model/spoke.ts";
import { type Offer, withOffers } from "../rollout/planning/offers.ts";
import { recallPause, rememberPause } from "./former-pauses.ts";
import type { Ports } from "./ports.ts";

// A granted Spoke has a row in the team's namespace, made from the owner's. So a team's rollouts and commands read
// only that namespace's rows, which is what lets IAM keep the team to them.

const MAX_COMPARISONS = 10;

const isSame = (a: SpokeState | undefined, b: SpokeState | undefined): boolean =>
  hashJson(a ?? null) === hashJson(b ?? null);

function readSpokes({ store }: Ports, namespace: string, names: string[] | undefined): Promise<SpokeState[]> {
  return names ? store.spokesNamed(namespace, names) : store.spokes(namespace);
}

/** By Spoke name. A Spoke that was itself granted is not passed on. */
async function readOffers(ports: Ports, team: string, names: string[] | undefined): Promise<Map<string, Offer[]>> {
  const ofOwner = async (owner: string): Promise<Offer[]> => {
    const grants = ((await ports.store.grants(owner).read()) ?? []).filter((grant) => grant.bundleNamespace === team);
    if (grants.length === 0) return [];
    const [spokes, holds = NO_HOLDS] = await Promise.all([
      readSpokes(ports, owner, names),
      ports.store.holds(owner).read(),
    ]);
    return spokes
      .filter((spoke) => !grantOf(spoke))
      .flatMap((spoke) =>
        grants
          .filter(({ spokeSelector }) => selects(spokeSelector, spoke.labels))
          .map((grant) => ({ grant, spoke, holds })),
      );
  };
  return Map.groupBy((await pMap(ports.spokesFrom(team), ofOwner)).flat(), ({ spoke }) => spoke.name);
}

/** The namespaces that take grants from this one. */
export const possibleTeams = (ports: Ports, owner: string): string[] =>
  ports.namespaces.filter((team) => ports.spokesFrom(team).includes(owner));

/** Those of them that it has a grant for. */
export async function teamsOf(ports: Ports, owner: string): Promise<string[]> {
  const possible = possibleTeams(ports, owner);
  const grants = (possible.length > 0 && (await ports.store.grants(owner).read())) || [];
  return possible.filter((team) => grants.some(({ bundleNamespace }) => bundleNamespace === team));
}

export interface GrantSync {
  /** The team's rows, of those names. One that was changed has a requeue token. */
  spokes: SpokeState[];
  hasLostSpokes: boolean;
}

/** Brings a team's rows, or those of some names, in line with what is offered. It repeats until nothing differs. */
export async function syncGrantedSpokes(ports: Ports, team: string, only?: string[]): Promise<GrantSync> {
  const seen = new Map<string, SpokeState>();
  let hasLostSpokes = false;
  for (let names = only, comparisons = 0; comparisons < MAX_COMPARISONS; comparisons++) {
    for (const name of names ?? []) seen.delete(name);
    for (const spoke of await readSpokes(ports, team, names)) seen.set(spoke.name, spoke);
    const offers = await readOffers(ports, team, names);
    const wanted = (name: string, row: SpokeState | undefined): SpokeState | undefined =>
      withOffers(team, row, offers.get(name) ?? []);
    names = [...new Set(names ?? [...seen.keys(), ...offers.keys()])].filter(
      (name) => !isSame(seen.get(name), wanted(name, seen.get(name))),
    );
    if (names.length === 0) return { spokes: [...seen.values()], hasLostSpokes };
    const write = async (name: string): Promise<void> => {
      const [spoke, before] = [{ namespace: team, name }, seen.get(name)];
      if (before && !wanted(name, before)) await rememberPause(ports, before);
      const pause = before ? undefined : await recallPause(ports, spoke);
      await ports.store.spoke(spoke).update((row) => {
        const next = wanted(name, row);
        hasLostSpokes ||= !next;
        if (isSame(row, next)) return undefined;
        if (!next) return null;
        return { pause, ...next, requeueToken: ports.nonce(), formerLabels: row?.formerLabels ?? row?.labels };
      });
    };
    await pMap(names, write, { concurrency: 25 });
  }
  throw new Error(`the Spokes that are granted to ${team} kept changing`);
}

/**
 * A granted Spoke as its owner has it at this moment, with the offer behind it. Undefined if it is no longer granted.
 * Workers go by this and not by the team's row, so a lost grant or an owner's pause holds at once.
 */
export async function confirmGrant(
  ports: Ports,
  row: SpokeState,
): Promise<{ spoke: SpokeState; offer: Offer } | undefined> {
  const offers = (await readOffers(ports, row.namespace, [row.name])).get(row.name) ?? [];
  const [spoke, [offer]] = [withOffers(row.namespace, row, offers), offers];
  if (!spoke || !offer) return undefined;
  if (!isSame(spoke, row)) await syncGrantedSpokes(ports, row.namespace, [row.name]);
  return { spoke: rendersAlike(row, spoke) ? spoke : { ...spoke, hasIndexedClaims: undefined }, offer };
}

export async function currentSpoke(ports: Ports, row: SpokeState | undefined): Promise<SpokeState | undefined> {
  return row && grantOf(row) ? (await confirmGrant(ports, row))?.spoke : row;
}
