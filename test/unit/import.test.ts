import { describe, expect, it } from "vitest";
import { bundleText, importAll } from "../../cli/import/import.ts";
import { readInputs } from "../../cli/import/inputs.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";

const URL = "https://git.example.test/ops.git";
const CHARTS = "https://charts.example.test";

function imported(...objects: object[]) {
  const bytes = Buffer.from(objects.map((object) => JSON.stringify(object)).join("\n---\n"));
  const all = importAll(readInputs([{ name: "input", bytes, isSecret: false }]));
  const bundles = all.flatMap((each) => each.bundles);
  return { all, bundles, spec: bundles[0]?.spec, gaps: all.flatMap(({ gaps }) => gaps) };
}

const objectOf =
  (apiVersion: string) =>
  (kind: string, name: string, spec: object, metadata = {}) => ({
    ...{ apiVersion, kind, spec },
    metadata: { name, namespace: "flux-system", ...metadata },
  });
const argo = objectOf("argoproj.io/v1alpha1");
const AUTOMATED = { syncPolicy: { automated: { prune: true } } };
const application = (spec: object, metadata = {}) =>
  argo(
    "Application",
    "shop",
    { destination: { name: "eu-1" }, source: { repoURL: URL, path: "shop" }, ...AUTOMATED, ...spec },
    metadata,
  );
const setOf = (generators: object[], spec: object, more = {}, metadata = {}) =>
  argo("ApplicationSet", "shop", {
    generators,
    syncPolicy: { preserveResourcesOnDeletion: true },
    template: {
      metadata: { name: "shop", ...metadata },
      spec: { destination: { server: "{{server}}" }, ...AUTOMATED, ...spec },
    },
    ...more,
  });
const cluster = (name: string, annotations: object) => ({
  ...{ apiVersion: "v1", kind: "Secret" },
  metadata: { name, annotations, labels: { "argocd.argoproj.io/secret-type": "cluster" } },
  data: { name: btoa(name), server: btoa(`https://${name}.example.test`), config: btoa("pl4nted") },
});
const chart = (targetRevision: string, helm = {}) => ({
  source: { repoURL: CHARTS, chart: "shop", targetRevision, helm },
});
const inEnv = (env: string) => ({ matchLabels: { env } });

