import { gunzipSync } from "node:zlib";
import { DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { describe, expect, it } from "vitest";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { viewRequest } from "../../shared/api/view.ts";
import { chartFiles, folderOf, objectsIn, run } from "../support/hosts.ts";
import { configMap, deployment, secret, targetsOf, useStage } from "../support/stage.ts";
import { allRows } from "../support/table.ts";

const stage = useStage({ spokes: 1 });
const { hub, until, deliver, put, rest } = stage;
const spoke = stage.spoke(1);

async function cli(...args: string[]): Promise<string> {
  const { stdout, stderr } = await stage.fleet.cli(args);
  return stdout + stderr;
}

const asViewer = (...args: string[]) => stage.fleet.cli(args, { env: environmentUnder(stage.fleet.runner, "viewer") });

/** All that a viewer can ask about a Bundle, or read on the hub, by where it is. */
async function openToViewers(name: string): Promise<Record<string, string>> {
  await rest();
  const places: Record<string, string> = {};
  for (const question of viewRequest.shape.question.options) {
    const { gzip, refusal } = await stage.fleet.invoke("view", {
      namespace: "hashgate",
      name,
      question,
      spoke: "spoke-1",
    });
    expect(refusal, question).toBeUndefined();
    places[question] = String(gunzipSync(Buffer.from(gzip, "base64")));
  }
  for (const resource of ["bundles", "spokes", "events"])
    places[`the hub's ${resource}`] = await hub.kubectl(["get", resource, "-n", "hashgate", "-o", "json"]);
  return places;
}

const placesWith = (pattern: RegExp, places: Record<string, string>): string[] =>
  Object.keys(places).filter((place) => pattern.test(places[place]));

it("keeps a secret that a chart puts in a key, or splits, from viewers, the hub and the table", async () => {
  const PLANTED = /pl4nted|пароль|密码|%\^&/i;
  await hub.create("secrets", secret("planted", { key: "pl4nted", password: "пароль:密码:%^&" }));
  const object = (name: string, data: string) =>
    `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, data: { ${data}}}`;
  const piece = (index: number) => `{{ (split ":" .Values.password)._${index} | default "none" | upper | quote }}`;
  const chart = (more: Record<string, string>) =>
    folderOf(
      chartFiles("app", "1.0.0", {
        "keyed.yaml": object("keyed", "{{ .Values.key | upper }}: v "),
        "split.yaml": [0, 1, 2].map((index) => object(`split-${index}`, `v: ${piece(index)} `)).join("\n---\n"),
        "open.yaml": object("open", "v: in-the-open"),
        ...more,
      }),
    );
  const values = { key: "${hashgate:values.key}", password: "${hashgate:values.password}" };
  await put("planted", [], { sources: [], valuesFrom: [{ secret: { name: "planted" } }], helm: { values } });
  async function everywhere() {
    const open = await openToViewers("planted");
    const TableName = stage.fleet.runner.template.find("AWS::DynamoDB::Table").name;
    const table = JSON.stringify((await new DynamoDBClient().send(new ScanCommand({ TableName }))).Items);
    const diff = JSON.stringify(
      await asViewer("diff", "planted", "-f", chart({ "keyed.yaml": object("keyed", "k: v") })),
    );
    return { ...open, table, diff, logs: stage.fleet.logs() };
  }

  await cli("push", "planted", "-f", chart({}));
  await until("planted", "UpToDate");
  expect((await spoke.get("configmaps/split-0")).data).toEqual({ v: "ПАРОЛЬ" });
  await spoke.patch("configmaps/keyed", { data: { PL4NTED: "by hand" } });
  await cli("audit");
  const drifted = await everywhere();
  expect(placesWith(PLANTED, drifted)).toEqual([]);
  expect(placesWith(/in-the-open/, drifted)).toEqual(["render", "maskedFleet", "holding"]);
  expect(placesWith(/keyed was edited by by-hand: \/data\/\*\*\*/, drifted)).toEqual(
    expect.arrayContaining(["the hub's bundles", "the hub's events", "why"]),
  );
  expect(drifted.diff).toContain("keyed changed");

  const refused = {
    "typed.yaml": object("typed", "{{ .Values.key }}: true "),
    "odd.yaml": object("odd", `${piece(1)}: v `),
  };
  await cli("push", "planted", "-f", chart(refused));
  await until("planted", "SpokesFailed");
  const failed = await everywhere();
  expect(placesWith(PLANTED, failed)).toEqual([]);
  expect(failed["the hub's bundles"]).toMatch(/data\[\*\*\*\]|data\.\*\*\*/);
});

it.each(["an overlay", "Kustomize's output"])(
  "lets a viewer confirm no guess at a Secret generated in %s",
  async (form) => {
    const name = form === "an overlay" ? "overlay" : "built";
    const container = { name, image: "app:1", envFrom: [{ secretRef: { name } }] };
    const jobTemplate = { spec: { template: { spec: { restartPolicy: "Never", containers: [container] } } } };
    const overlay = (password: string) =>
      folderOf({
        "kustomization.yaml": {
          resources: ["app.yaml"],
          secretGenerator: [{ name, literals: [`password=${password}`] }],
        },
        "app.yaml": {
          apiVersion: "batch/v1",
          kind: "CronJob",
          metadata: { name },
          spec: { schedule: "@daily", jobTemplate },
        },
      });
    const built = (password: string) => run("kustomize", ["build", overlay(password)]);
    const input = async (password: string) =>
      form === "an overlay" ? overlay(password) : folderOf({ "all.yaml": await built(password) });
    const generated = objectsIn(await built("hunter2")).find(({ kind }) => kind === "Secret").metadata.name;

    await cli("push", name, "--all", "-f", await input("hunter2"));
    await until(name, "UpToDate");
    await spoke.patch(`secrets/${generated}`, { stringData: { password: "by hand" } });
    await cli("audit");

    const open = await openToViewers(name);
    expect(placesWith(new RegExp(generated.slice(-10)), open)).toEqual([]);
    expect(open["the hub's events"]).toContain(`Secret/default/${name}-*** was edited`);
    expect(open.images).toContain("app:1");
    const [right, wrong] = [await input("hunter2"), await input("wrong")];
    const answer = await asViewer("diff", name, "-f", right);
    expect(await asViewer("diff", name, "-f", wrong)).toEqual(answer);
    expect(answer).toMatchObject({ code: 0, stdout: expect.stringContaining("No change") });
    expect(await cli("render", name, "--spoke", "spoke-1")).toContain(generated);

    const bare = folderOf({ "bundle.yaml": { kind: "Bundle", spec: { spokeSelector: {} } } });
    expect((await asViewer("diff", name, "--bundle", `${bare}/bundle.yaml`)).stderr).toContain(
      "Give those files with -f",
    );
  },
);

describe("a planted secret", () => {
  const PLANTED = "pl4nted-s3cret-value";
  /** Base64 differs with the value's offset in the text that was encoded. */
  const spellings = [PLANTED, ...[0, 1, 2].map((offset) => btoa("x".repeat(offset) + PLANTED).slice(4, -4))];

  it("reaches the spoke and is found nowhere else", async () => {
    const { fleet } = stage;
    const outputs: string[] = [];
    const run = async (args: string[], stdin?: string) => {
      const { stdout, stderr } = await fleet.cli(args, { stdin });
      outputs.push(stdout, stderr);
    };
    const remember = async (name: string, reason: string) => outputs.push(JSON.stringify(await until(name, reason)));
    await hub.create("secrets", secret("values", { token: PLANTED }));
    const valuesFrom = [{ secret: { name: "values" } }];
    const token = "${hashgate:values.token}";

    const stdin = JSON.stringify(secret("direct", { password: PLANTED }));
    await run(["push", "direct", "-f", "-", "--all", "--wait"], stdin);
    await deliver("valued", [deployment("valued", "app", {}, { env: [{ name: "TOKEN", value: token }] })], {
      valuesFrom,
    });
    expect((await spoke.get("secrets/direct")).data.password).toBe(btoa(PLANTED));
    expect((await spoke.get("deployments/valued")).spec.template.spec.containers[0].env[0].value).toBe(PLANTED);

    const rejected = {
      "wrong-type": [{ ...secret("wrong-type", {}), immutable: PLANTED }],
      "wrong-shape": [configMap("wrong-shape", { k: { nested: PLANTED } })],
      invalid: [deployment("invalid", "app", {}, { imagePullPolicy: PLANTED })],
      "invalid-label": [configMap("invalid-label", {}, { labels: { k: `${PLANTED}: !` } })],
    };
    const repeated = [deployment("repeated", "app", {}, { env: [{ name: token }, { name: token }] })];
    await put("repeated", repeated, { valuesFrom });
    await remember("repeated", "UpToDate");
    for (const [name, objects] of Object.entries(rejected)) await put(name, objects, { valuesFrom });
    for (const name of Object.keys(rejected)) await remember(name, "SpokesFailed");

    const unparsable = `apiVersion: v1\nkind: Secret\nmetadata: {name: x}\nstringData:\n  password: "${PLANTED}\n  other: *${PLANTED}`;
    await hub.create("secrets", secret("unparsable", { "secret.yaml": unparsable }));
    await put("unparsable", [], { sources: [{ secret: { name: "unparsable" } }] });
    await remember("unparsable", "InvalidManifest");
    await run(["push", "unparsable-2", "-f", "-", "--all"], unparsable);

    await spoke.patch("secrets/direct", { stringData: { password: `${PLANTED}-edited` } });
    await spoke.kubectl(["set", "env", "deployment/valued", `TOKEN=${PLANTED}-edited`]);
    await run(["audit", "-o", "json"]);
    await run(["hash", "-f", "-", "-o", "json"], stdin);
    await run(["diff", "direct", "-f", "-"], stdin.replace(PLANTED, `${PLANTED}-next`));
    await run(["status", "-o", "json"]);
    await run(["why", "repeated"]);
    await run(["history", "valued", "-o", "json"]);
    for (const name of ["direct", "valued"]) await run(["render", name, "--spoke", "spoke-1"]);
    await rest();

    const { items } = await hub.get("bundles");
    const places = {
      outputs,
      events: fleet.events,
      executions: fleet.executions.map(({ input, payloads }) => [input, payloads]),
      rows: await allRows(fleet),
      logs: fleet.logs(),
      statuses: items.map(({ status }) => status),
      configMaps: (await hub.get("configmaps")).items.filter(({ metadata }) => metadata.name.startsWith("direct")),
    };
    for (const [place, content] of Object.entries(places)) {
      const text = JSON.stringify(content);
      expect(
        spellings.filter((spelling) => text.includes(spelling)),
        place,
      ).toEqual([]);
    }
    expect(outputs.join()).toContain("imagePullPolicy");
  });
});

it("masks a secret value that was filled into a key, wherever keys and paths are shown", async () => {
  const PLANTED = "pl4nted";
  const key = "${hashgate:values.key}";
  await hub.create("secrets", secret("keys", { key: PLANTED, short: "q7z" }));
  const spec = { valuesFrom: [{ secret: { name: "keys" } }] };
  await spoke.create("configmaps", configMap("taken", { [PLANTED]: "theirs" }));
  const failing = [
    configMap("typed", { [key]: true }),
    secret("odd", { "${hashgate:values.short} !": "v" }),
    configMap("taken", { [key]: "ours" }),
  ];
  await put("failing", failing, spec);
  await deliver("edited", [configMap("edited", { [key]: "v" }), secret("edited", { [`a-${key}`]: "v" })], spec);
  const { failures } = await until("failing", "SpokesFailed");
  await spoke.patch("configmaps/edited", { data: { [PLANTED]: "by hand" } });
  await spoke.patch("secrets/edited", { stringData: { [`a-${PLANTED}`]: "by hand" } });
  const audit = await cli("audit");
  await rest();
  const shown = {
    audit,
    render: await cli("render", "edited", "--spoke", "spoke-1"),
    why: await cli("why", "failing", "--spoke", "spoke-1"),
    logs: JSON.stringify(stage.fleet.logs()),
    statuses: JSON.stringify((await hub.get("bundles")).items.map(({ status }) => status)),
  };
  expect(
    Object.entries(shown)
      .filter(([, text]) => /pl4nted|\bq7z\b/.test(text))
      .map(([place]) => place),
  ).toEqual([]);
  expect(failures[0].message).toContain(".data.***: expected string");
  expect(audit).toContain("/data/***");
});

it.each(["sources", "valuesFrom"])("treats objects as secret once their %s move to a Secret", async (field) => {
  const name = field.toLowerCase();
  const moved = (value: string) => JSON.stringify(configMap(name, { k: value }));
  const data = { key: field === "sources" ? moved("hunter2") : "hunter2" };
  const specWith = (kind: string) =>
    field === "sources"
      ? { sources: [{ [kind]: { name } }, { inline: JSON.stringify(configMap(`${name}-open`)) }] }
      : { valuesFrom: [{ [kind]: { name } }] };
  await hub.create("configmaps", configMap(name, data));
  await hub.create("secrets", secret(name, data));
  const text = moved("${hashgate:values.key}");
  await deliver(name, text, specWith("configMap"));
  await rest();
  const since = stage.fleet.mark();
  await deliver(name, text, specWith("secret"));
  expect(await cli("render", name, "--spoke", "spoke-1")).not.toContain("hunter2");
  expect((await spoke.get(`configmaps/${name}`)).metadata.annotations).not.toHaveProperty(["hashgate.dev/hash"]);
  expect(targetsOf(await since.writes("spoke-1"))).toEqual([`patch configmaps/${name}`]);
  expect(await deliver(name, text, { ...specWith("secret"), values: { unused: 1 } })).toMatchObject({ revision: 2 });
});

it("takes a value that the server cannot decode for a mistake, and quotes no part of it", async () => {
  const mistakes = {
    quantity: deployment("quantity", "app", {}, { resources: { limits: { cpu: "lots" } } }),
    base64: { ...secret("base64", {}), data: { k: "zebra pass!" } },
    time: {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: "time" },
      spec: { renewTime: "zebra" },
    },
    json: { ...secret("json", { ".dockerconfigjson": "zebra" }), type: "kubernetes.io/dockerconfigjson" },
  };
  for (const [name, object] of Object.entries(mistakes)) await put(name, [object]);
  await rest();
  for (const name of Object.keys(mistakes)) {
    const { data } = await stage.json(["why", name, "--spoke", "spoke-1"]);
    expect.soft(data.deliveries[0].reason, name).toBe("Rejected");
    expect.soft(data.deliveries[0].message).not.toMatch(/zebra|'z'/);
  }
});

it("lists the images of other Bundles when one's revision is lost, and shows a viewer no hash of that", async () => {
  const pods = (image: string) => ({
    apiVersion: "v1",
    kind: "PodTemplate",
    metadata: { name: image },
    template: { spec: { containers: [{ name: "main", image }] } },
  });
  await deliver("lost", [pods("lost"), secret("lost", { password: "hunter2" })]);
  await deliver("whole", [pods("whole")]);
  await rest();
  const keys = await stage.fleet.bucket.list("bundles/hashgate/lost/revisions/");
  await stage.fleet.bucket.remove(keys);
  const { stdout } = await asViewer("images");
  expect(stdout).toMatch(/\(unknown\) +lost .* unconfirmed .*\nwhole +whole /);
  const { stderr } = await asViewer("render", "lost", "--spoke", "spoke-1");
  expect(stderr).toContain("missing");
  expect(stdout + stderr).not.toContain(keys[0].slice(-64));
});
