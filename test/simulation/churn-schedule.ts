import { MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { bundleFile, configMap, wave } from "../support/memory/manifests.ts";
import { BrokenPromise } from "./referee.ts";
import { FAIR } from "./world.ts";

const CLUSTERS = ["dev-1", "edge-1", "edge-2", "prod-1", "prod-2"];
const TARGETS = [/hub (PUT|POST|DELETE)/, /table put sets/, /table put bundles/, /tools /, /list EKS/];

/**
 * Clusters come and go while commits upgrade an operator together with its CRDs. Only the CRDs wait for approvals, so
 * nothing but the order of upgrades keeps the operator from overtaking them.
 */
export class ChurnSchedule {
  readonly fleet: MemoryFleet;
  readonly #faults: string[] = [];
  /** The clusters that have been there since the fleet last came to rest. */
  readonly #keptSince = new Set<string>();
  #version = 0;

  constructor(seed: number) {
    this.fleet = new MemoryFleet(seed);
  }

  async tell(): Promise<void> {
    const { fleet } = this;
    const { world } = fleet;
    const { dice } = world;
    await this.#found();
    for (let acts = 1 + dice.below(2); acts > 0; acts--) {
      world.weather = {
        faults: dice.pick([0, 0.003, 0.01]),
        stalls: dice.pick([0.002, 0.02]),
        lostEvents: dice.pick([0, 0.2]),
        target: dice.pick(TARGETS),
      };
      // A command or a sweep that meets a fault is simply not repeated.
      for (let moves = 2 + dice.below(4); moves > 0; moves--) await this.#move().catch(() => {});
      world.weather = FAIR;
      world.eks.failing.clear();
      await this.#converge();
    }
  }

  async #found(): Promise<void> {
    const { fleet } = this;
    const { dice, hub, eks, repository } = fleet.world;
    const announce = hub.onChange;
    hub.onChange = (place, before, after) => {
      const wasRemoved = place.kind === "Spoke" && !after;
      if (wasRemoved && this.#keptSince.has(place.name))
        this.#faults.push(`Never deletes on doubt: the Spoke ${place.name} went, and its cluster had not`);
      announce(place, before, after);
    };
    const waves = [
      wave("dev", { optional: true }),
      wave("edge", { optional: true, maxUnreachable: "100%", maxFailures: 1 }),
      wave("prod", { approval: true }),
    ];
    const sources = (path: string) => [{ git: { path } }];
    repository.commit({
      ...this.#upgrade(),
      "bundles/crds.yaml": bundleFile("crds", { sources: sources("crds"), rollout: { waves } }),
      // Its name comes first, so it is planned first wherever the order is left to chance.
      "bundles/operator.yaml": bundleFile("an-operator", {
        sources: sources("operator"),
        [dice.pick(["after", "dependsOn"])]: ["crds"],
      }),
    });
    for (const name of ["prod-1", dice.pick(CLUSTERS)]) this.#create(name);
    await fleet.putSpokeSet();
    await fleet.putBundleSet();
    if (eks.clusters.size !== fleet.names("Spoke").length) throw new BrokenPromise("Converges: a cluster has no Spoke");
  }

  #upgrade(): object {
    const v = `${++this.#version}`;
    return { "crds/a.yaml": configMap("crds", { v }), "operator/a.yaml": configMap("operator", { v }) };
  }

  #create(name: string): void {
    const { fleet } = this;
    fleet.world.trace(`OPERATOR creates the cluster ${name}`);
    fleet.createEksCluster(name, { region: name.endsWith("1") ? "eu-west-1" : "us-east-1" });
    const cluster = fleet.world.cluster(name);
    const record = cluster.onChange;
    const versionOf = (object: string) =>
      Number(cluster.get({ kind: "ConfigMap", namespace: "default", name: object })?.data.v ?? 0);
    const isMadeAgain = fleet.names("Spoke").includes(name);
    cluster.onChange = (place, before, after) => {
      record(place, before, after);
      // Until a cluster that is made again has been noticed, a worker may take it for the one that had the CRDs.
      const isKnown = !isMadeAgain || versionOf("crds") > 0;
      if (place.name === "operator" && isKnown && versionOf("operator") > versionOf("crds"))
        this.#faults.push(
          `Upgrades keep their order: ${name} got operator ${versionOf("operator")} with the CRDs of ${versionOf("crds")}`,
        );
    };
  }

  async #move(): Promise<unknown> {
    const { fleet } = this;
    const { dice, eks } = fleet.world;
    const name = dice.pick(CLUSTERS);
    switch (dice.pick(["commit", "commit", "create", "delete", "approve", "throttle"])) {
      case "commit":
        return fleet.commit(this.#upgrade());
      case "create":
        this.#create(name);
        return fleet.sweep();
      case "delete":
        if (name === "prod-1") return undefined;
        this.#keptSince.delete(name);
        for (const id of eks.clusters.keys()) if (id.endsWith(`/${name}`)) eks.clusters.delete(id);
        return fleet.sweep();
      case "approve":
        return fleet.approve("crds");
      default:
        eks.failing.add(dice.pick(["eu-west-1", "us-east-1"]));
        return fleet.sweep();
    }
  }

  #divergence(): string | undefined {
    const { fleet } = this;
    const names = [...fleet.world.eks.clusters.keys()].map((id) => id.split("/")[1]).sort();
    if (fleet.names("Spoke").join() !== names.join())
      return `the Spokes are ${fleet.names("Spoke")}, and the clusters ${names}`;
    const behind = names.find((name) =>
      ["crds", "operator"].some((object) => fleet.data(name, object)?.v !== `${this.#version}`),
    );
    const { state, message } = fleet.setStatus();
    return behind
      ? `${behind} is behind: ${message}`
      : state === "Ready"
        ? undefined
        : `the set is ${state}: ${message}`;
  }

  async #converge(): Promise<void> {
    const { fleet } = this;
    for (const minutes of [2, 5, 5, 20, 60, 420]) {
      await fleet.wait(minutes * MINUTE_MS);
      await fleet.sweep();
      if (fleet.onHub("Bundle", "crds") && fleet.status("crds").message.includes("hashgate approve"))
        await fleet.approve("crds");
      if (!this.#divergence()) break;
    }
    if (this.#faults[0]) throw new BrokenPromise(this.#faults[0]);
    const fault = this.#divergence();
    if (fault) throw new BrokenPromise(`Converges: ${fault}`);
    for (const name of fleet.names("Spoke")) this.#keptSince.add(name);
  }
}