describe("an Application", () => {
  const fromGit = (git: object) => ({ sources: [{ git: { url: URL, path: "shop", exclude: ["*/*"], ...git } }] });
  const at = (targetRevision: string) => ({ source: { repoURL: URL, path: "./shop/", targetRevision } });

  it.each<[string, object, object]>([
    ["HEAD", at("HEAD"), fromGit({})],
    ["a branch", at("release"), fromGit({ branch: "release" })],
    ["a tag", at("v1.2.0"), fromGit({ tag: "v1.2.0" })],
    ["a range", at("1.x"), fromGit({ version: "1.x" })],
    ["a commit", at("a".repeat(40)), fromGit({ commit: "a".repeat(40) })],
    [
      "a folder and its subfolders",
      { source: { repoURL: URL, path: "shop", directory: { recurse: true, exclude: "{docs/*,*.json}" } } },
      fromGit({ exclude: ["docs/**", "**/*.json"] }),
    ],
    [
      "a chart in a registry",
      { source: { repoURL: "registry.example.test/charts", chart: "shop", targetRevision: "1.0.0" } },
      { sources: [{ chart: { url: "oci://registry.example.test/charts/shop", version: "1.0.0" } }] },
    ],
    [
      "values, of which parameters win",
      chart("1.0.0", {
        values: "image: {tag: old, pull: Always}",
        parameters: [
          { name: "image.tag", value: "2", forceString: true },
          { name: "labels.a\\.b", value: "true" },
        ],
      }),
      {
        sources: [
          {
            chart: { url: CHARTS, name: "shop", version: "1.0.0" },
            helm: { values: { image: { tag: "2", pull: "Always" }, labels: { "a.b": true } } },
          },
        ],
      },
    ],
    [
      "images",
      { source: { repoURL: URL, kustomize: { images: ["web=r.example.test:5000/web:2", "db@sha256:aa"] } } },
      {
        sources: [{ git: { url: URL } }],
        images: [
          { name: "web", newName: "r.example.test:5000/web", newTag: "2" },
          { name: "db", digest: "sha256:aa" },
        ],
      },
    ],
    [
      "manual syncs",
      { syncPolicy: {} },
      { ...fromGit({}), prune: false, rollout: { waves: [{ name: "all", approval: true }] } },
    ],
    [
      "self-healing",
      { syncPolicy: { automated: { selfHeal: true }, syncOptions: ["CreateNamespace=true", "ServerSideApply=true"] } },
      { ...fromGit({}), prune: false, drift: "Correct", createNamespace: true },
    ],
    [
      "ignored differences",
      {
        ignoreDifferences: [
          {
            group: "*",
            kind: "Deployment",
            jqPathExpressions: ['.spec.containers[] | select(.name == "a") | .env[]', '.data["a/b"]'],
          },
        ],
      },
      {
        ...fromGit({}),
        ignoreFields: [{ target: { kind: "Deployment" }, paths: ["/spec/containers/[name=a]/env/*", "/data/a~1b"] }],
      },
    ],
  ])("with %s", (_, given, expected) => {
    const { spec, gaps } = imported(application(given));
    expect([spec, gaps]).toEqual([{ spokeSelector: { matchLabels: { cluster: "eu-1" } }, ...expected }, []]);
  });

  it("deletes its objects only if Argo CD would, and finds its cluster by its address", () => {
    const finalizers = ["resources-finalizer.argocd.argoproj.io"];
    const { spec, all } = imported(
      application({ destination: { server: "https://eu-2.example.test" } }, { finalizers }),
      cluster("eu-2", {}),
    );
    expect(spec).toMatchObject({ deletionPolicy: "Delete", spokeSelector: { matchLabels: { cluster: "eu-2" } } });
    expect(JSON.stringify(all)).not.toMatch(/pl4nted|cGw0bnRlZA/);
  });

  it.each<[object, RegExp]>([
    [
      { source: { repoURL: URL, plugin: { name: "tanka" } } },
      /^spec\.source\.plugin has no equal here\. Render it in CI/,
    ],
    [{ source: { repoURL: URL, kustomize: { namePrefix: "a-" } } }, /namePrefix .* kustomization/],
    [chart("1.0.0", { skipCrds: true }), /skipCrds .* delete: true/],
    [chart("1.0.0", { parameters: [{ name: "hosts[0]", value: "a" }] }), /hosts\[0\] is an item of a list/],
    [{ syncPolicy: { syncOptions: ["Replace=true"] } }, /Replace=true/],
    [{ ignoreDifferences: [{ kind: "Secret", jqPathExpressions: [".data | keys"] }] }, /more than a path/],
    [{ destination: { server: "https://far.example.test" } }, /has no name here/],
    [{ tomorrowsField: 1 }, /^spec\.tomorrowsField has no equal/],
  ])("names what it cannot carry over: %j", (given, gap) => {
    expect(imported(application(given)).gaps).toEqual([expect.stringMatching(gap)]);
  });
});

