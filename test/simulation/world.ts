import { ChangeFilter, type HubObject } from "../../forwarder/change-filter.ts";
import type { HubIdentity, HubKind } from "../../shared/api/events.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import type { KubeRequest, KubeResponse } from "../../shared/kubernetes/api.ts";
import type { EksDescription } from "../../shared/sets/discovery/eks.ts";
import type { Ports, SpokeAccess } from "../../shared/workflows/ports.ts";
import { MemoryCluster } from "../support/memory/cluster.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";
import { type Charts, GENERATED } from "./chart-tools.ts";
import { Clock, START_MS } from "./clock.ts";
import { Dice } from "./dice.ts";
import { FUNCTIONS } from "./functions.ts";
import { MemoryRepository } from "./git-tools.ts";
import { BAD, NAMESPACE, SPOKES, versionOf } from "./intent.ts";
import { Invocation, type Process } from "./lambda.ts";
import { Machines } from "./machines.ts";
import { NEIGHBOUR } from "./neighbour.ts";
import { Referee } from "./referee.ts";
import { appText } from "./ring-referee.ts";

/** Chances: per call for the first two, and per event for the last. */
export interface Weather {
  faults: number;
  stalls: number;
  lostEvents: number;
  /** Calls that are held up, or fail, far more often than the rest, so that each schedule probes one window hard. */
  target?: RegExp;
  /** Calls that always take this long. */
  slowCalls?: { pattern: RegExp; ms: number };
}

export const FAIR: Weather = { faults: 0, stalls: 0, lostEvents: 0 };

const MAX_RECEIVES = 5;
const VISIBILITY_MS = 6 * MINUTE_MS;

function rejectionOf({ data }: JsonObject): KubeResponse {
  const message = `Invalid value: ${JSON.stringify(data)}`;
  const causes = [{ reason: "FieldValueInvalid", field: "data", message }];
  return { status: 422, body: { kind: "Status", reason: "Invalid", message, details: { causes } } };
}

/** The hub, the spokes and AWS, with the real forwarder's filter and the real workflows between them. */
export class World {
  readonly dice: Dice;
  readonly clock = new Clock();
  readonly table = new MemoryTable();
  readonly bucket = new MemoryBucket();
  readonly hub = new MemoryCluster("hub");
  readonly clusters = new Map<string, MemoryCluster>();
  readonly down = new Set<string>();
  readonly machines = new Machines(this);
  readonly referee = new Referee(this);
  readonly warm: Process[] = [];
  readonly story: string[] = [];
  /** Two releases in three generate a value, and so are rendered for each spoke. */
  readonly charts: Charts = {
    template: (_, version) => appText(Number(version), Number(version) % 3 === 0 ? undefined : { token: GENERATED }),
  };
  readonly repository = new MemoryRepository();
  /** What EKS describes, by region and name, and the regions that it refuses to list. */
  readonly eks = { clusters: new Map<string, Partial<EksDescription>>(), failing: new Set<string>() };
  weather = FAIR;
  /** Whether the neighbour's namespace takes SpokeGrants from the first. */
  hasTeam = false;
  /** The hub answers requests for these paths with this status. Status 0 stands for no answer. */
  hubFault: { paths: RegExp; status: number } | undefined;
  /** Since when the one CloudWatch alarm has been in ALARM, if it is. */
  alarmSinceMs: number | undefined;
  /** Events and invocations. */
  underWay = 0;
  spokeRequests = 0;
  /** Something has happened on a spoke that only an audit can see. */
  hasDrift = false;
  /** Whose call is landing. Nobody's while a person acts. */
  actor: Invocation | undefined;
  /** A call is about to be held up, or to fail. */
  onTrouble: (isTarget: boolean) => void = () => {};
  onDelete: (spoke: string, name: string) => void = () => {};
  /** CloudWatch's answer: the state of each alarm that exists. */
  describeAlarms = (names: string[]): Map<string, string> =>
    new Map(names.map((name) => [name, this.alarmSinceMs === undefined ? "OK" : "ALARM"]));
  /** A notification reaches a webhook, which throws to refuse it. */
  onPost: (url: string, body: string) => void = () => {};
  /** A commit status reaches a Git host, which may ask to wait. */
  onStatus: (status) => { waitMs?: number } = () => ({});
  #invocations = 0;

  constructor(seed: number) {
    this.dice = new Dice(seed);
    for (const name of [NAMESPACE, NEIGHBOUR]) this.hub.put({ kind: "Namespace", name }, {});
    this.hub.put({ kind: "CustomResourceDefinition", name: "bundles.hashgate.dev" }, {});
    const filters = { [NAMESPACE]: new ChangeFilter(), [NEIGHBOUR]: new ChangeFilter() };
    this.hub.onChange = ({ kind, namespace, name }, _, after) => {
      if (after?.status) this.referee.checkForSecrets(JSON.stringify(after.status), `the status of ${name}`);
      for (const changed of kind === "Cluster"
        ? []
        : (filters[namespace]?.take(kind as HubKind, name, after as HubObject) ?? []))
        this.announce(changed.kind, changed.name, namespace);
    };
    this.table.onPut = (row) => this.referee.onRow(row);
    for (const name of SPOKES) this.buildCluster(name);
  }

