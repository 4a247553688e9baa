import { recorded, storedText } from "./fixtures.ts";

// Which Format a release keeps under which key, by the name of its export.

const ROWS: [RegExp, string][] = [
  [/^bundles#/, "BUNDLE_STATE_FORMAT"],
  [/^spokes#/, "SPOKE_STATE_FORMAT"],
  [/^deliveries#/, "DELIVERY_FORMAT"],
  [/^clusters#/, "CLUSTER_FORMAT"],
  [/^pause#/, "HOLDS_FORMAT"],
  [/^forwarder /, "HEARTBEAT_FORMAT"],
  [/^directory#/, "DIRECTORY_FORMAT"],
  [/^claims#.* upgraded$/, "UPGRADE_FORMAT"],
  [/^claims#/, "CLAIMANTS_FORMAT"],
  [/^unindexed#/, "UNINDEXED_FORMAT"],
  [/^endpoints#/, "ENDPOINT_FORMAT"],
  [/^grants#/, "GRANTS_FORMAT"],
  [/^former-pauses#/, "FORMER_PAUSE_FORMAT"],
  [/^agents#/, "AGENT_CONNECTION_FORMAT"],
  [/^sets#.*#bundles /, "BUNDLE_SET_FORMAT"],
  [/^sets#.*#spokes /, "SPOKE_SET_FORMAT"],
  [/^outboxes#/, "SPOKE_OUTBOX_FORMAT"],
  [/^requests#/, "REQUEST_COUNTS_FORMAT"],
  [/^record#/, "RECORD_ENTRY_FORMAT"],
];

const OBJECTS: [RegExp, string][] = [
  [/^bundles\/.*\/revisions\//, "CONTENT_FORMAT"],
  [/^bundles\/.*\/inventories\//, "INVENTORY_FORMAT"],
  [/^bundles\/.*\/values\//, "FOLLOWED_FORMAT"],
  [/^bundles\/.*\/files\//, "FILES_FORMAT"],
  [/^bundles\/.*\/renders\//, "RENDER_FORMAT"],
  [/^bundles\/.*\/hashes\//, "SPOKE_HASHES_FORMAT"],
  [/^bundles\/.*\/private\//, "PRIVATE_VALUES_FORMAT"],
  [/^bundles\/.*\/own\/.*\/releases$/, "OWN_RELEASES_FORMAT"],
  [/^bundles\/.*\/own\//, "OWN_RENDER_FORMAT"],
  [/^bundles\/.*\/rows\//, "BUNDLE_STATE_FORMAT"],
  [/^spokes\//, "FORMER_SPOKE_FORMAT"],
  [/^definitions\//, "DEFINITIONS_FORMAT"],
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
  const place = `${partition} ${sort}`;
  const [, formatName] = ROWS.find(([pattern]) => pattern.test(place));
  return { place, formatName, text };
}

export function objectRecord(key: string, text: string): StoredRecord {
  const [, formatName] = OBJECTS.find(([pattern]) => pattern.test(key));
  // The rounds of audits and of rollouts share a prefix.
  const isAuditRound = formatName === "ROUND_FORMAT" && text.includes('"isReported"');
  if (isAuditRound) return { place: key, formatName: "AUDIT_ROUND_FORMAT", text };
  // So do kubeconfigs, which are text, and agents' keys.
  const isAgentKeys = formatName === "KUBECONFIG_FORMAT" && text.includes('"value":{');
  return { place: key, formatName: isAgentKeys ? "AGENT_KEYS_FORMAT" : formatName, text };
}

/** The table and the bucket that `record.ts` saved. */
export const fleetRecords = (commit: string): StoredRecord[] => [
  ...recorded(commit, "table").map(([partition, sort, body]) => rowRecord(partition, sort, storedText(body))),
  ...recorded(commit, "bucket").map(([key, body]) => objectRecord(key, storedText(body))),
];

/** The single records that `record-sample.ts` or `record-newest.ts` saved. */
export const sampleRecords = (commit: string): StoredRecord[] =>
  recorded(commit, "sample").map(([place, formatName, body]) => ({ place, formatName, text: storedText(body) }));
