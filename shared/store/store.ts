import { LRUCache } from "lru-cache";
import type { HubName } from "../api/names.ts";
import { SECOND_MS } from "../api/units.ts";
import { BUNDLE_STATE_FORMAT, type BundleState, isGone } from "../model/bundle-state.ts";
import { DELIVERY_FORMAT, type Delivery } from "../model/delivery.ts";
import { GRANTS_FORMAT, type Grant } from "../model/grants.ts";
import { FORMER_PAUSE_FORMAT, type FormerPause, HOLDS_FORMAT, type Holds, NO_HOLDS } from "../model/holds.ts";
import { REQUEST_COUNTS_FORMAT, type RequestCounts, SPOKE_OUTBOX_FORMAT, type SpokeOutbox } from "../model/outbox.ts";
import {
  AGENT_CONNECTION_FORMAT,
  type AgentConnection,
  CLUSTER_FORMAT,
  type ClusterRecord,
  ENDPOINT_FORMAT,
  type EndpointRecord,
  HEARTBEAT_FORMAT,
  UPGRADE_FORMAT,
} from "../model/small-records.ts";
import { FORMER_SPOKE_FORMAT, rendersAlike, SPOKE_STATE_FORMAT, type SpokeState, spokeHash } from "../model/spoke.ts";
import { decodeListedBundle, withVersion } from "./bundle-rows.ts";
import { CachedBlobs } from "./cached-blobs.ts";
import { ClaimIndex } from "./claim-index.ts";
import { Directory } from "./directory.ts";
import { expiringAfter } from "./expiry.ts";
import { buildIndexes } from "./indexes-from-v1.ts";
import { joinedCalls, joinedReads } from "./joined-reads.ts";
import * as keys from "./keys.ts";
import { TableWithLargeRows } from "./large-rows.ts";
import { RecordRows } from "./record.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import { SetRows } from "./sets.ts";
import { type Bucket, type Row, type RowKey, type Table, withoutWrites } from "./storage.ts";

/** A row that is read by its key costs a whole unit, and a query one for every 4 kB, in each of four partitions. */
const MIN_ROWS_FOR_QUERIES = 16;

/** What a worker reads once it holds a delivery's lease. */
export interface DeliveryContext {
  bundle?: BundleState;
  spoke?: SpokeState;
  holds: Holds;
}

