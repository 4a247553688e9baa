import { chartFiles } from "./hosts.ts";

// Templates that each use one thing of Helm's. Those that generate a value put it under `data.v`.

export const templateOf = (kind: string, name: string, value: string, annotations = "") =>
  `{apiVersion: v1, kind: ${kind}, metadata: {name: ${name}, annotations: { ${annotations} } }, data: {v: {{ ${value} | ${kind === "Secret" ? "b64enc | " : ""}quote }} } }`;

export const jobTemplate = (name: string, annotations = "", more = "") => `apiVersion: batch/v1
kind: Job
metadata: {name: "${name}", annotations: { ${annotations} } }
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "job:{{ .Values.tag }}"}], ${more} }
`;

const hook = (events: string) => `helm.sh/hook: "${events}"`;
const lookedUp = (name: string) => `(dig "data" "v" "" (lookup "v1" "Secret" .Release.Namespace "${name}") | b64dec)`;

export const FEATURES = {
  kept: templateOf("Secret", "kept", `.Values.password | default ${lookedUp("kept")} | default (randAlphaNum 20)`),
  renewed: templateOf("Secret", "renewed", "randAlphaNum 20"),
  salted: templateOf("Secret", "salted", 'htpasswd "app" .Values.tag'),
  checksum: templateOf("ConfigMap", "checksum", "print .Values.tag (randAlphaNum 8) | sha256sum"),
  existing: templateOf("ConfigMap", "existing", lookedUp("given")),
  listed: templateOf("ConfigMap", "listed", '(lookup "v1" "Namespace" "" "").items | empty'),
  release: templateOf("ConfigMap", "release", "print .Release.IsInstall .Release.IsUpgrade .Release.Revision"),
  numbered: jobTemplate("schema-{{ .Release.Revision }}"),
  migration: `{{ if .Release.IsUpgrade }}\n${jobTemplate("migrate", hook("pre-upgrade"))}{{ end }}`,
  seed: jobTemplate("seed", hook("post-install")),
  smoke: jobTemplate(
    "smoke",
    `${hook("post-install,post-upgrade")}, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"`,
  ),
  drain: jobTemplate("drain", hook("pre-delete")),
  sweep: jobTemplate("sweep", hook("post-delete")),
};

export type Feature = keyof typeof FEATURES;

export function chartWith(features: Feature[], more: Record<string, string> = {}, files: object = {}) {
  const templates = Object.fromEntries(features.map((name) => [`${name}.yaml`, FEATURES[name]]));
  const all = { "app.yaml": templateOf("ConfigMap", "app", ".Values.tag"), ...templates, ...more };
  return chartFiles("app", "1.0.0", all, { "values.yaml": 'tag: "1"', ...files });
}
