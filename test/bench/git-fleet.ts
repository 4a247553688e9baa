import { fork } from "node:child_process";
import { once } from "node:events";
import { ACCOUNT } from "../../infra/local/aws/account.ts";
import { expectOk } from "../../infra/local/hub.ts";
import { announcePush, WEBHOOK_SECRET_ARN } from "../../infra/local/webhook.ts";
import { startFleet } from "../support/fleet.ts";
import { chartFiles, under } from "../support/hosts.ts";
import { bundleFile } from "../support/memory/manifests.ts";
import { HUB, progress } from "./measure.ts";
import { simulateSpokes } from "./simulated-spokes.ts";

// The fleet that users have: one BundleSet, a chart for each Bundle, values in layers, and three waves.

const ENVS = ["dev", "staging", "prod"];
/** With more, the functions' cold starts would take up this machine's two cores. */
const CONCURRENCY = 24;
const MAX_SWEEPS = 10;
const LONG_WAIT = { timeoutMs: 3_600_000 };

const METADATA = `metadata:
  name: {{ .Release.Name }}
  labels: {{- include "labels" . | nindent 4 }}`;

const TEMPLATES = {
  "_helpers.tpl": `{{- define "labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}`,
  "deployment.yaml": `apiVersion: apps/v1
kind: Deployment
${METADATA}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: main
          image: example.test/{{ .Chart.Name }}:{{ .Values.tag }}
          args: ["--log-level={{ .Values.logLevel }}"]
          readinessProbe: { httpGet: { path: /ready, port: 8080 } }
          resources: {{- toYaml .Values.resources | nindent 12 }}`,
  "service.yaml": `apiVersion: v1
kind: Service
${METADATA}
spec:
  selector: {{- include "labels" . | nindent 4 }}
  ports: [{ port: 8080 }]`,
  "account.yaml": `apiVersion: v1\nkind: ServiceAccount\n${METADATA}`,
  "dashboard.yaml": `{{- if .Values.dashboard }}\napiVersion: v1\nkind: ConfigMap\n${METADATA}\ndata: { title: Requests }\n{{- end }}`,
};

export const chartValues = (values: object = {}) => ({
  tag: 1,
  replicas: 1,
  logLevel: "info",
  dashboard: true,
  resources: { requests: { cpu: "100m", memory: "64Mi" } },
  ...values,
});

/** A cluster's own file is followed, as the manual advises. This Bundle's goes through the waves instead. */
export const NOT_FOLLOWING = "app-2";

function filesOf(name: string, { areEnvsAlike }: Shape) {
  const valuesFiles = [
    { from: "ops", path: `envs/\${hashgate:spoke.labels.env}/${name}.yaml` },
    {
      from: "ops",
      path: `clusters/\${hashgate:spoke.name}/${name}.yaml`,
      optional: true,
      follow: name !== NOT_FOLLOWING,
    },
  ];
  const sources = [
    { name: "ops", git: {}, valuesOnly: true },
    { git: { path: `charts/${name}` }, helm: { valuesFiles } },
  ];
  return {
    ...under(`charts/${name}`, chartFiles(name, "1.0.0", TEMPLATES, { "values.yaml": chartValues() })),
    ...Object.fromEntries(
      ENVS.map((env, index) => [`envs/${env}/${name}.yaml`, { replicas: areEnvsAlike ? 1 : index + 1 }]),
    ),
    [`bundles/${name}.yaml`]: bundleFile(name, { sources, defaultNamespace: name, createNamespace: true }),
  };
}

async function startRepository() {
  const host = fork(new URL("./git-host.ts", import.meta.url));
  const [{ url, folder }] = await once(host, "message");
  async function ask(message: object) {
    host.send(message);
    return (await once(host, "message"))[0];
  }
  return {
    url,
    folder,
    commit: (files: object) => ask({ files }),
    sentBytes: async () => (await ask({})).sentBytes,
    [Symbol.dispose]: () => host.disconnect(),
  };
}

interface Shape {
  bundles: number;
  spokes: number;
  /** A chart then takes one render and not three, so that Helm's time hides less of the rest. */
  areEnvsAlike?: boolean;
}

export type GitFleet = Awaited<ReturnType<typeof startGitFleet>>;

/** A tenth of the simulated spokes are dev, and a fifth staging. Every tenth has a values file of its own for one chart. */
export async function startGitFleet(shape: Shape) {
  await using cleanup = new AsyncDisposableStack();
  const stack = {
    // One batch at a time: on AWS each has a processor of its own, and here they would slow each other down.
    batchConcurrency: 1,
    webhookSecretArn: WEBHOOK_SECRET_ARN,
    namespaces: { hashgate: { clusterArns: [`arn:aws:eks:*:${ACCOUNT}:cluster/sim-*`] } },
  };
  const options = { spokes: 0, stack, accountConcurrency: CONCURRENCY, onProgress: progress };
  const fleet = cleanup.adopt(await startFleet(options), (it) => it.stop());
  const repository = cleanup.use(await startRepository());
  const labelsOf = (number: number) => ({ env: ENVS[[2, 0, 1, 1][number % 10] ?? 2] });
  const spokes = cleanup.adopt(await simulateSpokes(fleet, { isEks: true, labelsOf }), (it) => it.stop());
  const names = Array.from({ length: shape.bundles }, (_, index) => `app-${index}`);
  fleet.runner.eks.callsPerSecond = 1000;

  /** Waits until every Bundle is ready. What a throttled planner has left is found by a sweep, which comes at once here. */
  async function untilReady(): Promise<void> {
    const isReady = ({ status }) => status?.conditions.some((it) => it.type === "Ready" && it.status === "True");
    for (let sweeps = 0; ; sweeps++) {
      await fleet.idle(LONG_WAIT);
      const { items } = await expectOk(fleet.hub.api, { method: "GET", path: `${HUB}/bundles` });
      const ready = items.filter(isReady).length;
      if (ready === names.length) return;
      if (sweeps === MAX_SWEEPS)
        throw new Error(`This is not ready: ${JSON.stringify(items.find((it) => !isReady(it)))}`);
      progress(`${ready} of ${names.length} Bundles are ready, so a sweep follows`);
      await fleet.tick("sweep").catch((error) => progress(error.message));
    }
  }

  const notify = () => announcePush(fleet.runner, repository.url);

  const ownFiles = Array.from({ length: shape.spokes / 10 }, (_, index) => [
    `clusters/sim-${10 * (index + 1)}/${names[index % names.length]}.yaml`,
    { logLevel: "debug" },
  ]);
  await repository.commit(Object.assign(Object.fromEntries(ownFiles), ...names.map((name) => filesOf(name, shape))));
  await spokes.setRealism({ rolloutMs: 0 });
  await spokes.growTo(shape.spokes);
  const waves = ENVS.map((env) => ({ name: env, spokeSelector: { matchLabels: { env } } }));
  const spec = {
    git: { url: repository.url, branch: "main", path: "bundles" },
    defaults: { spokeSelector: {}, rollout: { waves } },
  };
  const startMs = Date.now();
  await fleet.apply({ ...bundleFile("platform", spec), kind: "BundleSet" });
  await untilReady();
  await fleet.tick("sweep");
  await untilReady();
  progress(`${shape.bundles} charts are on ${shape.spokes} spokes after ${Date.now() - startMs} ms`);

  const started = cleanup.move();
  const stop = () => started.disposeAsync();
  return { fleet, spokes, repository, names, notify, untilReady, [Symbol.asyncDispose]: stop };
}
