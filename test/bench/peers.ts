import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import { programPath } from "../../infra/local/programs.ts";
import { connect } from "../../shared/kubernetes/connection.ts";
import { list } from "../../shared/kubernetes/resources.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import {
  applyTo,
  median,
  progress,
  putOnHub,
  putSource,
  ROUNDS,
  removeBundle,
  shop,
  table,
  textOf,
  untilReady,
  WORKLOAD,
} from "./measure.ts";

const SPOKES = Number(process.env.BENCH_SPOKES ?? 16);
/** Of hashgate's time. They end with the worker's start, the first request to a spoke, the first write and the last. */
const STAGES = ["Forwarding and planning", "Leases and connections", "Reading the spokes", "Writing"];

/** Gets ready to bring a namespace to a version of the shop, and gives the part that is timed. */
type Tool = (namespace: string, version: number, isFirst: boolean) => Promise<() => Promise<unknown>>;

function onEverySpoke(fleet: Fleet, program: string, args: string[]) {
  const run = ({ name, kubeconfigPath }) =>
    new Promise((resolve, reject) => {
      // A home for each spoke, so that every process finds its own warm cache of discovery.
      const env = { ...process.env, KUBECONFIG: kubeconfigPath, HOME: join(fleet.dir, "homes", name) };
      execFile(programPath(program), args, { env }, (error, _out, err) =>
        error ? reject(new Error(err)) : resolve(undefined),
      );
    });
  return () => Promise.all(fleet.spokes.map(run));
}

