import { errorMessage } from "../../api/error-message.ts";
import type { HubName } from "../../api/names.ts";
import type { ControlResult } from "../../api/requests.ts";
import { type BundleState, isGone } from "../../model/bundle-state.ts";
import { planBundle } from "../plan/plan-bundle.ts";
import { syncWindowsOver } from "../plan/sync-windows.ts";
import type { Ports } from "../ports.ts";
import { reconcile, withRequeue } from "../reconcile/requeue.ts";

export type CommandResult = Omit<Extract<ControlResult, { outcome: "Done" }>, "outcome">;

/** The command does not apply in the current state. Its message goes to the user. */
export class RefusedError extends Error {}

export async function requireBundle({ store }: Ports, { namespace, name }: HubName): Promise<BundleState> {
  const bundle = await store.bundle({ namespace, name }).read();
  if (!bundle || isGone(bundle)) throw new RefusedError(`there is no Bundle ${name} in ${namespace}`);
  return bundle;
}

/** Changes the Bundle's state and reconciles it, unless something new has been assigned since `seen` was read. */
export async function changeBundle(
  ports: Ports,
  seen: BundleState,
  change: (bundle: BundleState) => BundleState,
): Promise<void> {
  const isChanged = await ports.store
    .bundle(seen)
    .update((bundle) =>
      bundle?.lastSerial === seen.lastSerial && !isGone(bundle) && bundle.uid === seen.uid
        ? withRequeue(change(bundle), ports.now())
        : undefined,
    );
  if (!isChanged)
    throw new RefusedError(`${seen.name} got a new revision or assignment meanwhile. Look at it, and ask again.`);
  await reconcile(ports, [seen]);
}

/** Plans a Bundle whose content a command has let through. Undefined if the hub cannot be read, and it is left to the sweep. */
export async function planNow(ports: Ports, name: HubName): Promise<BundleState | undefined> {
  try {
    await syncWindowsOver(ports, name.namespace);
    await planBundle(ports, name);
    return await ports.store.bundle(name).read();
  } catch (error) {
    ports.log("warn", "reading the hub is left to the sweep", { error: errorMessage(error) });
    return undefined;
  }
}
