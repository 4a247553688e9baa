import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { S3Client } from "@aws-sdk/client-s3";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { s3Bucket } from "../../shared/aws/bucket.ts";
import { dynamoTable } from "../../shared/aws/table.ts";
import { Store } from "../../shared/store/store.ts";
import { eventually } from "../support/eventually.ts";
import { chartFiles, folderOf, packaged, serveCharts } from "../support/hosts.ts";
import { templateOf } from "../support/small-charts.ts";
import { configMap, deployment, secret, useStage } from "../support/stage.ts";

// One story: each test goes on from where the one before left the fleet.

const [A, B] = ["team-a", "team-b"];
const PLANTED = "pl4nted-s3cret";
const stage = useStage({
  keepsBundles: true,
  spokes: [
    { name: "dev", labels: { env: "dev" } },
    { name: "prod", labels: { env: "prod" } },
  ],
  hub: { users: { ada: [`hashgate:${A}:editors`], vic: [`hashgate:${A}:viewers`] } },
  stack: { namespaces: { hashgate: {}, [A]: { urls: LOOPBACK_URLS }, [B]: {} } },
});
const { hub, rest } = stage;
const [dev, prod] = [stage.spoke("dev"), stage.spoke("prod")];
const accountOf = (team: string) => `system:serviceaccount:${team}:deployer`;
const textOf = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join("\n---\n");

const put = (namespace: string, kind: string, name: string, spec: object) =>
  hub.apply(`${namespace}:${kind.toLowerCase()}s/${name}`, {
    apiVersion: "hashgate.dev/v1alpha1",
    kind,
    metadata: { name },
    spec,
  });

const grant = (name: string, team: string, spec: object = {}, owner = "hashgate") =>
  put(owner, "SpokeGrant", name, {
    bundleNamespace: team,
    spokeSelector: {},
    serviceAccount: { namespace: team, name: "deployer" },
    ...spec,
  });

const bundle = (namespace: string, name: string, objects: object[], spec: object = {}) =>
  put(namespace, "Bundle", name, {
    sources: [{ inline: textOf(objects) }],
    spokeSelector: {},
    defaultNamespace: namespace,
    // No controller runs on these spokes.
    health: { enabled: "rollout" in spec },
    ...spec,
  });

/** The object's status once the fleet has acted on all edits so far, with its first condition's fields beside it. */
async function settled(object: string) {
  await rest();
  const { status } = await hub.get(object);
  return { ...status, ...status.conditions[0] };
}

/** The command line, with one IAM policy and one user of the hub. */
function cli(policy: string, line: string, { user = "ada", stdin = "" } = {}) {
  const env = { ...environmentUnder(stage.fleet.runner, policy), KUBECONFIG: join(stage.fleet.dir, user) };
  return stage.fleet.cli(line.split(" "), { env, stdin });
}

/** The SDK, with one IAM policy. */
function awsUnder(policy: string) {
  const { AWS_ACCESS_KEY_ID: accessKeyId } = environmentUnder(stage.fleet.runner, policy);
  const config = { credentials: { accessKeyId, secretAccessKey: "local" } };
  const { template } = stage.fleet.runner;
  const [dynamo, TableName] = [new DynamoDBClient(config), template.find("AWS::DynamoDB::Table").name];
  const bucket = s3Bucket(template.find("AWS::S3::Bucket").name, new S3Client(config));
  return {
    store: new Store(dynamoTable(TableName, dynamo), bucket),
    scan: () => dynamo.send(new ScanCommand({ TableName })),
    async invoke(FunctionName: string, payload: object) {
      const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(payload) });
      return JSON.parse((await new LambdaClient(config).send(command)).Payload.transformToString());
    },
  };
}

const DENIED = /not authorized to perform/;
const shop = (version: string) => [
  configMap("shop", { version, password: "${hashgate:values.password}" }),
  configMap("open", { version }),
];
const SHOP = { valuesFrom: [{ secret: { name: "db" } }] };