/** Typed access to the table and the bucket. One instance lives as long as its process, so that its caches are used. */
export class Store extends CachedBlobs {
  readonly directory: Directory;
  readonly claimIndex: ClaimIndex;
  readonly sets: SetRows;
  readonly record: RecordRows;
  readonly #table: Table;
  readonly #readJoined: Table["getMany"];
  readonly #spokeReaders = new Map<string, () => Promise<SpokeState[]>>();
  readonly #upgrades = new Map<string, Promise<number>>();
  readonly #recentBundles = new LRUCache<string, BundleState[]>({
    max: 10,
    ...expiringAfter(10 * SECOND_MS),
    fetchMethod: (namespace) => this.bundles(namespace),
    ignoreFetchAbort: true,
  });

  constructor(table: Table, bucket: Bucket) {
    super(bucket);
    this.#table = new TableWithLargeRows(table, bucket);
    this.#readJoined = joinedReads(this.#table);
    this.record = new RecordRows(this.#table);
    this.sets = new SetRows(this.#table, this.record);
    this.directory = new Directory(this.#table);
    this.claimIndex = new ClaimIndex(this.#table, this.#readJoined, this);
  }

  /** A store that keeps nothing in the bucket. */
  forPreview(): Store {
    return new Store(this.#table, withoutWrites(this.bucket));
  }

  /**
   * A function calls this before it relies on the namespace's directory or claim index. It reads once in each process, and
   * returns when the namespace was upgraded.
   */
  upgrade(namespace: string, nowMs: number): Promise<number> {
    const upgrading =
      this.#upgrades.get(namespace) ??
      this.#upgradeOnce(namespace, nowMs).catch((error: unknown) => {
        this.#upgrades.delete(namespace);
        throw error;
      });
    this.#upgrades.set(namespace, upgrading);
    return upgrading;
  }

  async #upgradeOnce(namespace: string, nowMs: number): Promise<number> {
    const row = new RowHandle(this.#table, keys.claimantsKey(namespace, "upgraded"), UPGRADE_FORMAT);
    const done = await row.read();
    if (done) return done.atMs;
    await buildIndexes(this.#table, this, namespace);
    await row.update((current) => (current ? undefined : { atMs: nowMs }));
    return row.last?.atMs ?? nowMs;
  }

  bundle(bundle: HubName): RowHandle<BundleState> {
    const hooks = this.record.hooks<BundleState>(bundle.namespace, async (last, next) => {
      const versioned = withVersion(last, next);
      await Promise.all([this.directory.announce(last, versioned), this.claimIndex.announce(last, versioned)]);
      return versioned;
    });
    return new RowHandle(this.#table, keys.bundleKey(bundle), BUNDLE_STATE_FORMAT, hooks);
  }

  endpoint(spoke: HubName): RowHandle<EndpointRecord> {
    return new RowHandle(this.#table, keys.endpointKey(spoke), ENDPOINT_FORMAT);
  }

  spoke(spoke: HubName): RowHandle<SpokeState> {
    const hooks = this.record.hooks<SpokeState>(spoke.namespace, async (last, next) => {
      if (last && spokeHash(last) !== spokeHash(next)) {
        const { labels, values, capabilities } = last;
        const key = keys.formerSpokeKey(spoke.namespace, spokeHash(last));
        await this.put(key, FORMER_SPOKE_FORMAT, { labels, values, capabilities });
      }
      return last && rendersAlike(last, next) ? next : { ...next, hasIndexedClaims: undefined };
    });
    return new RowHandle(this.#table, keys.spokeKey(spoke), SPOKE_STATE_FORMAT, hooks);
  }

  delivery(bundle: HubName, spoke: string): RowHandle<Delivery> {
    return new RowHandle(
      this.#table,
      keys.deliveryKey(bundle, spoke),
      DELIVERY_FORMAT,
      this.record.hooks(bundle.namespace),
    );
  }

  holds(namespace: string): RowHandle<Holds> {
    return new RowHandle(this.#table, keys.holdsKey(namespace), HOLDS_FORMAT, this.record.hooks(namespace));
  }

  formerPause(spoke: HubName): RowHandle<FormerPause> {
    return new RowHandle(this.#table, keys.formerPauseKey(spoke), FORMER_PAUSE_FORMAT);
  }

  cluster(namespace: string, clusterUID: string): RowHandle<ClusterRecord> {
    return new RowHandle(this.#table, keys.clusterKey(namespace, clusterUID), CLUSTER_FORMAT);
  }

  grants(namespace: string): RowHandle<Grant[]> {
    return new RowHandle(this.#table, keys.grantsKey(namespace), GRANTS_FORMAT);
  }

  /** Those of these names that have a row, read in one batch. */
  bundlesNamed(namespace: string, names: string[]): Promise<BundleState[]> {
    return this.#existing(
      names.map((name) => keys.bundleKey({ namespace, name })),
      decodeListedBundle,
    );
  }

  /** Those of these names that exist, read in one batch. */
  spokesNamed(namespace: string, names: string[]): Promise<SpokeState[]> {
    return this.#existing(
      names.map((name) => keys.spokeKey({ namespace, name })),
      (row) => decodeRow(SPOKE_STATE_FORMAT, row),
    );
  }

  agentConnection(spoke: HubName): RowHandle<AgentConnection> {
    return new RowHandle(this.#table, keys.agentKey(spoke), AGENT_CONNECTION_FORMAT);
  }

  spokeOutbox({ namespace, name }: HubName): RowHandle<SpokeOutbox> {
    return new RowHandle(
      this.#table,
      { partition: keys.spokeOutboxPartition(namespace), sort: name },
      SPOKE_OUTBOX_FORMAT,
    );
  }

  spokeOutboxes(namespace: string): Promise<SpokeOutbox[]> {
    return this.#query([keys.spokeOutboxPartition(namespace)], (row) => decodeRow(SPOKE_OUTBOX_FORMAT, row));
  }

  /** By the name of the Secret that the requests are made with. */
  requestCounts(secret: HubName): RowHandle<RequestCounts> {
    return new RowHandle(this.#table, keys.requestCountsKey(secret), REQUEST_COUNTS_FORMAT);
  }

  heartbeat(): RowHandle<{ heardMs: number }> {
    return new RowHandle(this.#table, keys.FORWARDER_KEY, HEARTBEAT_FORMAT);
  }

  /** Includes tombstones, and a stand-in for each row that cannot be read. */
  bundles(namespace: string): Promise<BundleState[]> {
    return this.#query([keys.bundlePartition(namespace)], decodeListedBundle);
  }

  /** Up to ten seconds old, so that reports on many Bundles share one read. It is too stale for a decision. */
  recentBundles(namespace: string): Promise<BundleState[]> {
    return this.#recentBundles.forceFetch(namespace);
  }

  /** Those that are live or being deleted. */
  async existingBundles(namespace: string): Promise<BundleState[]> {
    return (await this.bundles(namespace)).filter((bundle) => !isGone(bundle));
  }

  /** Sorted by name. Bundles that are reconciled side by side share their reads. */
  async spokes(namespace: string): Promise<SpokeState[]> {
    const read =
      this.#spokeReaders.get(namespace) ??
      joinedCalls(() => this.#query(keys.spokePartitions(namespace), (row) => decodeRow(SPOKE_STATE_FORMAT, row)));
    this.#spokeReaders.set(namespace, read);
    return (await read()).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** By the Spoke's name. */
  async deliveries(bundle: HubName): Promise<Map<string, Delivery>> {
    const deliveries = await this.#query(keys.deliveryPartitions(bundle), (row) => decodeRow(DELIVERY_FORMAT, row));
    return new Map(deliveries.map((delivery) => [delivery.spoke, delivery]));
  }

  /** Reads many deliveries in one batch. */
  async deliveryRows(pairs: { bundle: HubName; spoke: string }[]): Promise<RowHandle<Delivery>[]> {
    const rows = await this.#table.getMany(pairs.map(({ bundle, spoke }) => keys.deliveryKey(bundle, spoke)));
    return pairs.map(({ bundle, spoke }, index) => this.delivery(bundle, spoke).preload(rows[index]));
  }

  /** Whether the Bundle has a delivery to any of these spokes. No row is decoded. */
  async hasDeliveries(bundle: HubName, spokes: string[]): Promise<boolean> {
    return (await this.#table.getMany(spokes.map((spoke) => keys.deliveryKey(bundle, spoke)))).some(Boolean);
  }

  /** Reads Spokes that are neighbours in the order of names. */
  async neighbouringSpokes(namespace: string, sortedNames: string[]): Promise<RowHandle<SpokeState>[]> {
    const keyOf = (name: string): RowKey => keys.spokeKey({ namespace, name });
    const rows = await this.#neighbours(keys.spokePartitions(namespace), sortedNames, keyOf, false);
    return sortedNames.map((name) => this.spoke({ namespace, name }).preload(rows.get(name)));
  }

  /** The same for a Bundle's deliveries to them. Each is decoded when it is asked for. */
  async neighbouringDeliveries(
    bundle: HubName,
    sortedSpokes: string[],
    { mayLag }: { mayLag: boolean },
  ): Promise<(spoke: string) => RowHandle<Delivery>> {
    const keyOf = (spoke: string): RowKey => keys.deliveryKey(bundle, spoke);
    const rows = await this.#neighbours(keys.deliveryPartitions(bundle), sortedSpokes, keyOf, mayLag);
    return (spoke) => this.delivery(bundle, spoke).preload(rows.get(spoke));
  }

  async #neighbours(
    partitions: string[],
    sortedNames: string[],
    keyOf: (name: string) => RowKey,
    mayLag: boolean,
  ): Promise<Map<string, Row>> {
    const range = { first: sortedNames[0] ?? "", last: sortedNames.at(-1) ?? "", mayLag };
    const rows =
      sortedNames.length < MIN_ROWS_FOR_QUERIES
        ? await this.#readJoined(sortedNames.map(keyOf))
        : (await Promise.all(partitions.map((each) => this.#table.query(each, range)))).flat();
    return new Map(rows.flatMap((row) => (row ? [[row.key.sort, row]] : [])));
  }

  async deliveryContext(bundle: HubName, spoke: string): Promise<DeliveryContext> {
    const { namespace } = bundle;
    const wanted = [keys.bundleKey(bundle), keys.spokeKey({ namespace, name: spoke }), keys.holdsKey(namespace)];
    const [bundleRow, spokeRow, holdsRow] = await this.#readJoined(wanted);
    return {
      bundle: bundleRow && decodeRow(BUNDLE_STATE_FORMAT, bundleRow),
      spoke: spokeRow && decodeRow(SPOKE_STATE_FORMAT, spokeRow),
      holds: holdsRow ? decodeRow(HOLDS_FORMAT, holdsRow) : NO_HOLDS,
    };
  }

  async #existing<T>(rowKeys: RowKey[], decode: (row: Row) => T): Promise<T[]> {
    const rows = rowKeys.length > 0 ? await this.#readJoined(rowKeys) : [];
    return rows.flatMap((row) => (row ? [decode(row)] : []));
  }

  async #query<T>(partitions: string[], decode: (row: Row) => T): Promise<T[]> {
    const pages = await Promise.all(partitions.map((partition) => this.#table.query(partition)));
    return pages.flat().map(decode);
  }
}
