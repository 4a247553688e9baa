import { selects } from "../../api/selector.ts";
import { userName } from "../../api/spoke-grant.ts";
import { hashJson } from "../../json/hash.ts";
import type { Grant } from "../../model/grants.ts";
import type { Holds, Pause } from "../../model/holds.ts";
import { type AccessError, grantOf, type SpokeState } from "../../model/spoke.ts";

/** One Spoke, as one SpokeGrant offers it to a team. */
export interface Offer {
  grant: Grant;
  /** The owner's row. */
  spoke: SpokeState;
  /** Those of the owner's namespace. */
  holds: Holds;
}

function longerPause(a: Pause | undefined, b: Pause | undefined): Pause | undefined {
  const endMs = (pause: Pause | undefined): number => (pause ? (pause.untilMs ?? Number.POSITIVE_INFINITY) : 0);
  return endMs(a) >= endMs(b) ? a : b;
}

const grantName = ({ grant, spoke }: Offer): string => `${spoke.namespace}/${grant.name}`;

/** The owner's own message may name its Secret, its role or its cluster's address. */
export function errorForTeam({ reason }: AccessError, owner: string): AccessError {
  return { reason, message: `its owner cannot reach it (${reason}). Ask whoever runs the hub namespace ${owner}.` };
}

function describeConflict(first: Offer, offers: Offer[]): string | undefined {
  const both = (other: Offer): string => `the SpokeGrants ${grantName(first)} and ${grantName(other)}`;
  const ofOtherOwner = offers.find(({ spoke }) => spoke.namespace !== first.spoke.namespace);
  if (ofOtherOwner) return `${both(ofOtherOwner)} each offer a Spoke of this name. Narrow one of them.`;
  const account = userName(first.grant.serviceAccount);
  const asOther = offers.find(({ grant }) => userName(grant.serviceAccount) !== account);
  return asOther && `${both(asOther)} offer it with different service accounts. Narrow one of them.`;
}

/** What a team's row for one Spoke name should hold, given what is offered under that name. Undefined for no row. */
export function withOffers(namespace: string, row: SpokeState | undefined, offers: Offer[]): SpokeState | undefined {
  const [offer] = offers;
  if (row && !grantOf(row)) {
    const conflict =
      offer &&
      `${namespace} has a Spoke of this name, and the SpokeGrant ${grantName(offer)} offers another. Delete or rename one.`;
    return { ...row, conflict };
  }
  if (!offer) return undefined;
  const { namespace: owner, name, uid, labels, values, isPaused, clusterUID, contact, accessHash, pause } = offer.spoke;
  const grant = { owner, serviceAccount: offer.grant.serviceAccount };
  const windows = offer.holds.windows.filter(({ spokeSelector }) => selects(spokeSelector, labels));
  return {
    ...row,
    capabilities: row?.clusterUID === clusterUID ? row?.capabilities : undefined,
    broughtApis: row?.clusterUID === clusterUID ? row?.broughtApis : undefined,
    ...{ namespace, name, uid, labels, values, isPaused, clusterUID },
    access: { grant },
    accessHash: hashJson([grant, accessHash]),
    endpointHash: "",
    fingerprint: "",
    ownerPause: longerPause(pause, offer.holds.pause),
    ownerWindows: windows.length > 0 ? windows : undefined,
    conflict: describeConflict(offer, offers),
    // Without the time of the last probe, which would rewrite this row at every sweep.
    contact: contact && {
      error: contact.error && errorForTeam(contact.error, owner),
      sinceMs: contact.sinceMs,
      triedMs: contact.sinceMs,
    },
  };
}
