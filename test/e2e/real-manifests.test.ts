import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { programPath } from "../../infra/local/programs.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, deployment, hasManifests, MANIFESTS, secret, useStage, WITHOUT_HEALTH } from "../support/stage.ts";

const stage = useStage({ spokes: [{ name: "spoke-1", isLive: true }], keepsBundles: true });
const spoke = stage.spoke(1);

describe("taking over", () => {
  const objects = (name: string, env: object[], data: object) => [
    deployment(name, "example.test/app:1", {}, { env, ports: [{ containerPort: 80 }] }),
    { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { ports: [{ port: 80 }], selector: { app: name } } },
    configMap(name, data),
    secret(name, data),
  ];
  const [a, b] = [
    { name: "A", value: "1" },
    { name: "B", value: "2" },
  ];
  const text = (name: string) =>
    objects(name, [a, b], { a: "1", b: "2" })
      .map((object) => JSON.stringify(object))
      .join("\n---\n");

  function helm(name: string): string {
    const chart = join(stage.fleet.dir, name);
    mkdirSync(join(chart, "templates"), { recursive: true });
    writeFileSync(join(chart, "Chart.yaml"), `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`);
    writeFileSync(join(chart, "templates/all.yaml"), text(name));
    const env = { ...process.env, HOME: stage.fleet.dir, KUBECONFIG: stage.fleet.cluster("spoke-1").kubeconfigPath };
    execFileSync(programPath("helm"), ["install", name, chart], { env });
    return execFileSync(programPath("helm"), ["template", name, chart], { env, encoding: "utf8" });
  }

  const applyAs =
    (...flags: string[]) =>
    async (name: string) => {
      await spoke.kubectl(["apply", ...flags, "-f", "-"], text(name));
      return text(name);
    };

  it.each([
    ["helm", "IfIdentical", helm],
    ["kubectl", "IfIdentical", applyAs()],
    ["kubectl-always", "Always", applyAs()],
    ["flux", "IfIdentical", applyAs("--server-side", "--field-manager=kustomize-controller")],
    ["argo", "Always", applyAs("--field-manager=argocd-controller")],
  ])("keeps the uids and pod template of what %s made, and can then remove fields", async (name, adopt, install) => {
    const manifests = await install(name);
    const identities = () =>
      Promise.all(
        ["deployments", "services", "configmaps", "secrets"].map(async (resource) => {
          const { metadata, spec } = await spoke.get(`${resource}/${name}`);
          return [metadata.uid, spec?.template, spec?.clusterIP];
        }),
      );
    const before = await identities();
    await stage.deliver(name, manifests, { adopt });
    expect(await identities()).toEqual(before);

    await stage.deliver(name, objects(name, [a], { a: "1" }), { adopt });
    expect((await spoke.get(`deployments/${name}`)).spec.template.spec.containers[0].env).toEqual([a]);
    expect((await spoke.get(`configmaps/${name}`)).data).toEqual({ a: "1" });
    const { data, metadata } = await spoke.get(`secrets/${name}`);
    expect(Object.keys(data)).toEqual(["a"]);
    expect(Object.keys(metadata.annotations)).not.toContain("kubectl.kubernetes.io/last-applied-configuration");
  });
});

describe.skipIf(!hasManifests)("real manifests", () => {
  /** The lines that kubectl would change. Its exit code 1 only says that there are some. */
  function kubectlDiff(folder: string): string[] {
    const { kubeconfigPath } = stage.fleet.cluster("spoke-1");
    const flags = [
      "--server-side",
      "--field-manager=hashgate",
      "-R",
      "-f",
      folder,
      `--cache-dir=${join(stage.fleet.dir, "cache")}`,
    ];
    const { stdout, stderr, status } = spawnSync(
      programPath("kubectl"),
      ["diff", `--kubeconfig=${kubeconfigPath}`, ...flags],
      {
        encoding: "utf8",
        maxBuffer: 2 ** 28,
      },
    );
    expect(status, stderr).toBe(1);
    const hasRemovedItself = (diff: string) => /^\+ +ttlSecondsAfterFinished: 0$/m.test(diff);
    const diffs = stdout.split(/^diff /m).filter((diff) => !hasRemovedItself(diff));
    return diffs.flatMap((diff) => diff.split("\n")).filter((line) => /^[-+] /.test(line));
  }

  it.each(["online-boutique", "ingress-nginx", "kube-prometheus"])(
    "%s arrives as kubectl would send it",
    { timeout: 240_000 },
    async (name) => {
      // Neither the Prometheus Operator nor the adapter behind its APIService really runs.
      const flags = name === "kube-prometheus" ? WITHOUT_HEALTH : ["--all"];
      const push = ["push", name, "-f", join(MANIFESTS, name), ...flags, "--wait"];
      const first = await stage.fleet.cli(push);
      expect(first.code, first.stderr).toBe(0);
      const marks =
        /^- +(hashgate\.dev\/(owner|bundle|hash|version): .*|labels:|annotations:)$|^[-+] {2}generation: \d+$/;
      // A status that moves on between kubectl's read and its dry run shows as a difference.
      await eventually(async () =>
        expect(kubectlDiff(join(MANIFESTS, name)).filter((line) => !marks.test(line))).toEqual([]),
      );

      await stage.rest();
      const since = stage.fleet.mark();
      expect(await stage.fleet.cli(push)).toMatchObject({ code: 0 });
      await stage.rest();
      expect([since.events(), await since.requestCounts()]).toEqual([[], [0]]);
    },
  );

  it("take at most five requests for a clean audit of Online Boutique, health included", async () => {
    const since = stage.fleet.mark();
    expect(await stage.fleet.cli(["audit", "online-boutique"])).toMatchObject({ code: 0 });
    expect((await since.requests("spoke-1")).length).toBeLessThanOrEqual(5);
  });

  it("audit clean beside a running controller manager, without a dry run", async () => {
    const since = stage.fleet.mark();
    const { code, stdout } = await stage.fleet.cli(["audit"]);
    expect(code, stdout).toBe(0);
    expect((await since.requests("spoke-1")).filter(({ verb }) => verb !== "get" && verb !== "list")).toEqual([]);
  });
});
