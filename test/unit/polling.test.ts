import { describe, expect, it } from "vitest";
import { repositoryId } from "../../shared/api/pushes.ts";
import { HOUR_MS, MINUTE_MS } from "../../shared/api/units.ts";
import { backendOf } from "../../shared/content/backend.ts";
import { packTree, unpackTree } from "../../shared/manifest/tree/tree.ts";
import { BUNDLE_STATE_FORMAT } from "../../shared/model/bundle-state.ts";
import { decode } from "../../shared/model/format.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { RefPoll } from "../../shared/sources/remote-refs.ts";
import { planBundle } from "../../shared/workflows/plan/plan-bundle.ts";
import { planPushes } from "../../shared/workflows/plan/plan-pushes.ts";
import { pollKnownRefs } from "../../shared/workflows/plan/poll-refs.ts";
import { plannerFor } from "../support/memory/planner.ts";

const namespace = "hashgate";
const url = "https://host.example.test/app";
const manifestFor = (version: string) =>
  JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "app" }, data: { version } });

/** The real planner, with a host whose highest version the test sets. A Bundle has no spokes, so nothing is rendered. */
async function fleetWith(source: object, labelOf = (version: string) => `${version}@0123`) {
  const planner = await plannerFor(0);
  const host = {
    highest: "1.2.0" as string | undefined,
    filesOf: (version: string): object => ({ "a.yaml": manifestFor(version) }),
    failure: { error: "503" } as object,
    killsFunction: (_url: string) => false,
    nowMs: Date.parse("2030-01-01T00:00:00Z"),
  };
  const tools = {
    async resolve(_, remotes) {
      if (remotes.some(({ source }) => host.killsFunction(Object.values(source)[0].url)))
        throw new Error("out of memory");
      return remotes.map(() => (host.highest ? { pin: host.highest, label: labelOf(host.highest) } : host.failure));
    },
    async download({ resolved }) {
      const files = Object.entries(host.filesOf(resolved.pin)).map(([path, text]) => [path, Buffer.from(text)]);
      return { archive: packTree(new Map(files)).toString("base64") };
    },
  };
  const { store } = planner.ports;
  const ports = Object.assign(planner.ports, backendOf(store, tools), { now: () => host.nowMs });
  const read = (name = "app") => store.bundle({ namespace, name }).read();
  const fleet = {
    ...planner,
    host,
    read,
    async edit(edited: object, name = "app") {
      planner.put("Bundle", name, { spec: { sources: [edited], spokeSelector: {} } });
      await planner.plan("Bundle", name);
    },
    async poll(highest: string | undefined) {
      Object.assign(host, { highest, nowMs: host.nowMs + 5 * MINUTE_MS });
      await planBundle(ports, { namespace, name: "app" }, { poll: new RefPoll(tools, ports.now) });
    },
    version: async (name = "app") => /\d+\.\d+\.\d+/.exec((await read(name)).history[0].sourceRef)[0],
    /** As the hub has them. */
    published: async () => (await read()).status.warnings ?? [],
    /** As `hashgate status` works them out. */
    shown: async () => (await readBundleView(ports, await read(), ports.now)).status.warnings ?? [],
  };
  await fleet.edit(source);
  return fleet;
}

