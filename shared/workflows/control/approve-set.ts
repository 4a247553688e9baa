import { errorMessage } from "../../api/error-message.ts";
import type { RequestFor } from "../../api/requests.ts";
import { EVERY_SPOKE, withEntries } from "../../model/record.ts";
import type { Signature } from "../../model/revision.ts";
import type { Ports } from "../ports.ts";
import { SetRow, untilCurrent } from "../sets/set-row.ts";
import { syncSet } from "../sets/triggers.ts";
import { type CommandResult, RefusedError } from "./command.ts";

/** Approves the deletions that wait now, by name, so that a later and larger one is not covered. */
export async function approveSet(
  ports: Ports,
  { namespace, kind, name }: RequestFor<"approveSet">,
  approval: Signature,
): Promise<CommandResult> {
  const handle = ports.store.sets.row(kind, { namespace, name });
  await untilCurrent(`the ${kind} ${name}`, async () => {
    const row = new SetRow(ports, kind, handle);
    const set = await row.read();
    if (!set) throw new RefusedError(`there is no ${kind} ${name} in ${namespace}`);
    if (!set.heldDeletions) throw new RefusedError(`nothing of the ${kind} ${name} is waiting for approval`);
    const message = `Approved that the ${kind} ${name} deletes ${set.heldDeletions.names.join(", ")}`.slice(0, 2000);
    const entry = { kind: "Approval", ...approval, message, reach: EVERY_SPOKE } as const;
    await row.update(withEntries({ ...set, heldDeletions: { ...set.heldDeletions, approval } }, entry));
  });
  const approved = `approved deleting ${handle.last?.heldDeletions?.names.join(", ")}`;
  try {
    await syncSet(ports, kind, { namespace, name });
    return { message: approved };
  } catch (error) {
    ports.log("warn", "writing to the hub is left to the sweep", { error: errorMessage(error) });
    return { message: `${approved}. That happens once the hub can be written to` };
  }
}
