import { activePause } from "../model/holds.ts";
import { agentOf, grantOf, type SpokeState } from "../model/spoke.ts";
import { isoTime } from "./bundle-report.ts";

/** What `spoke list -o json` prints. It holds neither values nor credentials. */
export interface ListedSpoke extends Pick<SpokeState, "name" | "labels" | "clusterUID" | "isPaused"> {
  /** As of the last contact. `new` has not been contacted. */
  state: "reachable" | "unreachable" | "new";
  message?: string;
  /** When an audit last covered all its Bundles. */
  verifiedAt?: string;
  /** Who ran `hashgate pause`, which `resume` lifts. Absent for `spec.paused` and for an owner's pause. */
  pausedBy?: string;
  /** Of a Spoke that is reached through an agent: whether that has its own key yet, or is changing to another. */
  agent?: "enrolling" | "rotating" | "enrolled";
  /** Of a granted Spoke: whose it is, and the account that Bundles act as. */
  grant?: ReturnType<typeof grantOf>;
}

export function listedSpoke(spoke: SpokeState): ListedSpoke {
  const { name, labels, clusterUID, isPaused, access, contact, auditedMs } = spoke;
  const [pause, ownerPause] = [spoke.pause, spoke.ownerPause].map((each) => activePause(each, Date.now()));
  const agent = agentOf(spoke);
  const problem = "error" in access ? access.error : contact?.error;
  return {
    name,
    labels,
    clusterUID,
    isPaused: isPaused || (pause ?? ownerPause) !== undefined,
    pausedBy: pause?.by,
    state: problem ? "unreachable" : contact ? "reachable" : "new",
    verifiedAt: auditedMs === undefined ? undefined : isoTime(auditedMs),
    message: spoke.conflict ?? problem?.message,
    agent: agent && (agent.isPrinted ? "enrolling" : agent.nextPublicKey ? "rotating" : "enrolled"),
    grant: grantOf(spoke),
  };
}