beforeAll(async () => {
  for (const user of ["ada", "vic"]) writeFileSync(join(stage.fleet.dir, user), stage.fleet.hub.kubeconfig(user));
  const rbac = (team: string) => {
    const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: "deployer", namespace: team }];
    const rules = [
      {
        apiGroups: ["", "apps", "batch"],
        resources: ["configmaps", "secrets", "pods", "deployments", "jobs"],
        verbs: ["*"],
      },
    ];
    return [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: team } },
      { apiVersion, kind: "Role", metadata, rules },
      {
        apiVersion,
        kind: "RoleBinding",
        metadata,
        roleRef: { kind: "Role", name: "deployer", apiGroup: "rbac.authorization.k8s.io" },
        subjects: [{ kind: "ServiceAccount", ...metadata }],
      },
    ];
  };
  await stage.deliver("tenants", [A, B].flatMap(rbac));
  await hub.create(`${A}:secrets`, secret("db", { password: PLANTED }));
});

describe("a SpokeGrant", () => {
  it("wakes a Bundle that had no spokes, and every request for it is made as the team's account", async () => {
    await bundle(A, "shop", shop("1"), { ...SHOP, health: { monitor: true }, deletionPolicy: "Delete" });
    expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "NoSpokes" });
    const since = stage.fleet.mark();
    await grant("a", A);
    expect(await settled("spokegrants/a")).toMatchObject({ reason: "Granted" });
    await stage.until("tenants", "UpToDate");
    const hook = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "hook", annotations: { "hashgate.dev/hook": "before" } },
    };
    await bundle(A, "extra", [hook, configMap("stays"), configMap("goes")]);
    await rest();
    await bundle(A, "extra", [hook, configMap("stays")]);
    await rest();
    await prod.patch(`${A}:configmaps/open`, { data: { version: "by hand" } });
    expect((await cli(`${A}-operator`, `audit -n ${A}`)).stdout).toMatch(/prod: Drifted\n.*open was edited/);
    expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "UpToDate", spokes: { ready: 2, drifted: 1 } });
    expect(await prod.get(`${A}:configmaps/goes`)).toBeUndefined();

    const requests = await since.requests("prod");
    const asOwner = requests.filter(({ impersonatedUser }) => impersonatedUser?.username !== accountOf(A));
    expect(new Set(asOwner.map(({ requestURI }) => requestURI))).toEqual(new Set(["/api/v1/namespaces/kube-system"]));
    expect([...new Set(requests.map(({ verb }) => verb))]).toEqual(expect.arrayContaining(["list", "patch", "delete"]));
  });

  it("offers only the Spokes that it selects, and follows their labels and values", async () => {
    await grant("b", B, { spokeSelector: { matchLabels: { env: "dev" } } });
    await hub.patch("spokes/dev", { spec: { values: { zone: "one" } } });
    await bundle(B, "blog", [configMap("blog", { zone: "${hashgate:spoke.values.zone}" })]);
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "UpToDate", spokes: { total: 1 } });
    await hub.patch("spokes/dev", { spec: { values: { zone: "two" } } });
    await rest();
    expect((await dev.get(`${B}:configmaps/blog`)).data).toEqual({ zone: "two" });
    expect(await prod.get(`${B}:configmaps/blog`)).toBeUndefined();
  });

  it("leaves refusals to the spoke, names the account and the right, and keeps the Spoke reachable", async () => {
    onTestFinished(() => hub.discard(`${A}:bundles/stray`));
    const elsewhere = { ...secret("stray", { k: PLANTED }), metadata: { name: "stray", namespace: "kube-system" } };
    await bundle(A, "stray", [elsewhere, configMap("blog", { zone: "mine" }, { namespace: B })], { adopt: "Always" });
    const { reason, failures } = await settled(`${A}:bundles/stray`);
    expect(reason).toBe("SpokesFailed");
    for (const [resource, namespace] of [
      ["secrets", "kube-system"],
      ["configmaps", B],
    ]) {
      expect(failures[0].message).toMatch(
        new RegExp(`User "${accountOf(A)}" cannot \\w+ resource "${resource}" .* namespace "${namespace}"`),
      );
    }
    expect((await cli(`${A}-operator`, `doctor -n ${A} --spoke dev`)).stdout).toContain(accountOf(A));
    const tried = await cli(`${A}-operator`, `diff tried -n ${A} -f - --all --server`, { stdin: textOf([elsewhere]) });
    expect(tried).toMatchObject({ code: 3, stdout: expect.stringContaining(accountOf(A)) });
    expect((await dev.get(`${B}:configmaps/blog`)).data).toEqual({ zone: "two" });
    expect(await settled("spokes/dev")).toMatchObject({ type: "Reachable", status: "True" });
  });

  it("makes a chart's lookups as the team's account, and names the right that it lacks", async () => {
    onTestFinished(() => hub.discard(`${A}:bundles/prying`));
    const template = templateOf("ConfigMap", "prying", 'lookup "v1" "Secret" "kube-system" "" | toJson');
    const repository = await serveCharts();
    onTestFinished(() => repository.close());
    await repository.publish(await packaged(chartFiles("prying", "1.0.0", { "a.yaml": template })));
    await bundle(A, "prying", [], { sources: [{ chart: { url: repository.url, name: "prying" } }] });
    await eventually(async () =>
      expect(JSON.stringify((await hub.get(`${A}:bundles/prying`)).status)).toContain(
        "may not list secrets in kube-system",
      ),
    );
    expect(await dev.get(`${A}:configmaps/prying`)).toBeUndefined();
  });

  it("lets a team neither take an owner's object, though RBAC would, nor keep it from being pruned", async () => {
    onTestFinished(() => hub.discard(`${A}:bundles/grab`));
    const kept = configMap("kept", { by: "owner" }, { namespace: A, annotations: { "hashgate.dev/prune": "false" } });
    await stage.deliver("rules", [kept, configMap("quota", { by: "owner" }, { namespace: A }), configMap("base")]);
    await bundle(A, "grab", [configMap("kept"), configMap("quota")], { adopt: "Always" });
    expect((await settled(`${A}:bundles/grab`)).failures[0].reason).toBe("Conflict");
    await stage.deliver("rules", [configMap("base")]);
    expect(await dev.get(`${A}:configmaps/quota`)).toBeUndefined();
    await stage.fleet.invoke("backfill", { namespace: A, bundle: "grab", spoke: "dev" });
    expect((await settled(`${A}:bundles/grab`)).failures[0].message).toContain("belongs to the Bundle hashgate/rules");
    expect((await dev.get(`${A}:configmaps/kept`)).data).toEqual({ by: "owner" });
  });

  it.each([
    ["one Spoke", { kind: "spoke", name: "dev" }],
    ["all", { kind: "all" }],
  ])("holds a team while the owner has paused %s, whatever the team resumes", async (zone, target) => {
    await stage.control("pause", { target });
    await bundle(B, "blog", [configMap("blog", { zone })]);
    await stage.control("resume", { namespace: B, target });
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({
      reason: "Paused",
      message: expect.stringContaining("owner"),
    });
    expect((await dev.get(`${B}:configmaps/blog`)).data).not.toEqual({ zone });
    await stage.control("resume", { target });
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "UpToDate" });
  });

  it("holds a team by the owner's window, whatever its Bundle's labels or its own windows say", async () => {
    const period = (fromYear: number) => ({ from: `${fromYear}-01-01T00:00:00Z`, until: "2999-01-01T00:00:00Z" });
    const window = (namespace: string, name: string, spec: object) =>
      put(namespace, "DeliveryWindow", name, { type: "Allow", spokeSelector: {}, ...spec });
    await window("hashgate", "later", { ...period(2998), bundleSelector: { matchLabels: { tier: "core" } } });
    await window("hashgate", "hotfix", { ...period(2000), bundleSelector: { matchLabels: { hotfix: "yes" } } });
    await window(B, "mine", period(2000));
    await rest();
    await hub.patch(`${B}:bundles/blog`, { metadata: { labels: { hotfix: "yes" } } });
    await bundle(B, "blog", [configMap("blog", { zone: "frozen" })]);
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "WindowClosed" });
    expect((await dev.get(`${B}:configmaps/blog`)).data).not.toEqual({ zone: "frozen" });
    for (const name of ["later", "hotfix"]) await hub.discard(`deliverywindows/${name}`);
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "UpToDate" });
  });

  it.each([
    [
      "spokegrants/b2",
      () =>
        grant("b2", B, {
          spokeSelector: { matchLabels: { env: "dev" } },
          serviceAccount: { namespace: A, name: "deployer" },
        }),
      "different service accounts",
    ],
    [
      `${B}:spokes/dev`,
      () => put(B, "Spoke", "dev", { kubeconfig: { secretName: "dev-kubeconfig" } }),
      "has a Spoke of this name",
    ],
  ])("fails the spoke while %s makes it ambiguous, and writes nothing", async (object, make, words) => {
    const since = stage.fleet.mark();
    await make();
    expect((await settled(`${B}:bundles/blog`)).failures).toEqual([
      { spoke: "dev", reason: "Conflict", message: expect.stringContaining(words) },
    ]);
    await hub.discard(object);
    await eventually(async () => expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "UpToDate" }));
    expect(await since.writeCounts()).toEqual([0, 0]);
  });

  it("is refused from a namespace that the team takes no Spokes from, or for one that is not served", async () => {
    await grant("lure", A, {}, B);
    await grant("typo", "team-z");
    expect(await settled(`${B}:spokegrants/lure`)).toMatchObject({ status: "False", reason: "NotAccepted" });
    expect(await settled("spokegrants/typo")).toMatchObject({ status: "False", reason: "NotServed" });
  });

  it("costs a quiet fleet no write and no spoke request", async () => {
    await stage.fleet.tick("sweep");
    await rest();
    const since = stage.fleet.mark();
    await stage.fleet.tick("sweep");
    await rest();
    expect(Object.keys(since.callCounts())).not.toContain("dynamodb:PutItem");
    expect([await since.requestCounts(), await since.writes("hub")]).toEqual([[0, 0], []]);
  });

  it("ends at once when it is taken away, even before the team's rows say so, and orphans", async () => {
    const since = stage.fleet.mark();
    const grants = await stage.fleet.store.grants("hashgate").read();
    // As if the planner had died between the owner's row and the team's.
    await stage.fleet.store.grants("hashgate").update(() => grants.filter(({ name }) => name !== "a"));
    await stage.fleet.invoke("backfill", { namespace: A, bundle: "shop", spoke: "dev", force: true });
    await hub.discard("spokegrants/a");
    expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "NoSpokes" });
    expect(await since.requestCounts()).toEqual([0, 0]);
    expect(await dev.get(`${A}:configmaps/shop`)).toBeDefined();
    await grant("a", A);
    expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "UpToDate" });
  });
});

