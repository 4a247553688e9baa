import { makeKubeconfig } from "../../../infra/local/kubeconfig.ts";
import { repositoryId } from "../../../shared/api/pushes.ts";
import { MINUTE_MS, SECOND_MS } from "../../../shared/api/units.ts";
import { statusHeadline } from "../../../shared/report/headline.ts";
import { ask } from "../../../shared/report/questions.ts";
import { planPushes } from "../../../shared/workflows/plan/plan-pushes.ts";
import { FUNCTIONS } from "../../simulation/functions.ts";
import { NAMESPACE } from "../../simulation/intent.ts";
import { World } from "../../simulation/world.ts";
import { DEPLOYMENT_STATUS, JOB_STATUS, runControllers } from "./controllers.ts";
import { asText } from "./manifests.ts";

/** An execution that is still running after this long is waiting for a window, or retrying for good. */
const LONGEST_REST_MS = 20 * MINUTE_MS;

export const NO_COST = { executions: 0, spokeRequests: 0 };

/**
 * The real workflows between a hub, spokes and storage in memory, on simulated time and with no fault but those that a
 * test sets up. Every method that acts returns once the fleet has come to rest.
 */
export class MemoryFleet {
  readonly world: World;
  /** Such as "dev wrote ConfigMap/settings" and "dev deleted Job/migrate". */
  readonly writes: string[] = [];
  readonly #spokes: string[] = [];
  readonly #charts = new Map<string, string>();

  /** Each Spoke has its name up to a dash as the label `env`: "prod-2" is in prod. */
  static async with(...spokes: string[]): Promise<MemoryFleet> {
    const fleet = new MemoryFleet();
    for (const name of spokes) fleet.putSpoke(name);
    await fleet.rest();
    return fleet;
  }

  constructor(seed = 1) {
    this.world = new World(seed);
    this.world.charts.template = (name, version) => this.#charts.get(`${name} ${version}`);
    this.world.table.onPut = () => {};
  }

  get nowMs(): number {
    return this.world.clock.nowMs;
  }

  /** Writes to the hub, and does not wait. */
  put(kind: string, name: string, fields: object, namespace = NAMESPACE): void {
    this.world.hub.put({ kind, namespace, name }, JSON.parse(JSON.stringify(fields)));
  }

  remove(kind: string, name: string, namespace = NAMESPACE): void {
    this.world.hub.delete({ kind, namespace, name });
  }

  onHub(kind: string, name: string, namespace = NAMESPACE) {
    return this.world.hub.get({ kind, namespace, name });
  }

  putSpoke(name: string, { labels = { env: name.split("-")[0] }, ...spec } = {}): void {
    if (!this.world.clusters.has(name)) this.buildCluster(name);
    const kubeconfig = makeKubeconfig([{ name, server: `https://${name}.invalid`, ca: "CA", token: "token" }]);
    this.put("Secret", name, { data: { value: btoa(kubeconfig) } });
    this.put("Spoke", name, { metadata: { labels }, spec: { kubeconfig: { secretName: name }, ...spec } });
  }

  putBundle(name: string, objects: object[], spec: object = {}, namespace = NAMESPACE): void {
    this.put(
      "Bundle",
      name,
      { spec: { sources: [{ inline: asText(objects) }], spokeSelector: {}, ...spec } },
      namespace,
    );
  }

