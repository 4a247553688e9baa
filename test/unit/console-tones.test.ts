import { expect, it } from "vitest";
import { bundleState, cellName } from "../../console/data/tones.ts";

it.each([
  ["Paused", "Paused"],
  ["WindowClosed", "Window closed"],
  ["RolledBack", "Rolled back"],
  ["AwaitingApproval", "Needs approval"],
  ["ChangeHalted", "Change halted"],
])("names what is held for the reason %s", (reason, name) => {
  expect([cellName({ tone: "held", reason }), bundleState({ state: "Held", reason }).name]).toEqual([name, name]);
});