function writeChart(fleet: Fleet, version: number): string {
  const chart = join(fleet.dir, "chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
  writeFileSync(join(chart, "templates/all.yaml"), `---\n${textOf(shop(version))}`);
  return chart;
}

function collectionOf(namespace: string, { apiVersion, kind }): string {
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
}

function applyChanges(namespace: string, version: number, isFirst: boolean) {
  const objects = isFirst ? shop(version) : shop(version).slice(0, version > 1 ? 1 : 0);
  return (api) =>
    pMap(objects, (object) => applyTo(api, `${collectionOf(namespace, object)}/${object.metadata.name}`, object), {
      concurrency: 12,
    });
}

function toolsOn(fleet: Fleet): Record<string, Tool> {
  let edits = 0;
  const hashgateWithout =
    (...kinds: string[]): Tool =>
    async (namespace, version, isFirst) => {
      // The comment makes even an unchanged version an edit that gets past the forwarder.
      const text = `# edit ${++edits}\n${textOf(shop(version).filter(({ kind }) => !kinds.includes(kind)))}`;
      const spec = { sources: [{ configMap: { name: namespace } }], spokeSelector: {}, defaultNamespace: namespace };
      if (isFirst) await putSource(fleet, namespace, text);
      return async () => {
        await (isFirst ? putOnHub(fleet, "Bundle", namespace, spec) : putSource(fleet, namespace, text));
        await untilReady(fleet, namespace, SPOKES);
      };
    };
  return {
    hashgate: hashgateWithout(),
    // The most that listing those kinds after the write could save.
    "hashgate-no-services": hashgateWithout("Service"),
    "hashgate-only-deployments": hashgateWithout("Service", "ServiceAccount"),
    kubectl: async (namespace, version) =>
      onEverySpoke(fleet, "kubectl", [
        "apply",
        "--server-side",
        "-n",
        namespace,
        "-f",
        join(writeChart(fleet, version), "templates"),
      ]),
    helm: async (namespace, version) =>
      onEverySpoke(fleet, "helm", ["upgrade", "--install", "shop", writeChart(fleet, version), "-n", namespace]),
    /** What a worker sends to a spoke, with no hub, queue, table or planning before it. */
    async requests(namespace, version, isFirst) {
      const apply = applyChanges(namespace, version, isFirst);
      const collections = [...new Set(shop(version).map((object) => collectionOf(namespace, object)))];
      async function visit(access) {
        const api = connect(access);
        await api.request({ method: "GET", path: "/api/v1/namespaces/kube-system" });
        await Promise.all(collections.map((path) => list(api, path, { isMetadataOnly: true })));
        await apply(api);
        await api.close();
      }
      const accesses = isFirst || version > 1 ? fleet.spokes.map((spoke) => spoke.access()) : [];
      return () => Promise.all(accesses.map(visit));
    },
    async writes(namespace, version, isFirst) {
      const apply = applyChanges(namespace, version, isFirst);
      await Promise.all(fleet.spokes.map(({ api }) => api.request({ method: "GET", path: "/version" })));
      return () => Promise.all(fleet.spokes.map(({ api }) => apply(api)));
    },
  };
}

/** Every tool is timed alike: from its start to the end of the last write in any spoke's audit log. */
async function timed(fleet: Fleet, action: () => Promise<unknown>) {
  const marks = fleet.spokes.map(({ auditLogPath }) => auditMark(auditLogPath));
  const [since, startMs] = [fleet.mark(), Date.now()];
  await action();
  await fleet.idle();
  const logs = await Promise.all(
    fleet.spokes.map(({ auditLogPath }, index) => readAuditLog(auditLogPath, marks[index])),
  );
  const writes = logs.flat().filter(isWrite);
  const ms = Math.max(startMs, ...writes.map(({ stageTimestamp }) => Date.parse(stageTimestamp))) - startMs;
  const firstMs = (entries) => Math.min(...entries.map((entry) => Date.parse(entry.requestReceivedTimestamp)));
  const workerMs = since.invocations("deliver")[0]?.startedAtMs;
  const bounds = [startMs, workerMs, firstMs(logs.flat()), firstMs(writes), startMs + ms];
  const shares = STAGES.map((_, index) => (bounds[index + 1] - bounds[index]) / ms);
  return { ms, shares, requests: logs.flat().length / logs.length, writes: writes.length / logs.length };
}

/** Flux's controllers need a kubelet. Its command line makes the same comparison of a Kustomization. */
async function fluxRequests(fleet: Fleet, namespace: string): Promise<number> {
  const file = join(fleet.dir, "flux.yaml");
  const spec = {
    interval: "1m",
    prune: false,
    targetNamespace: namespace,
    sourceRef: { kind: "GitRepository", name: "shop" },
  };
  const metadata = { name: "shop", namespace };
  writeFileSync(
    file,
    JSON.stringify({ apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization", metadata, spec }),
  );
  const flags = [
    "kustomization",
    "shop",
    "-n",
    namespace,
    "--path",
    join(writeChart(fleet, 1), "templates"),
    "--kustomization-file",
    file,
  ];
  const [{ kubeconfigPath }] = fleet.spokes;
  const built = await new Promise<string>((resolve, reject) =>
    execFile(
      programPath("flux"),
      ["build", ...flags, "--dry-run"],
      { env: { ...process.env, KUBECONFIG: kubeconfigPath } },
      (error, out) => (error ? reject(error) : resolve(out)),
    ),
  );
  const apply = ["apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-"];
  const definition = readFileSync(join(import.meta.dirname, "../cases/blob-crd.yaml"), "utf8")
    .replaceAll("lab.example.test", "kustomize.toolkit.fluxcd.io")
    .replaceAll("blob", "kustomization")
    .replace("Blob", "Kustomization");
  for (const spoke of fleet.spokes) await spoke.kubectl(apply, `${definition}\n---\n${built}`);
  for (const spoke of fleet.spokes) await sleep(1000).then(() => spoke.kubectl(["apply", "-f", file]));
  const diff = onEverySpoke(fleet, "flux", ["diff", ...flags, "--progress-bar=false"]);
  await diff();
  return (await timed(fleet, diff)).requests;
}

async function idleEdits(fleet: Fleet, text: string): Promise<number> {
  await putSource(fleet, "idle", text);
  await putOnHub(fleet, "Bundle", "idle", {
    sources: [{ configMap: { name: "idle" } }],
    spokeSelector: { matchLabels: { none: "none" } },
  });
  await fleet.idle();
  const since = fleet.mark();
  for (let edit = 0; edit < 10_000; edit++) await putSource(fleet, "idle", text, { edit: String(edit) });
  await fleet.idle();
  return since.events().filter(({ detail }) => detail.changed.length > 0).length;
}

export async function peers(): Promise<void> {
  const fleet = await startFleet({ spokes: SPOKES, onProgress: progress });
  const inNewNamespace = async (name: string) => {
    const body = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await Promise.all(fleet.spokes.map(({ api }) => applyTo(api, `/api/v1/namespaces/${name}`, body)));
    return name;
  };
  try {
    const tools = Object.entries(toolsOn(fleet));
    const results = Object.fromEntries(tools.map(([name]) => [name, { first: [], same: [], one: [] }]));
    // The round before the first warms every tool's caches, and is not counted.
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [name, tool] of tools) {
        const namespace = await inNewNamespace(`${name}-${round}`);
        const first = await timed(fleet, await tool(namespace, 1, true));
        const same = await timed(fleet, await tool(namespace, 1, false));
        const one = await timed(fleet, await tool(namespace, 2, false));
        progress(`round ${round}, ${name}: first ${first.ms} ms, one object ${one.ms} ms`);
        if (round > 0)
          for (const [step, result] of Object.entries({ first, same, one })) results[name][step].push(result);
        if (name.startsWith("hashgate")) await removeBundle(fleet, namespace).then(() => fleet.idle());
      }
    }
    const of = (name: string, step: string, figure: string) =>
      median(results[name][step].map((result) => result[figure]));
    const speed = (name: string, step: string) =>
      `${of(name, step, "ms")} ms (${(of(name, step, "ms") / of("hashgate", step, "ms")).toFixed(2)}×)`;
    const counts = (name: string, step: string) =>
      `${Math.round(of(name, step, "requests"))} / ${Math.round(of(name, step, "writes"))}`;
    table(`${WORKLOAD} on ${SPOKES} real spokes`, [
      ["Tool", "First delivery", "One object changed", "Requests / writes a spoke: one object", "Nothing changed"],
      ...tools.map(([name]) => [
        name,
        speed(name, "first"),
        speed(name, "one"),
        counts(name, "one"),
        counts(name, "same"),
      ]),
    ]);
    const shares = (step: string) =>
      STAGES.map(
        (_, index) => `${Math.round(100 * median(results.hashgate[step].map((each) => each.shares[index])))}%`,
      );
    table("Where hashgate's time goes", [
      ["", ...STAGES],
      ["First delivery", ...shares("first")],
      ["One object changed", ...shares("one")],
    ]);
  } finally {
    await fleet.stop();
  }
}

export async function quiet(): Promise<void> {
  const fleet = await startFleet({ spokes: 1, onProgress: progress });
  try {
    console.log(`\nflux diff kustomization, nothing changed: ${await fluxRequests(fleet, "default")} requests a spoke`);
    console.log(`10,000 label edits of a source: ${await idleEdits(fleet, textOf(shop(1).slice(0, 1)))} events`);
  } finally {
    await fleet.stop();
  }
}
