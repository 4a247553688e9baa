import { deepStrictEqual } from "node:assert";
import { policy } from "../../shared/api/bundle-policy.ts";
import { BUNDLE_STATE_FORMAT, newBundleState } from "../../shared/model/bundle-state.ts";
import { DELIVERY_FORMAT, newDelivery } from "../../shared/model/delivery.ts";
import { rolloutOf } from "../../shared/model/revision.ts";
import { SPOKE_STATE_FORMAT } from "../../shared/model/spoke.ts";
import { wavesOf } from "../../shared/rollout/releases/waves.ts";

// Stored records for table tests of the pure decisions. Each is checked against the model's own schema.

export const NOW = 1_000_000;

/** @throws if the record lacks a field, or has one that the schema does not know */
function strictly({ schema }, record: object) {
  const plain = JSON.parse(JSON.stringify(record));
  deepStrictEqual(schema.parse(plain), plain);
  return plain;
}

export const revision = (number: number, fields: object = {}) => ({
  number,
  serial: number,
  key: `key-${number}`,
  hash: `hash-${number}`,
  sizeBytes: 1,
  atMs: 1000 * number,
  cause: "test",
  outcome: "InProgress",
  passed: [],
  approvals: [],
  ...fields,
});

export const succeeded = (number: number, fields: object = {}) =>
  revision(number, { outcome: "Succeeded", passed: "All", ...fields });

export const assignment = (number: number, fields: object = {}) => ({ ...rolloutOf(revision(number)), ...fields });

/**
 * A live Bundle whose revision 2 is under way, after revision 1 has reached every spoke. Each wave has been released the
 * last revision that passed it, unless `fields.waves` says otherwise.
 */
export function bundleState(spec: object = {}, { waves = {}, ...fields } = {}) {
  const history = fields.history ?? [revision(2), succeeded(1)];
  const bundle = {
    ...newBundleState({ namespace: "hashgate", name: "shop" }),
    lifecycle: "Live",
    planId: "plan",
    policy: policy.parse({ spokeSelector: {}, ...spec }),
    firstRevision: 1,
    lastRevision: history[0].number,
    lastSerial: history[0].serial,
    history,
    ...fields,
  };
  for (const { name } of wavesOf(bundle).filter(({ isGated }) => isGated)) {
    const released = history.find(({ passed }) => passed === "All" || passed.includes(name));
    bundle.waves[name] = { released: released && rolloutOf(released), ...waves[name] };
  }
  return strictly(BUNDLE_STATE_FORMAT, bundle);
}

export const spokeState = (name: string, fields: object = {}) =>
  strictly(SPOKE_STATE_FORMAT, {
    namespace: "hashgate",
    name,
    uid: name,
    labels: {},
    values: {},
    isPaused: false,
    access: { credentialsKey: name },
    accessHash: name,
    endpointHash: name,
    fingerprint: name,
    clusterUID: "cluster",
    ...fields,
  });

export const inventory = (fields: object = {}) => ({
  key: "inventory",
  clusterUID: "cluster",
  revision: 2,
  objectCount: 1,
  summary: { driftCount: 0, firstDrifts: [], notes: [], hasUnpruned: false },
  sent: [],
  ...fields,
});

export const deliveryState = (fields: object = {}) => strictly(DELIVERY_FORMAT, { ...newDelivery("eu-1"), ...fields });

/** A delivery that holds revision 2. */
export const appliedDelivery = (fields: object = {}, inventoryFields: object = {}) =>
  deliveryState({
    admitted: assignment(2),
    contents: { state: "Applied", hash: "hash-2", atMs: 0, inventory: inventory(inventoryFields) },
    ...fields,
  });
