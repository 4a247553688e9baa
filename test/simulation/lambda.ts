import { gunzipSync } from "node:zlib";
import { MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { type Backend, backendOf } from "../../shared/content/backend.ts";
import { type KubeApi, type KubeRequest, type KubeResponse, NoResponseError } from "../../shared/kubernetes/api.ts";
import type { Bucket, Table } from "../../shared/store/storage.ts";
import { Store } from "../../shared/store/store.ts";
import type { Ports } from "../../shared/workflows/ports.ts";
import { chartTools } from "./chart-tools.ts";
import { FUNCTIONS } from "./functions.ts";
import { withGit } from "./git-tools.ts";
import { FATAL, NAMESPACE } from "./intent.ts";
import { NEIGHBOUR } from "./neighbour.ts";
import type { World } from "./world.ts";

const TIMEOUT_MS = 120 * SECOND_MS;
const KUBE_TIMEOUT_MS = 30 * SECOND_MS;
/** An API server gives up on a request after a minute, so none lands later. */
const LATEST_LANDING_MS = 55 * SECOND_MS;

const TARGET_FAULTS = 0.2;
const TARGET_STALLS = 0.4;

type Fault = "dies before" | "dies after" | "throttled" | "reply lost" | "lands late" | "sent twice" | "proxy lies";
const FAULTS: Fault[] = [
  "dies before",
  "dies after",
  "throttled",
  "reply lost",
  "lands late",
  "sent twice",
  "proxy lies",
];

/** What a proxy in front of an API server may answer by itself. */
const LIES: KubeResponse[] = [
  { status: 404, body: "<html>Not Found</html>" },
  { status: 404, body: { kind: "Status", reason: "NotFound", details: { name: "cluster", group: "proxy" } } },
  { status: 200, body: "<html>Sign in</html>" },
  { status: 200, body: {} },
];

/** A failure that the simulation caused. */
export class Injected extends Error {}

interface Call<T> {
  label: string;
  effect(): Promise<T>;
  /** What the caller gets when the call is turned away. Default: an error. */
  refusal?: T;
  /** The function does not survive this call. */
  isFatal?: boolean;
  isKube?: boolean;
}

/** One run of one function. Each of its calls takes a random time, and may meet a fault. */
export class Invocation {
  readonly name: string;
  readonly startMs: number;
  readonly world: World;
  readonly #death = Promise.withResolvers<never>();
  #isDead = false;
  #callsUnderWay = 0;

  constructor(world: World, name: string) {
    this.world = world;
    this.name = name;
    this.startMs = world.clock.nowMs;
  }

  async run<T>(work: (ports: Ports) => Promise<T>): Promise<T> {
    const { clock, warm } = this.world;
    const process = warm.splice(0).find(({ startMs }) => startMs + MINUTE_MS > clock.nowMs) ?? new Process(this);
    process.invocation = this;
    const result = await Promise.race([work(this.#ports(process.backend)), this.#death.promise]);
    if (this.#callsUnderWay === 0) warm.push(process);
    return result;
  }

  call<T>(call: Call<T>): Promise<T> {
    const { clock, dice, weather } = this.world;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const isTarget = weather.target?.test(`${this.name} ${call.label}`) === true;
    const fault = dice.chance(weather.faults && isTarget ? TARGET_FAULTS : weather.faults)
      ? dice.pick(FAULTS)
      : undefined;
    const isSlow = dice.chance(isTarget ? TARGET_STALLS : weather.stalls);
    const usualMs = weather.slowCalls?.pattern.test(`${this.name} ${call.label}`)
      ? weather.slowCalls.ms
      : 1 + dice.below(20);
    const delayMs = isSlow ? dice.span(300, KUBE_TIMEOUT_MS - SECOND_MS) : usualMs;
    if (isSlow || fault) this.world.onTrouble(isTarget);
    const noAnswer = () => reject(call.isKube ? new NoResponseError("No answer: injected") : new Injected(`${fault}`));
    const land = () => this.world.perform(this, call.label, call.effect);
    const arrive = async () => {
      if (fault) this.world.trace(`${this.name}: ${fault} at ${call.label}`);
      if (fault === "dies before" || call.isFatal) return this.#die();
      if (fault === "throttled") return call.refusal ? resolve(call.refusal) : noAnswer();
      if (fault === "proxy lies" && call.isKube) return resolve(dice.pick(LIES) as T);
      if (fault === "lands late" && call.isKube) {
        clock.after(dice.span(100, LATEST_LANDING_MS - delayMs), land);
        return noAnswer();
      }
      const answer = await land();
      if (fault === "dies after") this.#die();
      else if (fault === "sent twice" && !call.isKube)
        this.#later(dice.span(20, 10_000), async () => resolve(await land()));
      else if (fault) noAnswer();
      else resolve(answer);
    };
    this.#later(delayMs, arrive);
    return promise;
  }

  /** A call to a service that a test plays. What that throws goes to the caller, and does not end the run. */
  async #fallible<T>(label: string, answer: () => T): Promise<T> {
    const [outcome] = await this.call({ label, effect: () => Promise.allSettled([(async () => answer())()]) });
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  get #deadlineMs(): number {
    return this.startMs + TIMEOUT_MS;
  }

  #later(ms: number, happen: () => unknown): void {
    const { clock } = this.world;
    this.#callsUnderWay++;
    clock.after(Math.min(ms, this.#deadlineMs - clock.nowMs), () => {
      this.#callsUnderWay--;
      if (clock.nowMs >= this.#deadlineMs) this.#die();
      return this.#isDead ? undefined : happen();
    });
  }

  /** Its calls never answer, so none of its code runs again: no catch, and no finally. */
  #die(): void {
    if (!this.#isDead) this.world.trace(`${this.name} is dead`);
    this.#isDead = true;
    this.#death.reject(new Injected("died"));
  }

  #kube(name: string, answer: (request: KubeRequest) => Promise<KubeResponse>): KubeApi {
    const refusal = { status: this.world.dice.pick([429, 500, 503]), body: { kind: "Status", message: "injected" } };
    return {
      request: async (request) => {
        const label = `${name} ${request.method} ${request.path}${request.query?.dryRun ? " (dry run)" : ""}`;
        const response = await this.call({ label, effect: () => answer(request), refusal, isKube: true });
        if (response.status === 0) throw new NoResponseError(`No answer from ${name}`);
        return response;
      },
      close: async () => {},
    };
  }

  #ports(backend: Backend): Ports {
    const world = this.world;
    const { clock, dice, machines } = world;
    return {
      historyRetentionMs: 400 * 86_400_000,
      get namespaces() {
        return world.namespaces;
      },
      spokesFrom: (namespace) => (world.hasTeam && namespace === NEIGHBOUR ? [NAMESPACE] : []),
      ...backend,
      executions: {
        start: (machine, directive) =>
          this.call({ label: `start ${directive.job.run}`, effect: async () => machines.start(machine, directive) }),
        stop: (run) => this.call({ label: `stop ${run}`, effect: async () => machines.kill(run) }),
        isRunning: (run) => this.call({ label: `describe ${run}`, effect: async () => machines.isRunning(run) }),
      },
      messengers: {
        deploymentName: "hashgate",
        hasTopic: false,
        handBack: (changed) =>
          this.call({
            label: "hand back",
            effect: async () => {
              for (const { kind, name, namespace } of changed) world.announce(kind, name, namespace);
            },
          }),
        startNotify: (request) =>
          this.call({
            label: "start notify",
            effect: async () =>
              world.later(dice.below(200), () =>
                world.invoke("notify", (ports) => FUNCTIONS.notify(ports, request)).catch(() => {}),
              ),
          }),
        post: (_namespace, url, _headers, body) => this.#fallible("post", () => world.onPost(url, body)),
        postStatus: (_namespace, status) => this.#fallible("post status", () => world.onStatus(status)),
        putEvent: (notification) =>
          this.call({
            label: `put event ${notification.reason}`,
            effect: async () => world.referee.onNotification(notification),
          }),
      },
      hub: this.#kube("hub", (request) => world.askHub(request)),
      connect: async (_, access) => {
        const name = world.spokeAt(access);
        const cluster = world.cluster(name);
        return this.#kube(name, (request) => world.askSpoke(name, cluster, request));
      },
      disconnectAgent: async () => {},
      eks: {
        ownRoleArns: ["planner", "deliverer"],
        refusal: (_, { name }) => (name.startsWith("foreign") ? "it was not given" : undefined),
        list: (_, { region }) =>
          this.call({
            label: `list EKS in ${region}`,
            effect: async () => {
              if (world.eks.failing.has(region)) return { clusters: [], notGiven: [], failure: "Too Many Requests" };
              const here = [...world.eks.clusters].filter(([id]) => id.startsWith(`${region}/`));
              const defaults = { status: "ACTIVE", createdMs: 0, tags: {} };
              return {
                clusters: here.map(([arn, given]) => ({
                  name: arn.split("/")[1],
                  description: { arn, ...defaults, ...given },
                })),
                notGiven: [],
              };
            },
          }),
      },
      describeAlarms: (names) => this.#fallible("describe alarms", () => world.describeAlarms(names)),
      deadlineMs: this.#deadlineMs,
      now: () => clock.nowMs,
      sleep: (ms) => new Promise((resolve) => this.#later(ms, resolve)),
      nonce: () => dice.below(2 ** 32).toString(36),
      log: (level, message, fields) => world.leave(`${this.name} logs ${level} ${message} ${JSON.stringify(fields)}`),
      count: () => {},
    };
  }
}

/**
 * A warm sandbox, which keeps its caches from one invocation to the next. It serves for a simulated minute,
 * since the caches expire by the real clock.
 */
export class Process {
  invocation: Invocation;
  readonly startMs: number;
  readonly backend: Backend;

  constructor(invocation: Invocation) {
    this.invocation = invocation;
    this.startMs = invocation.startMs;
    const { table, bucket } = invocation.world;
    const call = <T>(label: string, effect: () => Promise<T>) => this.invocation.call({ label, effect });
    const slowTable: Table = {
      get: (key) => call(`table get ${key.partition} ${key.sort}`, () => table.get(key)),
      getMany: (keys) => call(`table getMany ${keys.map(({ sort }) => sort)}`, () => table.getMany(keys)),
      query: (partition, range) => call(`table query ${partition}`, () => table.query(partition, range)),
      put: (row, stamp) => call(`table put ${row.key.partition} ${row.key.sort}`, () => table.put(row, stamp)),
      remove: (key, stamp) => call(`table remove ${key.partition} ${key.sort}`, () => table.remove(key, stamp)),
    };
    const slowBucket: Bucket = {
      get: (key) => call(`bucket get ${key.slice(0, 50)}`, () => bucket.get(key)),
      put: (key, bytes) =>
        this.invocation.call({
          label: `bucket put ${key.slice(0, 50)}`,
          effect: () => bucket.put(key, bytes),
          isFatal: key.includes("/revisions/") && gunzipSync(bytes).includes(`"${FATAL}"`),
        }),
      create: (key, bytes) => call(`bucket create ${key.slice(0, 50)}`, () => bucket.create(key, bytes)),
      list: (prefix) => call(`bucket list ${prefix}`, () => bucket.list(prefix)),
      remove: (keys) => call(`bucket remove ${keys.map((key) => key.slice(0, 50))}`, () => bucket.remove(keys)),
    };
    this.backend = backendOf(
      new Store(slowTable, slowBucket),
      withGit(chartTools(call, invocation.world.charts), call, invocation.world.repository),
    );
  }
}
