import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import type { EventDetail, HubIdentity } from "../../api/events.ts";
import { isGone } from "../../model/bundle-state.ts";
import type { Ports } from "../ports.ts";
import { setsAffectedBy, syncSet } from "../sets/triggers.ts";
import { planBundle, planUnlessCrashed } from "./plan-bundle.ts";
import { planGrants } from "./plan-grants.ts";
import { planSpokes } from "./plan-spoke.ts";
import { PlannerOutOfTime } from "./planning-attempt.ts";
import { welcomeAgents } from "./returning-agents.ts";
import { syncWindowsOver } from "./sync-windows.ts";

/** An object of our own kinds that has to be planned. */
type Affected = Pick<HubIdentity, "name"> & { kind: Exclude<HubIdentity["kind"], "ConfigMap" | "Secret"> };

/** The work that this invocation could not finish. */
interface Undone {
  /** The changed objects for which planning failed. */
  failed: Set<HubIdentity>;
  /** The Bundles that there was no time for. */
  late: HubIdentity[];
}

const PARALLEL_NAMESPACES = 3;

/** The `plan` function: acts on a batch of the forwarder's events. Returns the events that SQS has to redeliver. */
export async function handlePlan(ports: Ports, events: EventDetail[]): Promise<EventDetail[]> {
  const served = events
    .flatMap(({ changed }) => changed)
    .filter(({ namespace }) => ports.namespaces.includes(namespace));
  const undone: Undone = { failed: new Set(), late: [] };
  const crashed: (() => Promise<unknown>)[] = [];
  const planOne = async ([namespace, changed]: [string, HubIdentity[]]): Promise<void> => {
    try {
      crashed.push(...(await planNamespace(ports, namespace, changed, undone)));
    } catch (error) {
      ports.log("warn", "planning failed and will be tried again", { namespace, error: errorMessage(error) });
      for (const identity of changed) undone.failed.add(identity);
    }
  };
  // Side by side, so that one team's slow host does not keep another's edit waiting.
  await pMap(
    Map.groupBy(served, (identity) => identity.namespace),
    planOne,
    { concurrency: PARALLEL_NAMESPACES },
  );
  for (const { heartbeat } of events) {
    if (!heartbeat) continue;
    ports.count("ForwarderHeartbeats", 1);
    // CloudWatch charges for each hour in which a metric is sent, even as zero.
    if (heartbeat.droppedEdits > 0) ports.count("DroppedAtGate1", heartbeat.droppedEdits);
    await ports.store.heartbeat().update(() => ({ heardMs: ports.now() }));
  }
  for (const planCrashed of crashed) await planCrashed();
  const { failed, late } = undone;
  if (late.length === 0) return events.filter(({ changed }) => changed.some((identity) => failed.has(identity)));
  // SQS redelivers only after minutes, so Bundles that ran out of time are published as new events. If anything
  // failed, let SQS redeliver the whole batch instead: publishing too would duplicate events on each retry.
  if (failed.size > 0) return events;
  await ports.messengers.handBack(late);
  return [];
}

/** Returns the work on Bundles that have crashed a planner before. The caller does it last. */
async function planNamespace(
  ports: Ports,
  namespace: string,
  changed: HubIdentity[],
  { failed, late }: Undone,
): Promise<(() => Promise<unknown>)[]> {
  await ports.store.upgrade(namespace, ports.now());
  const affected = await findAffected(ports, namespace, changed);
  const affectedNames = (kind: Affected["kind"]): string[] => [
    ...new Set([...affected.values()].flat().flatMap((other) => (other.kind === kind ? [other.name] : []))),
  ];
  const noteFailure = (kind: string, names: string[], work: Promise<unknown>): Promise<unknown> =>
    work.catch((error: unknown) => {
      if (error instanceof PlannerOutOfTime && kind === "Bundle") {
        late.push(...names.map((name): HubIdentity => ({ kind, namespace, name })));
        return;
      }
      ports.log("warn", "planning failed and will be tried again", {
        namespace,
        kind,
        name: names[0],
        error: errorMessage(error),
      });
      for (const [identity, others] of affected) {
        if (others.some((other) => other.kind === kind && names.includes(other.name))) failed.add(identity);
      }
    });
  for (const { kind, name } of await setsAffectedBy(ports, namespace, changed)) {
    await syncSet(ports, kind, { namespace, name }).catch((error: unknown) => {
      ports.log("warn", "planning failed and will be tried again", {
        namespace,
        kind,
        name,
        error: errorMessage(error),
      });
      for (const identity of changed) failed.add(identity);
    });
  }
  if ([...affected.values()].some((others) => others.length > 0)) await syncWindowsOver(ports, namespace);
  const spokes = affectedNames("Spoke");
  await noteFailure("Spoke", spokes, planSpokes(ports, namespace, spokes));
  const agents = affectedNames("Agent");
  if (agents.length > 0) await noteFailure("Agent", agents, welcomeAgents(ports, namespace, agents));
  const grants = affectedNames("SpokeGrant");
  if (grants.length > 0) await noteFailure("SpokeGrant", grants, planGrants(ports, namespace));
  const bundles = affectedNames("Bundle");
  const plan = (name: string): Promise<unknown> =>
    noteFailure("Bundle", [name], planUnlessCrashed(ports, { namespace, name }));
  const outcomes = await pMap(bundles, plan, { concurrency: 2 });
  for (const hasChanged of outcomes) if (hasChanged === false) ports.count("DroppedAtGate2", 1);
  return bundles
    .filter((_, index) => outcomes[index] === "Deferred")
    .map((name) => () => noteFailure("Bundle", [name], planBundle(ports, { namespace, name })));
}

/** For each changed object, the Bundles and Spokes that read it. */
async function findAffected(
  { store }: Ports,
  namespace: string,
  changed: HubIdentity[],
): Promise<Map<HubIdentity, Affected[]>> {
  const hasSources = changed.some(({ kind }) => kind === "ConfigMap" || kind === "Secret");
  const bundles = hasSources ? await store.directory.outlines(namespace) : [];
  const readers = ({ kind, name }: HubIdentity): Affected[] =>
    bundles
      .filter((bundle) => !isGone(bundle) && `${kind}/${name}` in bundle.inputVersions)
      .map((bundle) => ({ kind: "Bundle", name: bundle.name }));
  // The forwarder names the Spoke itself when a kubeconfig changes. Spokes are searched only for a Secret that no Bundle reads.
  const hasUnreadSecret = changed.some((identity) => identity.kind === "Secret" && readers(identity).length === 0);
  const spokes = hasUnreadSecret ? await store.spokes(namespace) : [];
  const affectedBy = (identity: HubIdentity): Affected[] => {
    const { kind, name } = identity;
    if (kind !== "ConfigMap" && kind !== "Secret") return [{ kind, name }];
    const users = kind === "Secret" ? spokes.filter(({ secret }) => secret?.name === name) : [];
    return [...readers(identity), ...users.map((spoke): Affected => ({ kind: "Spoke", name: spoke.name }))];
  };
  return new Map(changed.map((identity) => [identity, affectedBy(identity)]));
}
