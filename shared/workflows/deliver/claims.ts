import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import type { Claim, Claims } from "../../apply/attempt/request.ts";
import { loadRenderer } from "../../content/backend.ts";
import { hashJson } from "../../json/hash.ts";
import type { ObjectRef } from "../../manifest/identity.ts";
import { type BundleState, isGone } from "../../model/bundle-state.ts";
import { inventoryRef } from "../../model/delivery.ts";
import { qualifiedName } from "../../model/marks.ts";
import { type Outline, whyUndecided } from "../../model/outline.ts";
import type { RevisionRef } from "../../model/revision.ts";
import { grantOf, type SpokeState } from "../../model/spoke.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import { claimHash, olderClaimedRevision } from "../../rollout/spokes/claims.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { Ports } from "../ports.ts";

interface Neighbour {
  bundle: Outline;
  spoke: SpokeState;
  /** A hash of the Spoke's fields that a claim depends on. */
  spokeHash: string;
  /** It has wanted one of the objects, and may be letting go of that just now. */
  hasWanted: boolean;
}

/** A cache by outline and then by spoke. Without it, every prune would work out the same claims again. */
const knownClaims = new WeakMap<Outline, Map<string, Claim>>();
const MAX_SPOKES_REMEMBERED = 32;
/** Past this many claimants, the directory and the outlines that the process has kept cost less than their rows. */
const MAX_ROWS_READ = 20;

const named =
  ({ name }: Outline) =>
  (error: unknown): never => {
    throw new Error(`what the Bundle ${name} wants here cannot be read: ${errorMessage(error)}`);
  };

/**
 * Tells the apply engine what each Bundle wants on one cluster, from the table and the stored revisions. `receivers` are
 * the siblings that this delivery has left objects for.
 */
