import * as z from "zod";
import { hashJson } from "../../json/hash.ts";
import { releasesFromV2 } from "./releases-from-v2.ts";
import { remotesFromV2 } from "./remotes-from-v2.ts";

// A Bundle's row, from version 2 to version 3.

const record = z.looseObject({});

const statusV2 = z.looseObject({
  wave: z.string().optional(),
  spokes: z.looseObject({ drifted: z.int(), degraded: z.int().default(0) }).optional(),
  conditions: z.array(z.looseObject({ type: z.string(), status: z.string(), reason: z.string() })).default([]),
});

const bundleStateV2 = z.looseObject({
  lastRevision: z.int(),
  lastSerial: z.int().default(0),
  history: z.array(
    z.looseObject({ number: z.int(), serial: z.int().optional(), atMs: z.number(), outcome: z.string() }),
  ),
  reconciledMs: z.number(),
  stall: z.looseObject({ reason: z.string() }).optional(),
  pause: record.optional(),
  execution: record.optional(),
  alarms: record.optional(),
  outbox: record.optional(),
  status: statusV2,
});

type BundleStateV2 = z.infer<typeof bundleStateV2>;

/** Version 2 worked this out from the row each time. Executions, rounds and conflicts that were stored then still name it. */
function planHashV2({ lifecycle, lastRevision, lastSerial, policy }: BundleStateV2): string {
  return hashJson([lifecycle, lastRevision, policy ?? null, ...(lastSerial > lastRevision ? [lastSerial] : [])]);
}

/** A row that has no outbox is from before there were notices. What its status already says is no news. */
function firstOutbox({ history, lastRevision, reconciledMs, status }: BundleStateV2): object {
  const seen = history.find(({ atMs }) => atMs <= reconciledMs);
  const { wave = "", spokes, conditions } = status;
  const reason = conditions[0]?.reason;
  const isStalled = conditions.some((condition) => condition.type === "Stalled" && condition.status === "True");
  const ongoing = [
    history[0]?.outcome === "Halted" && `Halted ${lastRevision} ${wave}`,
    history[0]?.outcome !== "Halted" && isStalled && reason !== "RolledBack" && `Stalled ${lastRevision} ${reason}`,
    reason === "AwaitingApproval" && `AwaitingApproval ${lastRevision} ${wave}`,
    spokes?.drifted && "Drifted",
    spokes?.degraded && "Degraded",
  ].filter((key) => typeof key === "string");
  return { serial: seen?.serial ?? seen?.number ?? 0, ongoing, notices: [], failures: [] };
}

/** Such a chart now renders. An upgrade must write nothing to a spoke, so its Bundle is paused instead. */
function randomFieldsFromV2({ stall, pause, reconciledMs }: BundleStateV2): object {
  if (stall?.reason !== "RandomFields") return {};
  const reason = "its chart generates values, which no longer stalls it";
  return {
    stall: { ...stall, reason: "RenderFailed" },
    pause: pause ?? { by: "the upgrade", atMs: reconciledMs, reason },
  };
}

export function bundleStateFromV2(stored: unknown): unknown {
  const old = bundleStateV2.parse(stored);
  const { execution, alarms, outbox } = old;
  return {
    ...record.parse(stored),
    ...remotesFromV2(stored),
    ...releasesFromV2(stored),
    ...randomFieldsFromV2(old),
    labels: old.labels ?? {},
    commits: [],
    drops: old.drops ?? 0,
    awaitsSiblings: old.awaitsSiblings ?? false,
    operations: old.operations ?? [],
    lastSerial: Math.max(old.lastSerial, old.lastRevision),
    planId: planHashV2(old),
    execution: execution && { ...execution, planId: execution.planHash },
    alarms: alarms && { ...alarms, planId: alarms.planHash, problems: alarms.troubles },
    outbox: { ...(outbox ? { ...outbox, ongoing: outbox.standing } : firstOutbox(old)), statuses: [] },
  };
}
