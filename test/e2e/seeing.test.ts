import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { beforeAll, describe, expect, it } from "vitest";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { eventually } from "../support/eventually.ts";
import { blob, caseFile, configMap, deployment, namespace, useStage } from "../support/stage.ts";

const stage = useStage({
  keepsBundles: true,
  spokes: ["dev", "prod"].map((name) => ({ name, labels: { env: name } })),
});
const { hub, until, rest } = stage;
const run = (line: string, options = {}) => stage.fleet.cli(line.split(" "), options);
const json = async (line: string) => (await stage.json(line.split(" "))).data;
const textOf = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join("\n---\n");

beforeAll(async () => {
  await run("push shop -f - --source-ref v1 --all", { stdin: textOf([deployment("web", "web:1")]) });
  for (const spoke of ["dev", "prod"]) await eventually(() => stage.spoke(spoke).report("deployments/web", true));
  await until("shop", "UpToDate");
  const waves = ["dev", "prod"].map((env) => ({
    name: env,
    spokeSelector: { matchLabels: { env } },
    approval: env === "prod",
  }));
  await hub.patch("bundles/shop", { spec: { rollout: { waves } } });
  await run("push shop -f - --source-ref v2", { stdin: textOf([deployment("web", "web:2")]) });
  await until("shop", "Progressing", { revision: 2 });
  await rest();
  await stage.spoke("dev").report("deployments/web", true);
  await until("shop", "AwaitingApproval");
  await stage.deliver("notes", [configMap("notes")], { spokeSelector: { matchLabels: { env: "prod" } } });
});

it("lists which image has been delivered where, to a viewer too", async () => {
  const [old, latest] = [
    { image: "web:1", bundle: "shop", revision: 1, sourceRef: "v1", spokes: ["prod"] },
    { image: "web:2", bundle: "shop", revision: 2, sourceRef: "v2", spokes: ["dev"] },
  ];
  expect((await json("images")).images).toMatchObject([old, latest]);
  expect((await json("images shop -l env!=dev")).images).toMatchObject([old]);
  const env = environmentUnder(stage.fleet.runner, "viewer");
  expect((await run("images --spoke dev", { env })).stdout).toMatch(
    /^IMAGE.*\nweb:2 +shop +2 \(v2\) +written +1: dev\n$/,
  );
  expect((await run("spoke list -l env=prod", { env })).stdout).toMatch(/^SPOKE.*AUDITED.*\nprod .*\n$/);
  expect(await run("images --spoke absent")).toMatchObject({ code: 2, stderr: expect.stringContaining("absent") });
});

it("narrows the status to some spokes, and exits by those alone", async () => {
  expect(await run("status -l env=dev")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^BUNDLE.*\nshop +2 \(v2\) +1\/1 +ready\n$/),
  });
  expect(await run("status --spoke prod")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/shop +1 \(v1\) +0\/1 +waiting.*\n(.*\n)*notes +1 +1\/1 +ready/),
  });
  expect((await json("status shop --spoke prod")).deliveries).toMatchObject([{ name: "prod" }]);
  expect((await run("status notes -l env=dev")).stderr).toContain("notes goes to none of those spokes");
});

it("names waves in a diff, and a cause in why", async () => {
  expect((await run("diff shop --from 1 --to 2")).stdout).toContain("2 spokes: wave dev (dev), wave prod (prod)");
  const { stdout } = await run("why shop --spoke dev");
  expect(stdout).toMatch(/for revision 2: .*(push|source)/i);
});

it("shows in a diff the upgrade that a change would bring along to prod, to a viewer too", async () => {
  const stdin = textOf([deployment("web", "web:2", { replicas: 3 })]);
  for (const env of [undefined, environmentUnder(stage.fleet.runner, "viewer")]) {
    const { stdout } = await run("diff shop -f -", { stdin, env });
    expect(stdout).toMatch(/^Revision 2 has not been written to prod in full/);
    expect(stdout).toMatch(/wave prod \(prod\)\n(.+\n)*-.*image: web:1\n\+.*image: web:2/);
  }
  const same = await run("diff shop -f -", { stdin: textOf([deployment("web", "web:2")]) });
  expect(same).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Revision 2 has not .*No change/s) });
});

