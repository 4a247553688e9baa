import { createHmac } from "node:crypto";
import { describe, expect, it } from "vitest";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { pushedRepository, repositoryId } from "../../shared/api/pushes.ts";
import { buildRevision } from "../../shared/render/build-recipe.ts";
import { helmInputs } from "../../shared/render/helm-inputs.ts";
import { escaped, fill } from "../../shared/render/placeholders.ts";
import { createRenderer, rendererFor, tryRender } from "../../shared/render/renderer.ts";
import { highestVersion } from "../../shared/sources/fetch/versions.ts";
import { readFollowedValues } from "../../shared/sources/followed-values.ts";
import { readSources } from "../../shared/sources/read-sources.ts";
import { RefPoll } from "../../shared/sources/remote-refs.ts";
import { handleWebhook } from "../../shared/workflows/webhook/handler.ts";
import { configMap, contentOf, spoke, yamlOf } from "../support/bundle-content.ts";

it.each([
  ["*", "2.0.0"],
  ["1.x", "1.10.0"],
  [">=1.0.0, <2.0.0", "1.10.0"],
  [">=1.0, <2, !=1.10.0", "v1.2.0"],
  ["~1.2", "v1.2.0"],
  ["1.0.0 || 1.2.0", "v1.2.0"],
  [">=2.0.0-0", "3.0.0-rc.1"],
  ["3.x-0", "3.0.0-rc.1"],
  ["^3.x.x-0", "3.0.0-rc.1"],
  ["*-0", "3.0.0-rc.1"],
])("takes the range %s as Helm does", (range, version) => {
  expect(highestVersion(["1.0.0", "v1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1", "latest"], range)).toBe(version);
});

describe("a placeholder's default", () => {
  const rendered = (text: string, spec = {}, facts = {}) =>
    createRenderer(contentOf(yamlOf({ ...configMap({}), spec: { v: text } }), spec)).render(spoke(facts)).objects[0]
      .manifest.spec.v;

  it.each([
    ["1", 1],
    ["true", true],
    ['"1"', "1"],
    ["two words", "two words"],
    ["", ""],
  ])("reads %s as a YAML scalar", (text, value) => {
    for (const name of ["values.x", "spoke.values.x", "spoke.labels.x"])
      expect(rendered(`\${hashgate:${name}:-${text}}`)).toBe(value);
  });

  it("yields to a value, where the spoke has one", () => {
    const overrides = [{ spokeSelector: { matchLabels: { env: "prod" } }, values: { x: 3 } }];
    expect(rendered("${hashgate:values.x:-1}", { overrides }, { labels: { env: "prod" } })).toBe(3);
    expect(rendered("${hashgate:values.x:-1}", { overrides }, { labels: {} })).toBe(1);
    expect(rendered("${hashgate:spoke.values.x:-1}", {}, { values: { x: false } })).toBe(false);
  });
});

it("does not search Helm's output for placeholders", () => {
  const output = { "${hashgate:values.a}": ["${hashgate:spoke.name}", "$${hashgate:x}", "a ${hashgate:broken"] };
  expect(fill(escaped(output), () => "filled", "output")).toEqual(output);
});

