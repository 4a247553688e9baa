import { activePause } from "../model/holds.ts";
import { agentOf, grantOf, type SpokeState } from "../model/spoke.ts";
import { spokePause } from "../rollout/holds/pauses.ts";
import { isoTime } from "./bundle-report.ts";
import { describePause } from "./holds.ts";

/** What `spoke list -o json` prints. It holds neither values nor credentials. */
export interface ListedSpoke extends Pick<SpokeState, "name" | "labels" | "clusterUID" | "isPaused"> {
  /** As of the last contact. `new` has not been contacted. */
  state: "reachable" | "unreachable" | "new";
  message?: string;
  /** When an audit last covered all its Bundles. */
  verifiedAt?: string;
  /** Who ran `hashgate pause`, which `resume` lifts. Absent for `spec.paused` and for an owner's pause. */
  pausedBy?: string;
  /** Who paused it, until when and why. */
  pause?: string;
  /** Of a Spoke that is reached through an agent: whether that has its own key yet, or is changing to another. */
  agent?: "enrolling" | "rotating" | "enrolled";
  /** Of a granted Spoke: whose it is, and the account that Bundles act as. */
  grant?: ReturnType<typeof grantOf>;
}

export function listedSpoke(spoke: SpokeState): ListedSpoke {
  const { name, labels, clusterUID, access, contact, auditedMs } = spoke;
  const pause = activePause(spoke.pause, Date.now());
  const [agent, inForce] = [agentOf(spoke), spokePause(spoke, Date.now())];
  const problem = "error" in access ? access.error : contact?.error;
  return {
    name,
    labels,
    clusterUID,
    isPaused: inForce !== undefined,
    pausedBy: pause?.by,
    pause: inForce && describePause(inForce),
    state: problem ? "unreachable" : contact ? "reachable" : "new",
    verifiedAt: auditedMs === undefined ? undefined : isoTime(auditedMs),
    message: spoke.conflict ?? problem?.message,
    agent: agent && (agent.isPrinted ? "enrolling" : agent.nextPublicKey ? "rotating" : "enrolled"),
    grant: grantOf(spoke),
  };
}