describe("a namespace's policies", () => {
  it("let a team push, wait, pause and approve in its own namespace", async () => {
    const file = join(stage.fleet.dir, "bundle.json");
    const spec = { spokeSelector: {}, defaultNamespace: A, rollout: { waves: [{ name: "all", approval: true }] } };
    writeFileSync(
      file,
      JSON.stringify({ apiVersion: "hashgate.dev/v1alpha1", kind: "Bundle", metadata: { name: "web" }, spec }),
    );
    const pushed = await cli(`${A}-read-only`, `push web -n ${A} -f - --bundle ${file} --wait`, {
      stdin: textOf([secret("web", { k: PLANTED })]),
    });
    expect(pushed.stderr).toContain("AwaitingApproval");
    expect((await cli(`${A}-read-only`, `approve web -n ${A}`)).stderr).toMatch(DENIED);
    expect((await cli(`${B}-operator`, `approve web -n ${A}`)).stderr).toContain(
      `does not allow this in the namespace ${A}`,
    );
    expect(await cli(`${A}-operator`, `approve web -n ${A}`)).toMatchObject({ code: 0 });
    expect(await cli(`${A}-operator`, `backfill web -n ${A} --wait`)).toMatchObject({ code: 0 });
  });

  it("refuse every call that concerns another namespace, whatever the payload says", async () => {
    const { invoke } = awsUnder(`${B}-operator`);
    const pause = { action: "pause", namespace: A, by: "me", target: { kind: "all" } };
    for (const name of [
      "control",
      `control:namespace-${A}`,
      "control:$LATEST",
      "backfill",
      "plan",
      "notify",
      "fetch",
      `fetch:namespace-${A}`,
      `view:namespace-${A}`,
    ]) {
      await expect(invoke(`hashgate-${name}`, pause), name).rejects.toThrow(DENIED);
    }
    expect((await invoke(`hashgate-control:namespace-${B}`, pause)).errorMessage).toContain("serves only");
    expect((await invoke(`hashgate-backfill:namespace-${B}`, { dryRun: true })).bundles).toMatchObject([
      { name: "blog" },
    ]);
    expect(await stage.fleet.store.holds(A).read()).toBeUndefined();
  });

  it("record who acted as AWS knows them, whatever the payload says", async () => {
    const { invoke } = awsUnder(`${B}-operator`);
    const send = (payload: object) => invoke(`hashgate-control:namespace-${B}`, payload);
    const pausedBy = async () => (await stage.fleet.store.holds(B).read())?.pause?.by;
    const pause = { action: "pause", namespace: B, by: "user/boss", target: { kind: "all" } };
    onTestFinished(() => cli(`${B}-operator`, `resume --all -n ${B}`).then(rest));

    expect(await send(pause)).toMatchObject({ outcome: "Refused", message: expect.stringContaining("no proof") });
    const { proof } = await stage.fleet.proven({ action: "doctor", namespace: B });
    expect((await send({ ...pause, proof })).message).toContain("SignatureDoesNotMatch");
    expect(await pausedBy()).toBeUndefined();

    await send(await stage.fleet.proven(pause));
    expect(await pausedBy()).toBe("user/test");
    await cli(`${B}-operator`, `pause --all -n ${B}`);
    expect(await pausedBy()).toBe(`user/${B}-operator`);
  });

  it.each([`${B}-operator`, `${A}-viewer`, "viewer"])(
    "keep %s from every row and object of team-a's and the owner's",
    async (policy) => {
      const { store, scan } = awsUnder(policy);
      const keys = (await stage.fleet.bucket.list("")).filter((key) => !key.includes(B));
      expect(keys.join()).toMatch(/bundles\/team-a.*credentials\/hashgate.*scratch\/audits/);
      const reads = [
        scan(),
        store.bucket.list(""),
        ...keys.map((key) => store.bucket.get(key)),
        ...[A, "hashgate"].flatMap((namespace) => [
          store.bundles(namespace),
          store.spokes(namespace),
          store.grants(namespace).read(),
        ]),
        store.deliveryRows([B, A].map((namespace) => ({ bundle: { namespace, name: "shop" }, spoke: "dev" }))),
      ];
      const outcomes = await Promise.all(reads.map((read) => read.then(() => "allowed", String)));
      expect(outcomes.filter((outcome) => !DENIED.test(outcome))).toEqual([]);
    },
  );

  it("show a team nothing of the owner's credentials, even when they break", async () => {
    const { data } = await hub.get("secrets/dev-kubeconfig");
    onTestFinished(() => hub.patch("secrets/dev-kubeconfig", { data }).then(rest));
    await hub.patch("secrets/dev-kubeconfig", { data: { value: null } });
    expect(await settled(`${B}:bundles/blog`)).toMatchObject({ reason: "SpokesUnreachable" });
    expect(JSON.stringify(await awsUnder(`${B}-read-only`).store.spokes(B))).not.toMatch(
      /kubeconfig|credentials\/|127\.0/,
    );
  });

  it.each([
    ["ada", `create bundles -n ${A}`, true],
    ["ada", `create bundles -n ${B}`, false],
    ["ada", `create spokes -n ${A}`, false],
    ["ada", `create spokegrants -n ${A}`, false],
    ["ada", "get secrets -n hashgate", false],
    ["vic", `get secrets -n ${A}`, false],
  ])("come with hub roles by which %s may %s: %s", async (user, question, isAllowed) => {
    const asked = hub.kubectl(["--kubeconfig", join(stage.fleet.dir, user), "auth", "can-i", ...question.split(" ")]);
    expect(await asked.then(Boolean, () => false)).toBe(isAllowed);
  });
});