describe("an ApplicationSet", () => {
  it.each([
    [
      false,
      "{{server}}",
      "{{ name }}",
      "{{metadata.labels.a.b/env}}",
      "{{metadata.annotations.size}}",
      "${hashgate:spoke.values.size}",
    ],
    [
      true,
      "{{.server}}",
      "{{ .name }}",
      '{{index .metadata.labels "a.b/env"}}',
      '{{.metadata.annotations.size | default "s"}}',
      "${hashgate:spoke.values.size:-s}",
    ],
  ])("makes one Bundle for all its clusters (goTemplate: %s)", (goTemplate, server, name, env, size, placeholder) => {
    const helm = { valueFiles: [`envs/${env}.yaml`], values: `names: [${name}]\nsize: ${size}` };
    const { spec, gaps } = imported(
      setOf(
        [{ clusters: { selector: inEnv("prod") } }],
        { destination: { server }, ...chart("1.0.0", helm) },
        { goTemplate },
      ),
    );
    expect([spec.spokeSelector, spec.sources[0].helm, gaps]).toEqual([
      inEnv("prod"),
      {
        valuesFiles: ["envs/${hashgate:spoke.labels.a.b/env}.yaml"],
        values: { names: ["${hashgate:spoke.name}"], size: placeholder },
      },
      [],
    ]);
  });

  it("makes overrides of a merge's layers, and leaves out those that change nothing", () => {
    const layer = (values: object, selector = {}) => ({ clusters: { selector, values } });
    const generators = [
      layer({ version: "1.0.0", size: "s" }),
      layer({ version: "1.0.0" }, inEnv("prod")),
      layer({ version: "2.0.0", size: "l" }, inEnv("dev")),
    ];
    const template = chart("{{values.version}}", { values: "size: {{values.size}}\nsame: 1" });
    const { spec, gaps } = imported(setOf([{ merge: { mergeKeys: ["server"], generators } }], template));
    expect([spec.sources[0].name, spec.overrides, gaps]).toEqual([
      "shop",
      [
        {
          spokeSelector: inEnv("dev"),
          sources: [{ name: "shop", chart: { version: "2.0.0" }, helm: { values: { size: "l" } } }],
        },
      ],
      [],
    ]);
  });

  it("makes a Bundle for each element of a matrix with its clusters", () => {
    const generators = [
      { list: { elements: [{ app: "web" }, { app: "db" }] } },
      { clusters: { selector: { matchLabels: { "{{app}}": "on" } } } },
    ];
    const { bundles } = imported(
      setOf(
        [{ matrix: { generators } }],
        { source: { repoURL: URL, path: "apps/{{app}}", helm: {} } },
        {},
        { name: "{{name}}-{{app}}" },
      ),
    );
    expect(bundles).toMatchObject(
      ["web", "db"].map((name) => ({
        name,
        spec: {
          spokeSelector: { matchLabels: { [name]: "on" } },
          sources: [{ git: { path: `apps/${name}` }, helm: { releaseName: `\${hashgate:spoke.name}-${name}` } }],
        },
      })),
    );
  });

  it("joins the elements of a list that differ only in their cluster", () => {
    const elements = [{ cluster: "eu-1" }, { cluster: "eu-2" }];
    const { bundles } = imported(
      setOf([{ list: { elements } }], { destination: { name: "{{cluster}}" }, ...chart("1.0.0") }),
    );
    expect(bundles).toMatchObject([
      { name: "shop", spec: { spokeSelector: { matchExpressions: [{ key: "cluster", values: ["eu-1", "eu-2"] }] } } },
    ]);
  });

  it("makes waves of a rolling sync", () => {
    const step = (env: string, more = {}) => ({
      matchExpressions: [{ key: "stage", operator: "In", values: [env] }],
      ...more,
    });
    const strategy = {
      type: "RollingSync",
      rollingSync: { steps: [step("dev", { maxUpdate: "50%" }), step("prod", { maxUpdate: 0 })] },
    };
    const { spec, gaps } = imported(
      setOf([{ clusters: {} }], chart("1.0.0"), { strategy }, { labels: { stage: "{{metadata.labels.env}}" } }),
    );
    expect([spec.rollout.waves, gaps]).toMatchObject([
      [
        { name: "dev", spokeSelector: { matchExpressions: [{ key: "env", values: ["dev"] }] }, maxConcurrency: "50%" },
        { name: "prod", approval: true },
      ],
      [],
    ]);
  });

  it("takes an address and a base path from the clusters' Secrets, if they agree", () => {
    const source = { repoURL: "{{metadata.annotations.url}}", path: "{{metadata.annotations.base}}shop/{{name}}" };
    const set = setOf([{ clusters: {} }], { source });
    const [a, b] = ["a", "b"].map((name) => cluster(name, { url: URL, base: "gitops/" }));
    expect(imported(set, a, b).spec.sources[0].git).toMatchObject({
      url: URL,
      path: "gitops/shop/${hashgate:spoke.name}",
    });
    expect(imported(set, a, cluster("c", { url: CHARTS, base: "gitops/" })).gaps[0]).toContain(
      "The clusters differ in it",
    );
    expect(imported(set).gaps[0]).toContain("repoURL cannot be taken from spoke.values.url");
  });

  it.each<[object, object, RegExp]>([
    [{ pullRequest: {} }, chart("1.0.0"), /generators\[0\]\.pullRequest has no equal/],
    [{ git: { repoURL: URL, directories: [{ path: "apps/*" }] } }, chart("1.0.0"), /which import does not read/],
    [
      { clusters: {} },
      { destination: { name: "{{.name}}" }, ...chart("1.0.0", { releaseName: "{{.name | upper}}" }) },
      /\{\{\.name \| upper\}\} is not a parameter/,
    ],
  ])("names what it cannot carry over: %j", (generator, spec, gap) => {
    expect(imported(setOf([generator], spec, { goTemplate: true })).gaps).toContainEqual(expect.stringMatching(gap));
  });
});