  buildCluster(name: string): void {
    const cluster = new MemoryCluster(`${name}-${this.story.length}`);
    cluster.emptiesNamespaces = true;
    cluster.onChange = (place, before, after) => this.referee.onSpokeChange(name, place.name, before, after);
    this.clusters.set(name, cluster);
  }

  /** The hub namespaces that are served. The neighbour's is left out until it is used, which keeps sweeps short. */
  get namespaces(): string[] {
    return this.hasTeam || this.hub.all("Bundle").some(({ metadata }) => metadata.namespace === NEIGHBOUR)
      ? [NAMESPACE, NEIGHBOUR]
      : [NAMESPACE];
  }

  cluster(name: string): MemoryCluster {
    return this.clusters.get(name) as MemoryCluster;
  }

  /** The second half of a move. The fleet is not at rest until it has been made. */
  later(ms: number, happen: () => void): void {
    this.underWay++;
    this.clock.after(ms, () => {
      happen();
      this.underWay--;
    });
  }

  trace(line: string): void {
    this.story.push(`${((this.clock.nowMs - START_MS) / 1000).toFixed(3)} ${line}`);
  }

  /** Text that would outlive the function that wrote it. */
  leave(text: string): void {
    this.trace(text);
    this.referee.checkForSecrets(text, "a log, a payload or an error");
  }

  /** Events are lost, repeated and late, and so out of order. */
  announce(kind: HubKind, name: string, namespace = NAMESPACE): void {
    const { dice, weather } = this;
    if (dice.chance(weather.lostEvents)) {
      this.trace(`the event for ${kind}/${name} is lost`);
      return;
    }
    do {
      const delayMs = dice.chance(weather.stalls * 5) ? dice.span(100, MINUTE_MS) : dice.below(50);
      this.#receive({ kind, namespace, name }, delayMs);
    } while (dice.chance(weather.stalls * 5));
  }

  async invoke<T>(kind: string, work: (ports: Ports) => Promise<T>): Promise<T> {
    const invocation = new Invocation(this, `${kind}#${++this.#invocations}`);
    this.underWay++;
    try {
      return await invocation.run(work);
    } catch (error) {
      this.leave(`${invocation.name} fails: ${error}`);
      this.referee.onError(error);
      throw error;
    } finally {
      this.underWay--;
    }
  }

  async perform<T>(invocation: Invocation, label: string, effect: () => Promise<T>): Promise<T> {
    this.trace(`${invocation.name}: ${label}`);
    this.actor = invocation;
    try {
      return await effect();
    } finally {
      this.actor = undefined;
    }
  }

  spokeAt(access: SpokeAccess): string {
    if ("eks" in access) return access.eks.name;
    return /https:\/\/([\w-]+)\.invalid/.exec(JSON.stringify(access))?.[1] ?? "";
  }

  async askHub(request: KubeRequest): Promise<KubeResponse> {
    if (this.hubFault?.paths.test(request.path)) {
      return { status: this.hubFault.status, body: { kind: "Status", message: "injected" } };
    }
    return request.path.endsWith("/events") ? { status: 201, body: request.body } : this.hub.request(request);
  }

  /** Status 0 stands for no answer. A connection does not outlive its cluster. */
  async askSpoke(name: string, cluster: MemoryCluster, request: KubeRequest): Promise<KubeResponse> {
    this.spokeRequests++;
    if (this.down.has(name) || cluster !== this.cluster(name)) return { status: 0, body: null };
    const object = request.path.split("/").at(-1) ?? "";
    if (request.method === "DELETE") this.onDelete(name, object);
    if (versionOf(request.body as JsonObject | undefined) === BAD) return rejectionOf(request.body as JsonObject);
    const changes = this.referee.changes;
    const response = await cluster.request(request);
    const isApply = request.contentType?.includes("apply") && !request.query?.dryRun;
    if (isApply && response.status < 300 && changes === this.referee.changes) this.referee.onIdleWrite(name, object);
    return response;
  }

  async #receive(identity: HubIdentity, delayMs: number): Promise<void> {
    this.underWay++;
    await this.clock.sleep(delayMs);
    for (let receives = 1; receives <= MAX_RECEIVES; receives++) {
      const name = `plan:${identity.kind}/${identity.name}`;
      const isDone = await this.invoke(name, (ports) => FUNCTIONS.plan(ports, identity)).catch(() => false);
      if (isDone) break;
      await this.clock.sleep(VISIBILITY_MS);
    }
    this.underWay--;
  }
}