describe("diff --server", () => {
  const tryOut = async (name: string, objects: object[], more: string[] = []) => {
    const since = stage.fleet.mark();
    const result = await stage.fleet.cli(["diff", name, "-f", "-", "--server", "-o", "json", ...more], {
      stdin: textOf(objects),
    });
    expect(await since.writeCounts()).toEqual([0, 0]);
    expect(Object.keys(since.callCounts("control")).filter((call) => /Put|Delete|Start/.test(call))).toEqual([]);
    expect(result.stdout, result.stderr).not.toBe("");
    return { code: result.code, ...JSON.parse(result.stdout).server, requests: await since.requestCounts() };
  };

  beforeAll(async () => {
    const apiVersion = "admissionregistration.k8s.io/v1";
    const resourceRules = [{ apiGroups: ["apps"], apiVersions: ["v1"], operations: ["*"], resources: ["deployments"] }];
    const validations = [
      { expression: "object != null && object.spec.replicas < 5", message: "it is too large to change" },
    ];
    for (const [spoke, action] of [
      ["dev", "Warn"],
      ["prod", "Deny"],
    ]) {
      const metadata = { name: "small" };
      const policy = [
        {
          apiVersion,
          kind: "ValidatingAdmissionPolicy",
          metadata,
          spec: { matchConstraints: { resourceRules }, validations },
        },
        {
          apiVersion,
          kind: "ValidatingAdmissionPolicyBinding",
          metadata,
          spec: { policyName: "small", validationActions: [action] },
        },
      ];
      await stage.spoke(spoke).kubectl(["apply", "-f", "-"], textOf(policy));
      const request = {
        method: "POST",
        path: "/apis/apps/v1/namespaces/default/deployments",
        query: { dryRun: "All" },
      };
      await eventually(async () => {
        const answer = await stage.fleet
          .cluster(spoke)
          .api.request({ ...request, body: deployment("probe", "a", { replicas: 9 }) });
        expect(JSON.stringify(answer)).toContain("too large");
      });
    }
    await rest();
  });

  it("names the one spoke whose policy would refuse, and the other's warning, in three requests each", async () => {
    const message = expect.stringMatching(/^Deployment.apps\/default\/web.*too large/);
    expect(await tryOut("shop", [deployment("web", "web:2", { replicas: 9 })])).toEqual({
      code: 3,
      acceptedSpokes: 1,
      findings: [
        { outcome: "Refused", spokes: ["prod"], message },
        { outcome: "Warning", spokes: ["dev"], message },
      ],
      requests: [3, 3],
    });
    expect(await tryOut("shop", [deployment("web", "web:3")])).toMatchObject({
      code: 1,
      acceptedSpokes: 2,
      findings: [],
    });
  });

  it("tries deletions, immutable fields and objects that are another Bundle's, as a delivery would", async () => {
    const refusals = async (objects: object[]) =>
      (await tryOut("shop", objects)).findings
        .filter(({ outcome }) => outcome === "Refused")
        .map(({ message }) => message);
    const reselected = { ...deployment("other", "web:2"), metadata: { name: "web" } };
    expect(await refusals([reselected])).toEqual([expect.stringContaining("field is immutable")]);
    expect(await refusals([configMap("notes")])).toEqual([
      expect.stringContaining("belongs to the Bundle notes"),
      expect.stringContaining("ValidatingAdmissionPolicy 'small'"),
    ]);
    expect(await stage.spoke("dev").get("deployments/web")).toBeDefined();
  });

  it("says what cannot be tried, and is not for a viewer", async () => {
    const objects = [namespace("new"), configMap("inside", {}, { namespace: "new" }), blob("early", {})];
    const crd = load(String(caseFile("blob-crd.yaml")));
    const { code, findings } = await tryOut("new", [crd, ...objects], ["--all"]);
    expect([code, findings.map(({ outcome, message }) => `${outcome} ${message}`).sort()]).toEqual([
      1,
      [
        "NotTried Blob.lab.example.test/default/early: its CRD is new",
        "NotTried ConfigMap/new/inside: it needs Namespace/new, which is new",
      ],
    ]);
    const env = environmentUnder(stage.fleet.runner, "viewer");
    const { stderr } = await run("diff shop -f - --server", { stdin: textOf(objects), env });
    expect(stderr).toContain("operator's AWS policy");
  });
});

it("lists the image that runs beside one that was refused, and goes on listing it once the spoke is orphaned", async () => {
  const on = (env: string) => ({ spokeSelector: { matchLabels: { env } } });
  await stage.deliver("api", [deployment("api", "api:1")], on("dev"));
  await stage.put("api", [{ ...deployment("other", "api:2"), metadata: { name: "api" } }], on("dev"));
  await until("api", "SpokesFailed");
  expect(await json("images api")).toMatchObject({
    images: [{ image: "api:1", revision: 1, isExact: true }],
    pending: [{ image: "api:2", revision: 2 }],
  });
  expect((await run("status api")).stdout).toMatch(/WANTED +WRITTEN.*\ndev +2 +1, part of 2 /);

  await stage.put("api", [deployment("api", "api:3")], on("nowhere"));
  await eventually(async () => expect((await hub.get("bundles/api")).status.spokes).toMatchObject({ orphaned: 1 }));
  expect((await run("images api")).stdout).toMatch(/\napi:1 +api +1 +orphaned +1: dev\n$/);
  expect((await run("status api")).stdout).toContain("Orphaned: dev left the selector");
});

it("gives a Spoke typed values, says what a second add removes, and removes it with its kubeconfig", async () => {
  const file = join(stage.fleet.dir, "extra");
  writeFileSync(file, atob((await hub.get("secrets/dev-kubeconfig")).data.value));
  await run("pause --all");
  const add = (more: string) => run(`spoke add extra --kubeconfig ${file} --no-check ${more}`);
  await add('-l tier=gold --value zip=007 --value-json replicas=3 --value-json zones=["a"]');
  expect((await hub.get("spokes/extra")).spec.values).toEqual({ zip: "007", replicas: 3, zones: ["a"] });
  expect((await add("--value-json zip=007")).stderr).toContain("zip is not JSON");
  expect((await add("--value zip=007 --value-json zones=[]")).stdout).toBe(
    "spoke/extra configured\n  removed the label tier=gold\n  removed the value replicas\n",
  );
  expect((await run("spoke remove extra")).stdout).toBe("spoke/extra deleted\nsecret/extra-kubeconfig deleted\n");
  expect([await hub.get("spokes/extra"), await hub.get("secrets/extra-kubeconfig")]).toEqual([undefined, undefined]);

  await run("resume --all");
  expect((await run("spoke remove prod")).stdout).toContain("secret/prod-kubeconfig stays");
  await rest();
  expect(await stage.spoke("prod").get("configmaps/notes")).toBeDefined();
  expect(await run("spoke remove prod")).toMatchObject({ code: 2, stderr: expect.stringContaining("no Spoke prod") });
});
