import type { HubName } from "../../api/names.ts";
import type { SetKind } from "../../api/sets.ts";
import { qualifiedName } from "../../model/marks.ts";
import type { Ports } from "../ports.ts";
import { publishSetStatus } from "../publish-sets.ts";
import { untilCurrent } from "./set-row.ts";

/** Plans a set and publishes its status. That is tried after a failure too, since such a set is no longer Ready. */
export async function syncAndPublish(
  ports: Ports,
  kind: SetKind,
  name: HubName,
  attempt: () => Promise<void>,
): Promise<void> {
  try {
    await untilCurrent(`the ${kind} ${qualifiedName(name)}`, attempt);
  } catch (error) {
    await publishSetStatus(ports, kind, name).catch(() => {});
    throw error;
  }
  await publishSetStatus(ports, kind, name);
}