describe("a chart's values", () => {
  const valuesWith = (bytes: Buffer, spec = {}) => {
    const tree = new Map([
      ["app/Chart.yaml", Buffer.from("name: app")],
      ["envs/prod.yaml", bytes],
    ]);
    const helm = { valuesFiles: ["../envs/${hashgate:spoke.labels.env}.yaml"], values: { b: 1 } };
    const given = [{ isSecret: true, values: { password: "s3cret", unused: "other" } }];
    const { content } = buildRevision(
      "shop",
      bundleSpec.parse({ sources: [], spokeSelector: {}, helm, ...spec }),
      [{ tree, path: "app" }],
      given,
    );
    expect(JSON.stringify(content)).not.toContain("other");
    return helmInputs(
      content.recipe,
      { source: content.recipe.sources[0], tree, path: "app" },
      { spoke: spoke({ labels: { env: "prod" } }), definitions: content.definitions },
    );
  };
  const text = "# for prod\na: ${hashgate:values.password}\n";

  it.each([
    ["as they are", Buffer.from(text)],
    ["with a BOM and CRLF", Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["in UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["among empty documents", Buffer.from(`---\n---\n${text}---\n`)],
  ])("are read from a file %s", (_, bytes) => {
    expect(valuesWith(bytes)).toMatchObject({
      releaseName: "shop",
      values: ['{"a":"s3cret"}', '{"b":1}'],
      secrets: ["s3cret"],
    });
  });

  it("end with those of the overrides that hold", () => {
    const override = (env: string) => ({
      spokeSelector: { matchLabels: { env } },
      helm: { releaseName: env, values: { env } },
    });
    expect(valuesWith(Buffer.from(""), { overrides: [override("prod"), override("dev")] })).toMatchObject({
      releaseName: "prod",
      values: ['{"b":1}', '{"env":"prod"}'],
    });
  });

  it("put no secret into a name", () => {
    expect(() => valuesWith(Buffer.from(""), { helm: { releaseName: "${hashgate:values.password}" } })).toThrow(
      "names and paths are not secret",
    );
  });

  it("are refused where there is no chart", () => {
    const spec = bundleSpec.parse({ sources: [], spokeSelector: {}, helm: {} });
    expect(() => buildRevision("shop", spec, [], [])).toThrow("none of its sources is a chart");
  });
});

it("lets no slow poll take a source back", async () => {
  let nowMs = 100;
  const poll = new RefPoll({ resolve: async () => [{ pin: "old", label: "old" }] }, () => nowMs);
  const question = { refId: "main", source: { git: { url: "https://git.example.test/shop.git" } } };
  await Promise.all(poll.ask("hashgate", [question]));
  nowMs = 300;
  const pinAfter = async (answeredMs: number) => {
    const stored = [{ ...question, answer: { pin: "new", label: "new" }, answeredMs }];
    return (await poll.resolve("hashgate", [question], stored, () => true))[0].answer.pin;
  };
  expect([await pinAfter(200), await pinAfter(50)]).toEqual(["new", "old"]);
});

it("knows a repository by any spelling of its address", () => {
  const push = {
    source: "aws.ecr",
    account: "111122223333",
    region: "eu-west-1",
    detail: { "repository-name": "charts/shop" },
  };
  expect(repositoryId("oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com/charts/shop")).toBe(pushedRepository(push));
  expect(repositoryId("oci://111122223333.dkr.ecr.eu-west-2.amazonaws.com/charts/shop")).not.toBe(
    pushedRepository(push),
  );
  expect(repositoryId("https://Git.example.test/Acme/shop.git/")).toBe(
    repositoryId("https://git.example.test/acme/shop"),
  );
});

it("takes GitLab's Standard Webhooks signature, and no signature while the secret is empty", async () => {
  const body = JSON.stringify({ project: { git_http_url: "https://git.example.test/shop.git" } });
  const signature = createHmac("sha256", "key").update(`id.1.${body}`).digest("base64");
  const status = async (secret: string, headers: object) =>
    (await handleWebhook({ secret: async () => secret, announce: async () => {} }, { headers, body })).statusCode;
  const headers = { "webhook-id": "id", "webhook-timestamp": "1", "webhook-signature": `v1,other v1,${signature}` };
  expect(await status(`whsec_${btoa("key")}`, headers)).toBe(202);
  expect(await status(`whsec_${btoa("key")}`, { ...headers, "webhook-id": "changed" })).toBe(401);
  expect(await status("", { "x-gitlab-token": "" })).toBe(401);
});

describe("a value from the hub", () => {
  const SOPS = "ENC[AES256_GCM,data:aHVudGVyMg==,iv:AAAA,tag:AAAA,type:str]";
  async function outcome(used: string, follow: boolean): Promise<string> {
    const inline = yamlOf(configMap({ v: `is \${hashgate:values.${used}}` }));
    const valuesFrom = [{ secret: { name: "db" }, follow }];
    const spec = bundleSpec.parse({ sources: [{ inline }], spokeSelector: {}, valuesFrom });
    const data = { plain: btoa("text"), encrypted: btoa(SOPS), binary: btoa("\xff\xfe") };
    const inputs = { name: { namespace: "hashgate", name: "shop" }, spec, objects: new Map([["Secret/db", { data }]]) };
    const sources = await readSources(inputs);
    if ("stall" in sources) return sources.stall.message;
    const { error, objects } = tryRender(rendererFor(sources.content, readFollowedValues(inputs)), spoke({}));
    return error ?? objects[0].manifest.data.v;
  }

  it.each([false, true])(
    "is refused where it is used, if it is ciphertext or not text (follow: %s)",
    async (follow) => {
      expect(await outcome("plain", follow)).toBe("is text");
      expect(await outcome("encrypted", follow)).toContain(
        "${hashgate:values.encrypted}: this is still encrypted with SOPS",
      );
      expect(await outcome("binary", follow)).toContain("${hashgate:values.binary} is not UTF-8 text");
    },
  );
});