describe("Flux", () => {
  const source = objectOf("source.toolkit.fluxcd.io/v1");
  const repository = source("GitRepository", "ops", {
    url: URL,
    interval: "1m",
    ref: { branch: "main", tag: "v1" },
    secretRef: { name: "git" },
  });
  const kustomization = (name: string, spec: object) =>
    objectOf("kustomize.toolkit.fluxcd.io/v1")("Kustomization", name, {
      sourceRef: { kind: "GitRepository", name: "ops" },
      prune: true,
      ...spec,
    });
  const release = (spec: object) =>
    objectOf("helm.toolkit.fluxcd.io/v2")("HelmRelease", "shop", {
      chart: { spec: { chart: "shop", version: "1.x", sourceRef: { kind: "HelmRepository", name: "charts" } } },
      ...spec,
    });
  const charts = source("HelmRepository", "charts", { url: "oci://registry.example.test/charts", type: "oci" });

  it("a Kustomization, with its source, dependencies, keys and patches", () => {
    const patches = [
      { patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}" },
      { target: { kind: "Service" }, patch: "[{op: remove, path: /spec/type}]" },
    ];
    const decryption = { provider: "sops", secretRef: { name: "age" } };
    const { spec, gaps } = imported(
      kustomization("apps", { path: "./apps", dependsOn: [{ name: "infra" }], timeout: "2m0s", decryption, patches }),
      repository,
    );
    expect([spec, gaps]).toEqual([
      {
        spokeSelector: { matchLabels: { apps: "hashgate" } },
        sources: [{ git: { url: URL, tag: "v1", secretName: "git", path: "apps" } }],
        decryption: { secretName: "age" },
        patches: [
          { target: { kind: "Deployment", name: "web" }, mergePatch: { spec: { replicas: 2 } } },
          { target: { kind: "Service" }, jsonPatch: [{ op: "remove", path: "/spec/type" }] },
        ],
        ...{ deletionPolicy: "Delete", drift: "Correct", dependsOn: ["infra"], health: { timeout: "2m" } },
      },
      [],
    ]);
  });

  it("a HelmRelease, with its values and the variables of the Kustomization that applies it", () => {
    const valuesFrom = [
      { kind: "ConfigMap", name: "sizes" },
      { kind: "Secret", name: "db", valuesKey: "password", targetPath: "db.password" },
    ];
    const parent = kustomization("apps", { postBuild: { substitute: { domain: "example.test" } } });
    const given = release({
      targetNamespace: "web",
      values: { host: "shop.${domain}", zone: "${zone:=a}" },
      valuesFrom,
      upgrade: { remediation: { retries: 3 } },
    });
    const { spec, all } = imported(given, charts, parent, repository);
    expect(all[0].gaps).toEqual([]);
    expect(spec).toEqual({
      spokeSelector: { matchLabels: { shop: "hashgate" } },
      sources: [
        { chart: { url: "oci://registry.example.test/charts", name: "shop", version: "1.x" } },
        { name: "sizes-configmap", configMap: { name: "sizes" }, valuesOnly: true },
      ],
      defaultNamespace: "web",
      helm: {
        releaseName: "web-shop",
        valuesFiles: [{ from: "sizes-configmap", path: "values.yaml" }],
        values: {
          host: "shop.${hashgate:values.domain}",
          zone: "${hashgate:values.zone:-a}",
          db: { password: "${hashgate:values.password}" },
        },
      },
      valuesFrom: [{ secret: { name: "db" } }],
      values: { domain: "example.test" },
      ...{ deletionPolicy: "Delete", rollout: { onFailure: "Rollback" } },
    });
  });

  it.each<[string, object[], RegExp]>([
    ["a source that is not given", [release({})], /HelmRepository\/charts is not among the input/],
    ["variables of unknown origin", [release({ values: { a: "${a}" } }), charts], /not one Kustomization/],
    [
      "variables in manifests",
      [kustomization("a", { postBuild: { substitute: { a: "b" } } }), repository],
      /write each \$\{NAME\}/,
    ],
    ["an account", [kustomization("a", { serviceAccountName: "b" }), repository], /SpokeGrant/],
    [
      "a patch that merges lists",
      [kustomization("a", { patches: [{ patch: "{kind: Pod, spec: {containers: []}}" }] }), repository],
      /merges lists/,
    ],
    [
      "a patch by a pattern",
      [kustomization("a", { patches: [{ target: { name: "(a|b)" }, patch: "[]" }] }), repository],
      /by a pattern/,
    ],
  ])("names %s", (_, objects, gap) => {
    expect(imported(...objects).gaps).toEqual([expect.stringMatching(gap)]);
  });
});

it("keeps what it quotes inside the comments of a file", () => {
  const { all, bundles } = imported(application({ "odd\nspec: {}\u2028": 1 }));
  const text = bundleText(all[0], bundles[0]);
  expect(text).toContain("# NOT CARRIED OVER: spec.odd spec: {}");
  expect([...readDocuments(text, "output")].map(({ value }) => value.spec)).toEqual([bundles[0].spec]);
});