export function claimsFromTable(
  ports: Ports,
  own: BundleState,
  ownSpoke: SpokeState,
  clusterUID: string,
  receivers: string[] = [],
): Claims {
  const { store } = ports;

  /** Each hub namespace knows the cluster by a Spoke of its own, with its own name and labels. */
  async function spokeIn(namespace: string): Promise<SpokeState | undefined> {
    if (namespace === own.namespace) return ownSpoke;
    const record = await store.cluster(namespace, clusterUID).read();
    const spoke = record && (await store.spoke({ namespace, name: record.spoke }).read());
    return spoke?.clusterUID === clusterUID ? spoke : undefined;
  }

  /** Undefined if a chart, an overlay or an object's name does not render for the spoke. */
  async function refsWanted(bundle: Outline, newest: RevisionRef, spoke: SpokeState): Promise<ObjectRef[] | undefined> {
    const older = olderClaimedRevision(bundle, spoke);
    const renderers = await pMap(older ? [newest, older] : [newest], (each) =>
      loadRenderer(ports, each, bundle.followed?.key, spoke),
    );
    const lists = renderers.map((renderer) => renderer.refsFor(spoke));
    return lists.includes(undefined) ? undefined : lists.flatMap((refs) => refs ?? []);
  }

  async function readClaim(bundle: Outline, spoke: SpokeState | undefined): Promise<Claim> {
    const [newest] = bundle.history;
    const isOnSpoke = newest && spoke && isSelected(bundle, spoke.labels);
    const refs = isOnSpoke ? await unlessMissing(refsWanted(bundle, newest, spoke)).catch(named(bundle)) : [];
    // Without a valid policy, it may select any spoke.
    const mayBeOnSpoke = spoke && (!bundle.policy || bundle.comeback || isSelected(bundle, spoke.labels));
    const undecided = mayBeOnSpoke ? whyUndecided(bundle) : undefined;
    return {
      bundle: { namespace: bundle.namespace, name: bundle.name },
      isGranted: grantOf(spoke) !== undefined,
      refs: refs ?? [],
      doubt: !newest ? "NoRevision" : !spoke ? "NoSpoke" : !refs ? "RenderFailed" : undefined,
      whyUnknown: undecided ?? (refs ? undefined : "cannot be rendered for this spoke"),
      planId: bundle.planId,
      olderRevision: spoke && olderClaimedRevision(bundle, spoke)?.number,
      claimHash: claimHash(bundle, spoke ?? ownSpoke),
    };
  }

  async function rememberedClaim({ bundle, spoke, spokeHash }: Neighbour): Promise<Claim> {
    const bySpoke = knownClaims.get(bundle) ?? new Map<string, Claim>();
    const claim = bySpoke.get(spokeHash) ?? (await readClaim(bundle, spoke));
    if (!claim.doubt && bySpoke.size < MAX_SPOKES_REMEMBERED) knownClaims.set(bundle, bySpoke.set(spokeHash, claim));
    return claim;
  }

  /** A Bundle that lets go of an object before it has taken it may be passing it on to a third. */
  async function neighboursClaim(neighbour: Neighbour): Promise<Claim> {
    const claim = await rememberedClaim(neighbour);
    const mayPassOn = neighbour.hasWanted && neighbour.bundle.awaitsSiblings;
    return mayPassOn ? { ...claim, whyUnknown: claim.whyUnknown ?? "waits for other edits to be planned" } : claim;
  }

  async function possibleClaimants(
    spoke: SpokeState,
    objects?: ObjectRef[],
  ): Promise<Pick<Neighbour, "bundle" | "hasWanted">[]> {
    const { namespace } = spoke;
    const claimants = objects && (await store.claimIndex.claimants(spoke, objects));
    const isOwnNamespace = namespace === own.namespace;
    const named = new Set([...(claimants?.named ?? []), ...(isOwnNamespace ? receivers : [])]);
    const withPast = (bundle: Outline) => ({ bundle, hasWanted: isOwnNamespace && named.has(bundle.name) });
    if (!claimants) return (await store.directory.outlines(namespace)).map(withPast);
    const asked = named.union(claimants.unindexed);
    const names = asked.union(claimants.onceUndecided);
    if (isOwnNamespace) names.delete(own.name);
    const bundles =
      names.size <= MAX_ROWS_READ
        ? await store.bundlesNamed(namespace, [...names])
        : await store.directory.outlines(namespace);
    return bundles.filter((bundle) => asked.has(bundle.name) || whyUndecided(bundle)).map(withPast);
  }

  async function neighbours(objects?: ObjectRef[]): Promise<Neighbour[]> {
    const byNamespace = await pMap(ports.namespaces, async (namespace) => {
      const spoke = await spokeIn(namespace);
      if (!spoke) return [];
      const spokeHash = hashJson([
        spoke.name,
        spoke.accessHash,
        spoke.labels,
        spoke.values,
        spoke.capabilities ?? null,
      ]);
      return (await possibleClaimants(spoke, objects)).map((claimant) => ({ ...claimant, spoke, spokeHash }));
    });
    return byNamespace.flat().filter(({ bundle }) => qualifiedName(bundle) !== qualifiedName(own));
  }

  return {
    areCurrent: !own.awaitsSiblings,
    own: () => readClaim(own, ownSpoke),
    async others(objects) {
      // A team could otherwise keep anyone's object from being pruned, just by naming it in a manifest.
      const counted = (await neighbours(objects)).filter(({ spoke }) => spoke === ownSpoke || !grantOf(spoke));
      return pMap(counted, neighboursClaim, { concurrency: 1 });
    },
    async heldByOthers() {
      const pairs = (await neighbours()).map(({ bundle, spoke }) => ({ bundle, spoke: spoke.name }));
      const inventories = (await store.deliveryRows(pairs)).flatMap(({ last }) => inventoryRef(last) ?? []);
      const here = inventories.filter((inventory) => inventory.clusterUID === clusterUID);
      return (await pMap(here, ({ key }) => store.inventory(key), { concurrency: 8 })).flat();
    },
    async of(name) {
      const bundle = await store.bundle(name).read();
      return bundle && !isGone(bundle) ? readClaim(bundle, await spokeIn(name.namespace)) : undefined;
    },
    async requestRecheck(bundle, cause) {
      const [id, spoke] = [ports.nonce(), await spokeIn(bundle.namespace)];
      if (!spoke) return;
      const isRequested = await store
        .delivery(bundle, spoke.name)
        .update(
          (delivery) => delivery && { ...delivery, recheck: { ...delivery.recheck, id, cause, isHandover: true } },
        );
      // Workers may not start executions. The next step requeues that Bundle, or the sweep if it is of another namespace.
      if (isRequested) await store.spoke(spoke).update((current) => current && { ...current, requeueToken: id });
    },
  };
}