  /** The chart is given the spoke's name as the value `spoke`. */
  putChartBundle(name: string, objects: object[], spec: object = {}): void {
    const known = [...this.#charts].find(([key, text]) => key.startsWith(`${name} `) && text === asText(objects));
    const version = known?.[0].split(" ")[1] ?? `${this.#charts.size + 1}`;
    this.#charts.set(`${name} ${version}`, asText(objects));
    const sources = [{ chart: { url: "https://charts.example.test", name, version } }];
    this.putBundle(name, [], { sources, helm: { values: { spoke: "${hashgate:spoke.name}" } }, ...spec });
  }

  async push(name: string, objects: object[], spec: object = {}): Promise<void> {
    this.putBundle(name, objects, spec);
    await this.rest();
  }

  async pushChart(name: string, objects: object[], spec: object = {}): Promise<void> {
    this.putChartBundle(name, objects, spec);
    await this.rest();
  }

  /** Commits to the one repository, and delivers its host's webhook. Returns the commit's id. */
  async commit(files: Record<string, string | Buffer | object | null>): Promise<string> {
    const { repository } = this.world;
    const commit = repository.commit(files);
    await this.invoke((ports) => planPushes(ports, [repositoryId(repository.url)]), "plan");
    return commit;
  }

  /** A BundleSet called platform, over the folder `bundles` of that repository. */
  async putBundleSet(spec: object = {}, name = "platform"): Promise<void> {
    const git = { url: this.world.repository.url, branch: "main", path: "bundles" };
    this.put("BundleSet", name, { spec: { git, defaults: { spokeSelector: {} }, ...spec } });
    await this.rest();
  }

  /** A SpokeSet called fleet. By default it takes the EKS clusters of the regions eu-west-1 and us-east-1. */
  async putSpokeSet(
    spec: object = { eks: { regions: ["eu-west-1", "us-east-1"], labelsFromTags: ["env"] } },
  ): Promise<void> {
    this.put("SpokeSet", "fleet", { spec });
    await this.rest();
  }

  /** Makes a cluster in EKS, or makes it again. It has its name up to a dash as the tag `env`. */
  createEksCluster(name: string, { region = "eu-west-1", tags = {}, ...rest } = {}): void {
    this.buildCluster(name);
    const description = { createdMs: this.nowMs, tags: { env: name.split("-")[0], ...tags }, ...rest };
    this.world.eks.clusters.set(`${region}/${name}`, description);
  }

  /** A set's status on the hub, with its state, reason and message. */
  setStatus(name = "platform", kind = "BundleSet") {
    const { status = {} } = this.onHub(kind, name);
    return { ...status, ...statusHeadline(status) };
  }

  /** The names of the hub's objects of one kind. */
  names(kind: string): string[] {
    return this.world.hub
      .all(kind)
      .map(({ metadata }) => metadata.name)
      .sort();
  }

  /** The hub answers these requests with an error, until the function that is returned is called. */
  failOnHub(matches: (request) => unknown, status: number, message = "no"): () => void {
    const { world } = this;
    const ask = world.askHub;
    world.askHub = async (request) =>
      matches(request) ? { status, body: { kind: "Status", message } } : ask.call(world, request);
    return () => {
      world.askHub = ask;
    };
  }

  /** The writes to the hub that the work caused. */
  async hubWritesOf(work: () => Promise<unknown>): Promise<string[]> {
    const { story } = this.world;
    const before = story.length;
    await work();
    return story.slice(before).flatMap((line) => /: hub ((?!GET).*)/.exec(line)?.[1] ?? []);
  }

  async setSecret(name: string, values: Record<string, string>): Promise<void> {
    const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
    this.put("Secret", name, { data });
    await this.rest();
  }

  /** A Deny window, by default over every spoke. */
  putFreeze(durationMs: number, spec: object = {}): void {
    const [from, until] = [this.nowMs - MINUTE_MS, this.nowMs + durationMs].map((ms) => new Date(ms).toISOString());
    this.put("DeliveryWindow", "freeze", { spec: { type: "Deny", spokeSelector: {}, from, until, ...spec } });
  }

  /** Makes a Deployment ready or failed, as its controller would, and does not wait. */
  setHealth(spoke: string, name: string, health: keyof typeof DEPLOYMENT_STATUS): void {
    const status = {
      observedGeneration: this.live(spoke, "Deployment", name).metadata.generation,
      ...DEPLOYMENT_STATUS[health],
    };
    this.world.cluster(spoke).put({ kind: "Deployment", namespace: "default", name }, { status });
  }

  async completeJob(spoke: string, name: string): Promise<void> {
    this.world.cluster(spoke).put({ kind: "Job", namespace: "default", name }, { status: JOB_STATUS.complete });
    await this.rest();
  }

  /** Somebody's edit to the data of a ConfigMap on a spoke. */
  editByHand(spoke: string, name: string, data: object): void {
    this.world.cluster(spoke).put({ kind: "ConfigMap", namespace: "default", name }, { data });
  }

  /** Empties the table, and lets a sweep rebuild it. */
  async loseTable(): Promise<void> {
    this.world.table.clear();
    this.coolDown();
    await this.sweep();
  }

  wait(ms: number): Promise<void> {
    return this.world.clock.run(this.world.clock.sleep(ms));
  }

  async rest(): Promise<void> {
    const endMs = this.nowMs + LONGEST_REST_MS;
    const isBusy = () => this.world.underWay > 0 || this.world.machines.running.size > 0;
    for (let ms = SECOND_MS; isBusy() && this.nowMs < endMs; ms *= 1.2) await this.wait(ms);
  }

  /** Runs a function to its end, and does not wait for what it has started. */
  async call(work: (ports) => Promise<unknown>, name = "command") {
    let outcome: { value?; error? };
    const invocation = this.world.invoke(name, work).then(
      (value) => (outcome = { value }),
      (error) => (outcome = { error }),
    );
    await this.world.clock.run(invocation);
    if (outcome.error) throw outcome.error;
    return outcome.value;
  }

  async invoke(work: (ports) => Promise<unknown>, name?: string) {
    const result = await this.call(work, name);
    await this.rest();
    return result;
  }

  /** Gives a command, and does not wait for what it has started. @throws with the refusal */
  async send(request: object) {
    const result = await this.call((ports) =>
      FUNCTIONS.control(ports, { namespace: NAMESPACE, by: "alice", ...request }),
    );
    if (result.outcome === "Refused") throw new Error(result.message);
    return result;
  }

  /** @throws with the refusal */
  async command(request: object) {
    try {
      return await this.send(request);
    } finally {
      await this.rest();
    }
  }

  approve(bundle: string, fields: object = {}) {
    return this.command({ action: "approve", bundle, ...fields });
  }

  rollBack(bundle: string, fields: object = {}) {
    return this.command({ action: "rollback", bundle, pin: false, ...fields });
  }

  promote(bundle: string, revision: number, wave: string) {
    return this.command({ action: "promote", bundle, revision, wave });
  }

  pause(kind: string, name?: string) {
    return this.command({ action: "pause", target: { kind, name } });
  }

  resume(kind: string, name?: string) {
    return this.command({ action: "resume", target: { kind, name } });
  }

  sweep() {
    return this.invoke(FUNCTIONS.sweep, "sweep");
  }

  audit() {
    return this.command({ action: "audit" });
  }

  backfill(fields: object = {}) {
    return this.invoke((ports) => FUNCTIONS.backfill(ports, { force: false, dryRun: false, ...fields }));
  }

  /** The next function starts without caches. */
  coolDown(): void {
    this.world.warm.length = 0;
  }

  /** What `hashgate history -o json` and the other commands that only read would print. */
  ask(question: string, name: string, subject: object = {}) {
    return this.call((ports) => ask({ ...ports, namespace: NAMESPACE }, question, { name, ...subject }));
  }

  /** The Bundle's status on the hub, with its state, reason and message. */
  status(name: string, namespace = NAMESPACE) {
    const { status = {} } = this.onHub("Bundle", name, namespace);
    return { ...status, ...statusHeadline(status) };
  }

  live(spoke: string, kind: string, name: string) {
    return this.world.cluster(spoke).get({ kind, namespace: "default", name });
  }

  data(spoke: string, name: string) {
    return this.live(spoke, "ConfigMap", name)?.data;
  }

  image(spoke: string, name: string): string | undefined {
    return this.live(spoke, "Deployment", name)?.spec.template.spec.containers[0].image;
  }

  /** One key of a ConfigMap on each spoke, in the order in which the spokes were added. */
  values(name: string, key = "v"): (string | undefined)[] {
    return this.#spokes.map((spoke) => this.data(spoke, name)?.[key]);
  }

  /** The tag of a Deployment's image on each spoke. */
  tags(name: string): (string | undefined)[] {
    return this.#spokes.map((spoke) => this.image(spoke, name)?.split(":")[1]);
  }

  /** How each revision ended, newest first. */
  async outcomes(name: string): Promise<string[]> {
    return (await this.ask("history", name)).revisions.map(({ outcome }) => outcome);
  }

  /** How many executions the work started, and how many requests to spokes it caused, until the fleet came to rest. */
  async costOf(work: () => unknown): Promise<{ executions: number; spokeRequests: number }> {
    const { world } = this;
    const [executions, spokeRequests] = [world.machines.started.size, world.spokeRequests];
    await work();
    await this.rest();
    return { executions: world.machines.started.size - executions, spokeRequests: world.spokeRequests - spokeRequests };
  }

  /** The writes to spokes that the work caused. */
  async writesOf(work: () => Promise<unknown>): Promise<string[]> {
    const before = this.writes.length;
    await work();
    return this.writes.slice(before);
  }

  /** Gives the Spoke of this name a new, empty cluster. */
  buildCluster(spoke: string): void {
    const { world } = this;
    if (!this.#spokes.includes(spoke)) this.#spokes.push(spoke);
    world.buildCluster(spoke);
    world.cluster(spoke).onChange = (place, before, after) => {
      world.referee.changes++;
      if (world.actor) this.writes.push(`${spoke} ${after ? "wrote" : "deleted"} ${place.kind}/${place.name}`);
      if (after && after.metadata.generation !== before?.metadata.generation) runControllers(world, spoke, place);
    };
    // A test that minds about idle writes looks at `writes`.
    world.referee.isForcing = true;
  }
}
