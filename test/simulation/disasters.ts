import { HOUR_MS, MINUTE_MS } from "../../shared/api/units.ts";
import { goalOf } from "./convergence.ts";
import { FUNCTIONS } from "./functions.ts";
import { BUNDLES, describe, placeOf, SPOKES, versionOf } from "./intent.ts";
import { LODGER } from "./neighbour.ts";
import { type Operator, onHub } from "./operator.ts";
import type { World } from "./world.ts";

/** Strikes a fleet at rest. A backfill follows, and then the check that it answers with. */
export type Disaster = (world: World, operator: Operator) => Promise<() => void>;

export const loseTable: Disaster = async (world, operator) => {
  const { referee } = world;
  // A rollback is kept only in the table. Its Bundle is held, and then the operator approves what the hub has.
  const isRolledBack = BUNDLES.some(
    (name) => describe(goalOf(world, operator, name)) !== describe(operator.wish(name).contents),
  );
  const { changes } = referee;
  // Nobody audits the neighbour's namespace here, so its object may still be missing from a rebuilt cluster.
  const hasLodger = () => world.cluster(SPOKES[0]).get(LODGER) !== undefined;
  const hadLodger = hasLodger();
  world.trace("WORLD empties the table");
  world.table.clear();
  for (const bundle of BUNDLES) {
    referee.record(bundle).states.push(operator.wish(bundle).contents);
    for (const spoke of SPOKES) operator.abandon(bundle, spoke);
  }
  await world.invoke("sweep", FUNCTIONS.sweep);
  await world.clock.sleep(10 * MINUTE_MS);
  const owed = () => Number(!hadLodger && hasLodger());
  if (referee.changes !== changes + owed()) referee.broken("Never backwards", "losing the table undid a rollback");
  return () => {
    if (!isRolledBack && referee.changes !== changes + owed())
      referee.broken("Minimal", "rebuilding the table changed a spoke");
  };
};

/** The Bundles vanish, and come back with new UIDs from a backup that lacks all but one of their objects. */
export const restoreHub: Disaster = async (world, operator) => {
  const { hub, referee, dice, clock } = world;
  const { deletes } = referee;
  const bundles = BUNDLES.filter((name) => operator.wish(name).exists);
  world.trace("WORLD loses the hub");
  for (const bundle of bundles) {
    hub.put(onHub("Bundle", bundle), { metadata: { finalizers: [] } });
    operator.deleteBundle(bundle);
    operator.edit(bundle, Object.fromEntries(Object.entries(operator.wish(bundle).contents).slice(0, 1)));
  }
  await clock.sleep(dice.span(1, HOUR_MS));
  for (const bundle of bundles) operator.createBundle(bundle);
  return () => {
    if (referee.deletes !== deletes) referee.broken("Never deletes on doubt", "restoring the hub deleted an object");
  };
};

/** While a Bundle is rolled back, the table is lost, or the Bundle vanishes and comes back. The hub has the bad content. */
export const strikeAfterRollback: Disaster = async (world, operator) => {
  const { hub, referee, dice, clock } = world;
  const isPlain = (name: string) => !referee.record(name).hasWaves && !referee.record(name).dependsOn;
  const bundle = BUNDLES.find((name) => operator.wish(name).exists && isPlain(name));
  if (!bundle) return () => {};
  const objects = Object.keys(operator.wish(bundle).contents);
  operator.edit(bundle, Object.fromEntries(objects.map((object) => [object, "regretted"])));
  await clock.sleep(10 * MINUTE_MS);
  if (!(await operator.rollBack(bundle, dice.chance(0.5)))) return () => {};
  await clock.sleep(10 * MINUTE_MS);

  if (dice.chance(0.5)) return loseTable(world, operator);
  world.trace("WORLD loses the hub");
  hub.put(onHub("Bundle", bundle), { metadata: { finalizers: [] } });
  operator.deleteBundle(bundle);
  await clock.sleep(dice.span(1, HOUR_MS));
  operator.createBundle(bundle);
  await clock.sleep(10 * MINUTE_MS);
  const isRegretted = (spoke: string) =>
    operator.selects(bundle, spoke) &&
    objects.some((object) => versionOf(world.cluster(spoke).get(placeOf(object))) === "regretted");
  if (SPOKES.some(isRegretted)) referee.broken("Never backwards", "restoring the hub undid a rollback");
  return () => {};
};
