import type { DryRunFinding } from "../../api/dry-run.ts";
import type { RequestFor } from "../../api/requests.ts";
import { interruptionError } from "../../apply/attempt/errors.ts";
import type { Claim } from "../../apply/attempt/request.ts";
import { dryRunChange, type ObjectAnswer } from "../../apply/dry-run.ts";
import { type BundleState, newBundleState } from "../../model/bundle-state.ts";
import { inventoryRef } from "../../model/delivery.ts";
import { type DryRunBatch, unpackBatch } from "../../model/dry-run.ts";
import { withCluster } from "../contact.ts";
import { claimsFromTable } from "../deliver/claims.ts";
import type { Ports } from "../ports.ts";
/** For `diff --server`. Each spoke is tried with the identity that its deliveries have. */
export async function dryRun(ports: Ports, request: RequestFor<"dryRun">): Promise<DryRunFinding[]> {
  const name = { namespace: request.namespace, name: request.bundle };
  const batch = unpackBatch(request.batch);
  const bundle = (await ports.store.bundle(name).read()) ?? newBundleState(name);
  const bySpoke = batch.spokes.map(async (change) => {
    const findings = await trySpoke(ports, bundle, batch, change).catch((error: unknown) =>
      notTried(interruptionError(error).message),
    );
    return findings.map((finding) => ({ spoke: change.name, ...finding }));
  });
  return (await Promise.all(bySpoke)).flat();
}

const notTried = (message: string): ObjectAnswer[] => [{ outcome: "NotTried", message }];

async function trySpoke(
  ports: Ports,
  bundle: BundleState,
  { policy, objects }: DryRunBatch,
  change: DryRunBatch["spokes"][number],
): Promise<ObjectAnswer[]> {
  const { store } = ports;
  const spoke = await store.spoke({ namespace: bundle.namespace, name: change.name }).read();
  if (!spoke) return notTried("its Spoke has been deleted");
  const recorded = inventoryRef(await store.delivery(bundle, spoke.name).read());
  const written = change.written.flatMap((index) => objects[index] ?? []);

  return withCluster(ports, spoke, async (connection) => {
    if ("error" in connection) return notTried(connection.error.message);
    const { cluster, clusterUID } = connection;
    const claims = claimsFromTable(ports, bundle, spoke, clusterUID);
    const own = async (): Promise<Claim> => ({ ...(await claims.own()), refs: written.map(({ ref }) => ref) });
    return dryRunChange({
      ...{ cluster, bundle, written, createdIds: change.createdIds, deleted: change.deleted, clock: ports },
      inventory: recorded?.clusterUID === clusterUID ? await store.inventory(recorded.key) : [],
      claims: { ...claims, own },
      options: {
        ...{
          adopt: policy.adopt,
          prune: policy.prune,
          foreignAnnotations: policy.foreignAnnotations,
          health: policy.health,
        },
        ...{ keptIds: [], hasRoles: true, prunesWhenHealthy: false },
        ...{ isForced: false, isRedelivery: false, mayHaveLateWrite: false },
      },
    });
  });
}
