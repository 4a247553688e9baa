import { recorded, storedText } from "./fixtures.ts";

// Which Format a release keeps under which key, by the name of its export.

const ROWS = {
  bundles: "BUNDLE_STATE_FORMAT",
  spokes: "SPOKE_STATE_FORMAT",
  deliveries: "DELIVERY_FORMAT",
  clusters: "CLUSTER_FORMAT",
  pause: "HOLDS_FORMAT",
  forwarder: "HEARTBEAT_FORMAT",
  directory: "DIRECTORY_FORMAT",
  claims: "CLAIMANTS_FORMAT",
  endpoints: "ENDPOINT_FORMAT",
  grants: "GRANTS_FORMAT",
};

const OBJECTS: [RegExp, string][] = [
  [/^bundles\/.*\/revisions\//, "CONTENT_FORMAT"],
  [/^bundles\/.*\/inventories\//, "INVENTORY_FORMAT"],
  [/^bundles\/.*\/values\//, "FOLLOWED_FORMAT"],
  [/^bundles\/.*\/files\//, "FILES_FORMAT"],
  [/^bundles\/.*\/renders\//, "RENDER_FORMAT"],
  [/^bundles\/.*\/hashes\//, "SPOKE_HASHES_FORMAT"],
  [/^bundles\/.*\/private\//, "PRIVATE_VALUES_FORMAT"],
  [/^apis\//, "APIS_FORMAT"],
  [/^credentials\//, "KUBECONFIG_FORMAT"],
  [/^scratch\/rounds\//, "ROUND_FORMAT"],
  [/^scratch\/audits\/.*\/spokes$/, "AUDIT_SPOKES_FORMAT"],
  [/^scratch\/audits\/.*\/\d+$/, "AUDIT_FINDINGS_FORMAT"],
  [/^scratch\/audits\/.*\/done$/, "AUDIT_END_FORMAT"],
];

export interface StoredRecord {
  place: string;
  formatName: string;
  text: string;
}

export function rowRecord(partition: string, sort: string, text: string): StoredRecord {
  return { place: `${partition} ${sort}`, formatName: ROWS[partition.split("#")[0]], text };
}

export function objectRecord(key: string, text: string): StoredRecord {
  const [, formatName] = OBJECTS.find(([pattern]) => pattern.test(key));
  // The rounds of audits and of rollouts share a prefix.
  const isAuditRound = formatName === "ROUND_FORMAT" && text.includes('"isReported"');
  return { place: key, formatName: isAuditRound ? "AUDIT_ROUND_FORMAT" : formatName, text };
}

/** The table and the bucket that `record.ts` saved. */
export const fleetRecords = (commit: string): StoredRecord[] => [
  ...recorded(commit, "table").map(([partition, sort, body]) => rowRecord(partition, sort, storedText(body))),
  ...recorded(commit, "bucket").map(([key, body]) => objectRecord(key, storedText(body))),
];

/** The single records that `record-sample.ts` saved. */
export const sampleRecords = (commit: string): StoredRecord[] =>
  recorded(commit, "sample").map(([place, formatName, body]) => ({ place, formatName, text: storedText(body) }));
