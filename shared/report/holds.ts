import { someNames } from "../api/some-names.ts";
import { kubernetesTime } from "../api/units.ts";
import type { HoldReason } from "../model/reasons.ts";
import type { PauseInForce } from "../rollout/holds/pauses.ts";
import type { ClosedWindow } from "../rollout/holds/windows.ts";
import { type Assessment, holdOn } from "../rollout/spokes/assess.ts";
import type { UnmetDependency } from "../rollout/spokes/dependencies.ts";
import type { Hold } from "../rollout/spokes/hold.ts";

// The words for what holds a spoke.

const PAUSED = {
  Owner: "on its owner's side, the Spoke was",
  Spoke: "the Spoke was",
  Namespace: "all deliveries were",
  Bundle: "the Bundle was",
};

/** What a Bundle's state is while spokes are held for this reason. Of several reasons, the one that is listed first here is shown. */
export const STATE_WHILE_HELD: Record<HoldReason, "Reconciling" | "Held"> = {
  DependencyNotReady: "Reconciling",
  Paused: "Held",
  WindowClosed: "Held",
};

export function describePause(pause: PauseInForce): string {
  switch (pause.of) {
    case "SpokeSpec":
      return "the Spoke has spec.paused";
    case "BundleSpec":
      return "the Bundle has spec.paused";
    case "Comeback":
      return "the Bundle has come back, and its content waits to be checked or approved";
    default: {
      const until = pause.untilMs === undefined ? "" : ` until ${kubernetesTime(pause.untilMs)}`;
      return `${PAUSED[pause.of]} paused by ${pause.by}${until}${pause.reason ? ` (${pause.reason})` : ""}`;
    }
  }
}

export function describeWindow(window: ClosedWindow): string {
  if ("fault" in window) return window.fault;
  const held = `it is held by DeliveryWindow ${window.name}`;
  if (window.opensMs === undefined) return `${held}, and no window allows a delivery again`;
  return `${held} until ${window.mayStayClosed ? "after " : ""}${kubernetesTime(window.opensMs)}`;
}

function describeDependency({ name, why }: UnmetDependency): string {
  const sentences = {
    Absent: `it depends on ${name}, and there is no such Bundle`,
    Unreadable: `it depends on ${name}, whose state cannot be read`,
    NotSelected: `it depends on ${name}, which does not select it. Select it there too, or move ${name} from dependsOn to after`,
    NotHealthy: `${name} is not healthy here yet`,
    ChangeDue: `${name} has a change for it that goes first`,
    SameCommit: `the same commit changes ${name}, and that has not arrived here yet`,
  };
  return sentences[why];
}

export function describeHold(hold: Hold): string {
  switch (hold.reason) {
    case "Paused":
      return describePause(hold.pause);
    case "WindowClosed":
      return describeWindow(hold.window);
    case "DependencyNotReady":
      return describeDependency(hold.dependency);
  }
}

/** For a wave that waits only for these held spokes. The first one's hold ends soonest, at `untilMs`. */
export function describeHeldWave(spokes: Assessment[], untilMs: number | undefined): string {
  const hold = spokes[0] && holdOn(spokes[0]);
  if (hold?.reason !== "Paused") return `${someNames(spokes)}: ${hold && describeHold(hold)}`;
  const paused = `${someNames(spokes)} ${spokes.length > 1 ? "are" : "is"} paused`;
  const endsByItself = untilMs !== undefined && !spokes.some(({ spoke }) => spoke.isPaused);
  return endsByItself ? `${paused} until ${kubernetesTime(untilMs)}` : paused;
}