describe("a range of versions", () => {
  const ranged = (more = {}) => ({ git: { url, version: "1.x", ...more } });

  it.each([
    ["Git tags", ranged(), (version) => `v${version}@0123`],
    [
      "a registry",
      { oci: { url: "oci://host.example.test/app", version: "1.x" } },
      (version) => `${version}_b@sha256:0`,
    ],
    ["a chart repository", { chart: { url, name: "app" } }, (version) => `app ${version}`],
  ])("in %s keeps a version that is withdrawn, and warns until there is a higher one", async (_, source, labelOf) => {
    const fleet = await fleetWith(source, labelOf);
    await fleet.poll("1.1.0");
    expect(await fleet.version()).toBe("1.2.0");
    expect(await fleet.published()).toEqual([expect.stringMatching(/no longer has v?1\.2\.0.* go down to v?1\.1\.0/)]);
    expect((await fleet.read()).stall).toBeUndefined();
    await fleet.poll("1.10.0");
    expect([await fleet.version(), await fleet.published()]).toEqual(["1.10.0", []]);
  });

  it("stops warning when the version is back", async () => {
    const fleet = await fleetWith(ranged());
    for (const version of ["1.1.0", "1.2.0"]) await fleet.poll(version);
    expect([(await fleet.read()).lastRevision, await fleet.published()]).toEqual([1, []]);
  });

  it("does not go down after an outage, or with new credentials", async () => {
    const fleet = await fleetWith(ranged());
    for (const version of [undefined, "1.1.0"]) await fleet.poll(version);
    fleet.put("Secret", "token", { data: { token: btoa("new") } });
    await fleet.edit(ranged({ secretName: "token" }));
    expect([await fleet.version(), (await fleet.read()).stall]).toEqual(["1.2.0", undefined]);
  });

  it("goes down when it is edited", async () => {
    const fleet = await fleetWith(ranged());
    await fleet.poll("1.1.0");
    await fleet.edit(ranged({ version: "~1.1" }));
    expect([await fleet.version(), await fleet.published()]).toEqual(["1.1.0", []]);
  });

  it("lets go of a withdrawn version that only stalled the Bundle", async () => {
    const fleet = await fleetWith(ranged());
    fleet.host.filesOf = (version) => ({ "a.yaml": version === "1.3.0" ? "broken" : manifestFor(version) });
    await fleet.poll("1.3.0");
    expect((await fleet.read()).stall.reason).toBe("InvalidManifest");
    await fleet.poll("1.2.0");
    expect([(await fleet.read()).stall, await fleet.published()]).toEqual([undefined, []]);
  });

  it("is not what a branch is, whatever its labels look like", async () => {
    const fleet = await fleetWith({ git: { url, branch: "main" } });
    await fleet.poll("1.1.0");
    expect(await fleet.version()).toBe("1.1.0");
  });

  it("does not go down in a row that was stored in format 2", async () => {
    const fleet = await fleetWith(ranged());
    const row = await fleet.read();
    const value = {
      ...row,
      released: [],
      outbox: undefined,
      remotes: row.remotes.map(({ accepted: _, ...remote }) => remote),
    };
    const migrated = decode(BUNDLE_STATE_FORMAT, JSON.stringify({ format: 2, value }), "row");
    await fleet.ports.store.bundle(row).update(() => migrated);
    await fleet.poll("1.1.0");
    expect(await fleet.version()).toBe("1.2.0");
  });

  it("of a chart's dependency does not go down with a commit, unless that edits it", async () => {
    const fleet = await fleetWith({ git: { url } });
    async function commit(id: string, range: string, highest: string) {
      fleet.host.filesOf = () => ({
        "Chart.yaml": JSON.stringify({
          name: "app",
          version: id,
          dependencies: [{ name: "db", version: range, repository: url }],
        }),
        "charts/db-0/Chart.yaml": `{name: db, version: ${highest}}`,
        [`charts/db-0/templates/${highest}.yaml`]: "",
      });
      await fleet.poll(id);
      const { recipe } = await fleet.ports.store.content((await fleet.read()).history[0]);
      const paths = [...unpackTree(Buffer.from(recipe.sources[0].archive, "base64"), "").keys()];
      return [paths.filter((path) => path.includes("templates")).join(), ...(await fleet.published())];
    }
    await commit("2.0.0", "5.x", "5.2.0");
    for (const id of ["2.0.1", "2.0.2"])
      expect(await commit(id, "5.x", "5.1.0")).toEqual([
        "charts/db-0/templates/5.2.0.yaml",
        expect.stringContaining("db had withdrawn 5.2.0"),
      ]);
    expect(await commit("2.0.3", "5.1.x", "5.1.0")).toEqual(["charts/db-0/templates/5.1.0.yaml"]);
  });
});