describe("a viewer", () => {
  const view = (line: string, stdin = "") => cli(`${A}-viewer`, `${line} -n ${A}`, { user: "vic", stdin });

  it.each(["status", "why shop --spoke dev -o json", "history shop -o json", "render shop --spoke dev"])(
    "sees `%s` as an operator does",
    async (line) => {
      await eventually(async () => expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "UpToDate" }));
      const [seen, expected] = await Promise.all([view(line), cli(`${A}-read-only`, `${line} -n ${A}`)]);
      expect(seen).toEqual(expected);
      expect(seen.stdout).toContain("shop");
    },
  );

  it("gets no secret value, and no hash that depends on one, in any answer", async () => {
    const { invoke } = awsUnder(`${A}-viewer`);
    const ask = async (name: string, question: string) => {
      const { gzip } = await invoke(`hashgate-view:namespace-${A}`, { namespace: A, name, question, spoke: "dev" });
      return String(gunzipSync(Buffer.from(gzip, "base64")));
    };
    const questions = ["summaries", "report", "why", "history", "render", "maskedFleet"];
    const answers = async () =>
      (await Promise.all(["shop", "web"].flatMap((name) => questions.map((question) => ask(name, question))))).join();
    const before = await answers();
    expect(before).not.toMatch(new RegExp(`${PLANTED}|${btoa(PLANTED).slice(0, 12)}`));
    await hub.patch(`${A}:secrets/db`, { stringData: { password: "rotated" } });
    expect(await settled(`${A}:bundles/shop`)).toMatchObject({ reason: "UpToDate", revision: 2 });
    expect((await answers()).match(/[0-9a-f]{64}/g)).toEqual(before.match(/[0-9a-f]{64}/g));
  });

  it("diffs its files against masked manifests, and cannot tell a right guess from a wrong one", async () => {
    const [right, wrong] = await Promise.all(
      [PLANTED, "wrong"].map((k) => view("diff web -f -", textOf([secret("web", { k })]))),
    );
    expect(right).toEqual(wrong);
    expect(right).toMatchObject({ code: 0, stdout: expect.stringContaining("No change") });
    const leak = deployment("leak", "${hashgate:values.password}");
    await hub.patch(`${A}:bundles/shop`, { spec: { sources: [], allowEmpty: true, paused: true } });
    const pushed = await cli(`${A}-operator`, `push shop -n ${A} -f -`, { stdin: textOf(shop("1")) });
    expect(pushed.code).toBe(0);
    await rest();
    const { stdout, stderr, code } = await view("diff shop -f -", textOf([...shop("2"), leak]));
    expect(code, stderr).toBe(1);
    expect(stdout).toMatch(/password: .\*\*\*.\n- +version: .1.\n\+ +version: .2./);
    expect(stdout + stderr).not.toContain("rotated");
  });

  it("compares two revisions, and renders a chart of its own with stand-ins for secret values", async () => {
    const chart = (template: string) => folderOf(chartFiles("app", "1.0.0", { "a.yaml": template }));
    const note = (name: string, v: string) =>
      `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, data: {v: "${v}"}}`;
    const helm = { values: { password: "${hashgate:values.password}" } };
    await bundle(A, "app", [], { ...SHOP, helm, sources: [] });
    for (const v of ["1", "2"]) {
      const pushed = await cli(`${A}-operator`, `push app -n ${A} -f ${chart(note("app", v))} --wait`);
      expect(pushed.code, pushed.stderr).toBe(0);
    }
    const third = chart(note("app", "3"));
    for (const result of [view(`diff app -f ${third}`), cli(`${A}-read-only`, `diff app -n ${A} -f ${third}`)])
      expect((await result).stdout).toMatch(/- +v: .2.\n\+ +v: .3./);
    expect((await view("diff app --from 1 --to 2")).stdout).toMatch(/- +v: .1.\n\+ +v: .2./);
    const prying = chart(
      `{{ if eq .Values.password "rotated" }}${note("right-guess", "")}{{ else }}${note("app", "2")}{{ end }}`,
    );
    expect((await view(`diff app -f ${prying}`)).stdout).toContain("No change");
  });

  it("is told what it lacks for another namespace, or to wait", async () => {
    expect((await cli(`${A}-viewer`, `status -n ${B}`)).stderr).toContain(`does not allow this in the namespace ${B}`);
    expect((await view("status shop --wait")).stderr).toContain("--wait needs");
  });
});

it("delivers the example of the manual", async () => {
  const cwd = join(import.meta.dirname, "../../examples/team");
  for (const object of ["spokegrants/a", "bundles/tenants"]) await hub.discard(object);
  await rest();
  await dev.discard(`${A}:roles/deployer`);
  await prod.discard(`${A}:roles/deployer`);
  const spec = { spokeSelector: {}, adopt: "Always", sources: [] };
  await put("hashgate", "Bundle", "example", spec);
  const pushed = await stage.fleet.cli(["push", "example", "-f", "tenant.yaml", "--wait"], { cwd });
  expect(pushed.code, pushed.stderr).toBe(0);
  await hub.kubectl(["apply", "-f", join(cwd, "grant.yaml")]);
  await hub.kubectl(["wait", "--for=condition=Ready", "-n", "hashgate", "spokegrant/team-a"]);
  const delivered = await cli(`${A}-operator`, `push notes -n ${A} -f ${cwd}/manifests --all --wait`);
  expect(delivered.code, delivered.stderr).toBe(0);
  expect((await prod.get(`${A}:configmaps/notes`)).data).toEqual({ greeting: "hello" });
});
