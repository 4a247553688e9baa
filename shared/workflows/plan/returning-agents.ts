import pMap from "p-map";
import type { SpokeState } from "../../model/spoke.ts";
import { probe } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { requeueForSpokes } from "../reconcile/requeue.ts";
import { advanceAgentKeys } from "./agents.ts";

/** For agents that have just signed in. One that was away catches up now, and not at the next sweep. */
export async function welcomeAgents(ports: Ports, namespace: string, names: string[]): Promise<void> {
  const welcome = async (spoke: SpokeState): Promise<SpokeState | undefined> => {
    await advanceAgentKeys(ports, spoke);
    return spoke.contact && !spoke.contact.error ? spoke : probe(ports, spoke);
  };
  const spokes = await pMap(await ports.store.spokesNamed(namespace, names), welcome, { concurrency: 10 });
  await requeueForSpokes(
    ports,
    namespace,
    spokes.filter((spoke) => spoke !== undefined),
  );
}