describe("a host that is unavailable", () => {
  async function fleetWithFlakyHost() {
    const fleet = await fleetWith({ git: { url } });
    fleet.host.failure = { error: "host.example.test answered 502.", isTransient: true };
    return fleet;
  }

  it("is a warning for one poll, and not a stall", async () => {
    const fleet = await fleetWithFlakyHost();
    await fleet.poll(undefined);
    expect((await fleet.read()).stall).toBeUndefined();
    expect(await fleet.published()).toEqual([expect.stringMatching(/answered 502\. Newer changes may be missing/)]);
    await fleet.poll("1.2.0");
    expect([(await fleet.read()).lastRevision, await fleet.published()]).toEqual([1, []]);
  });

  it("stalls the Bundle after 15 minutes, counted from its last answer", async () => {
    const fleet = await fleetWithFlakyHost();
    for (const version of [undefined, undefined, "1.2.0", undefined, undefined, undefined]) await fleet.poll(version);
    expect((await fleet.read()).stall).toBeUndefined();
    for (let polls = 0; polls < 2; polls++) {
      await fleet.poll(undefined);
      expect([(await fleet.read()).stall.reason, await fleet.published()]).toEqual(["SourceUnavailable", []]);
    }
    await fleet.poll("1.3.0");
    expect([(await fleet.read()).stall, await fleet.version()]).toEqual([undefined, "1.3.0"]);
  });

  it("stalls a ref at once that it has never answered for", async () => {
    const fleet = await fleetWithFlakyHost();
    fleet.host.highest = undefined;
    await fleet.edit({ git: { url, branch: "next" } });
    expect((await fleet.read()).stall.reason).toBe("SourceUnavailable");
  });
});

describe("polling", () => {
  it("goes on for the others when one repository takes the fetch function down", async () => {
    const fleet = await fleetWith({ git: { url } });
    await fleet.edit({ git: { url: `${url}-huge` } }, "huge");
    Object.assign(fleet.host, { highest: "1.3.0", killsFunction: (each) => each.endsWith("huge") });
    const poll = new RefPoll(fleet.ports.tools, fleet.ports.now);
    await pollKnownRefs(fleet.ports, namespace, poll);
    await expect(planBundle(fleet.ports, { namespace, name: "huge" }, { poll })).rejects.toThrow("out of memory");
    await planBundle(fleet.ports, { namespace, name: "app" }, { poll });
    expect(await fleet.version()).toBe("1.3.0");
  });

  it("follows a push while another namespace cannot be read", async () => {
    const fleet = await fleetWith({ git: { url } });
    const query = fleet.table.query.bind(fleet.table);
    fleet.table.query = (partition, range) =>
      partition.includes("broken") ? Promise.reject(new Error("throttled")) : query(partition, range);
    fleet.host.highest = "1.3.0";
    await planPushes({ ...fleet.ports, namespaces: ["broken", namespace] }, [repositoryId(url)]);
    expect(await fleet.version()).toBe("1.3.0");
  });

  it("is said to be overdue when it has stopped, until it starts again", async () => {
    const fleet = await fleetWith({ git: { url } });
    fleet.host.nowMs += 2 * HOUR_MS;
    expect(await fleet.shown()).toEqual([
      expect.stringContaining(`${url}: no poll is recorded since 2030-01-01T00:00:00Z`),
    ]);
    await fleet.edit({ git: { url, path: "." } });
    await fleet.ports.store.bundle(await fleet.read()).update((row) => ({ ...row, requeues: row.requeues + 1 }));
    await fleet.plan("Bundle", "app");
    expect(await fleet.published()).toHaveLength(1);
    await fleet.poll("1.2.0");
    expect([await fleet.shown(), await fleet.published()]).toEqual([[], []]);
  });

  it("is never overdue for a commit, which cannot move", async () => {
    const fleet = await fleetWith({ git: { url, commit: "0".repeat(40) } });
    fleet.host.nowMs += 2 * HOUR_MS;
    expect(await fleet.shown()).toEqual([]);
  });

  it("writes one row an hour while nothing changes, and is never overdue", async () => {
    const fleet = await fleetWith({ git: { url } });
    const [put, written] = [fleet.table.put.bind(fleet.table), []];
    fleet.table.put = (row, expected) => {
      written.push(row.key);
      return put(row, expected);
    };
    for (let sweep = 0; sweep < 40; sweep++) {
      await fleet.poll("1.2.0");
      expect(await fleet.shown()).toEqual([]);
    }
    expect(written).toHaveLength(3);
  });
});
