import { posix } from "node:path";
import { type Json, type JsonObject, stringifyJson } from "../../../shared/json/json.ts";
import { valueAt } from "../../../shared/json/pointer.ts";
import { asName, compact, type Draft, plainPath, withHelmValue } from "../draft.ts";
import { Fields, Notes } from "../fields.ts";
import type { Input } from "../inputs.ts";
import { imagesIn, patchesIn } from "../kustomize.ts";
import { noteUnread } from "../nearest-ways.ts";
import { bundleNameOf, policyOf, selectorOf, withVariables } from "./common.ts";
import { type FluxContext, findSource } from "./sources.ts";

/** How Helm is run, which makes no difference to what a spoke ends up with. */
const NEEDLESS = [
  "timeout",
  "disableWait",
  "disableWaitForJobs",
  "disableOpenAPIValidation",
  "cleanupOnFail",
  "strategy",
];

function chartOf(spec: Fields, context: FluxContext): { sources: JsonObject[]; valuesFiles: Json[] } {
  if (spec.has("chartRef")) {
    const source = findSource(spec.child("chartRef"), context);
    return { sources: source ? [{ [source.kind]: source.fields }] : [], valuesFiles: [] };
  }
  const chart = spec.child("chart").child("spec");
  chart.skip("interval", "reconcileStrategy");
  const [source, name = "", version] = [
    findSource(chart.child("sourceRef"), context),
    chart.text("chart"),
    chart.text("version"),
  ];
  const [files, optional] = [chart.texts("valuesFiles"), chart.isTrue("ignoreMissingValuesFiles")];
  if (!source) return { sources: [], valuesFiles: [] };
  // In a repository, Flux takes the files' paths from its top.
  const folder = source.kind === "chart" ? undefined : plainPath(name);
  const paths = files.map((file) => posix.relative(`/${folder ?? ""}`, `/${file}`));
  if (paths.length > 0 && !paths.includes("values.yaml"))
    context.notes.gaps.add(
      `${chart.path}.valuesFiles now comes on top of the chart's values.yaml, and not in its place. Check the result.`,
    );
  const fields = source.kind === "chart" ? { name, version: version === "*" ? undefined : version } : { path: folder };
  return {
    sources: [{ [source.kind]: compact({ ...source.fields, ...fields }) }],
    valuesFiles: paths.filter((path) => path !== "values.yaml").map((path) => (optional ? { path, optional } : path)),
  };
}

/** A whole file of values becomes a source, and a single value a placeholder. */
function valuesOf(spec: Fields, { notes }: FluxContext) {
  const [sources, valuesFiles, valuesFrom]: [JsonObject[], Json[], JsonObject[]] = [[], [], []];
  let values = spec.map("values");
  for (const entry of spec.children("valuesFrom")) {
    const [kind, name = "", path = "values.yaml", target] = ["kind", "name", "valuesKey", "targetPath"].map((field) =>
      entry.text(field),
    );
    const reference = { [kind === "Secret" ? "secret" : "configMap"]: { name } };
    entry.skip("optional");
    notes.steps.add(`Copy the ${kind} ${name} into the Bundle's namespace on the hub.`);
    if (target) {
      if (stringifyJson(values).includes(`{hashgate:values.${path}}`))
        notes.gaps.add(
          `${entry.path} reads a key ${path}, as an earlier entry does. Rename one, since placeholders share their keys.`,
        );
      valuesFrom.push(reference);
      values = withHelmValue(values, target, `\${hashgate:values.${path}}`, notes);
      continue;
    }
    const from = asName(`${name}-${kind}`);
    if (!sources.some((source) => source.name === from)) sources.push({ name: from, ...reference, valuesOnly: true });
    valuesFiles.push({ from, path });
  }
  return { sources, valuesFiles, valuesFrom, values };
}

function ignoredFields(detection: Fields): JsonObject[] {
  return detection.children("ignore").map((entry) => {
    const target = entry.child("target");
    target.skip("version");
    const fields = ["group", "kind", "namespace", "name"].map((field) => [field, target.text(field)]);
    return { target: compact(Object.fromEntries(fields)), paths: entry.texts("paths") };
  });
}

export function importHelmRelease(input: Input, all: Input[]): Draft {
  const notes = new Notes();
  const [spec, context] = [new Fields(input.manifest.spec, "spec"), { input, all, notes }];
  const name = bundleNameOf(input, all);
  spec.skip("maxHistory", "storageNamespace", "rollback", "uninstall");
  const [install, upgrade, detection] = [spec.child("install"), spec.child("upgrade"), spec.child("driftDetection")];
  for (const [action, key] of [
    [install, "install"],
    [upgrade, "upgrade"],
  ] as const) {
    action.skip(...NEEDLESS, "remediation");
    if (valueAt(input.manifest, ["spec", key, "crds"]) !== "Skip") action.skip("crds");
  }
  const remediation = new Fields(upgrade.take("remediation"), "");
  const rollsBack = remediation.isTrue("remediateLastFailure") || Boolean(remediation.take("retries"));
  const targetNamespace = spec.text("targetNamespace");
  const releaseName = spec.text("releaseName") ?? [targetNamespace, input.name].filter(Boolean).join("-");
  const [chart, given] = [chartOf(spec, context), valuesOf(spec, context)];
  const overlays = spec.children("postRenderers").map((renderer) => renderer.child("kustomize"));
  const mode = detection.text("mode");

  const fields = {
    spokeSelector: selectorOf(spec, context),
    sources: [...chart.sources, ...given.sources],
    ...compact({
      defaultNamespace: (targetNamespace ?? input.namespace) || undefined,
      createNamespace: install.isTrue("createNamespace") || undefined,
      helm: compact({
        releaseName: releaseName === name ? undefined : releaseName,
        valuesFiles: [...chart.valuesFiles, ...given.valuesFiles],
        values: given.values,
      }),
      valuesFrom: given.valuesFrom,
      images: overlays.flatMap(imagesIn),
      patches: overlays.flatMap((overlay) => patchesIn(overlay, notes)),
      ignoreFields: ignoredFields(detection),
      deletionPolicy: "Delete",
      drift: mode === "enabled" ? "Correct" : undefined,
      rollout: rollsBack ? { onFailure: "Rollback" } : undefined,
      ...policyOf(spec, context),
    }),
  };
  if (!targetNamespace && !input.namespace)
    notes.gaps.add("It names no namespace, which its kustomization may have set. Give defaultNamespace.");
  noteUnread(spec, notes);
  return { name, spec: withVariables(fields, context), notes };
}
