import { canonicalJson } from "../../../shared/json/hash.ts";
import { getField, type Json, type JsonObject } from "../../../shared/json/json.ts";
import { asName, compact, mapTexts, selectingCluster } from "../draft.ts";
import { Fields } from "../fields.ts";
import type { Input } from "../inputs.ts";
import type { FluxContext } from "./sources.ts";

export const KUSTOMIZATION = "Kustomization.kustomize.toolkit.fluxcd.io";
export const HELM_RELEASE = "HelmRelease.helm.toolkit.fluxcd.io";

const VARIABLE = /(?<!\$)\$\{(?!hashgate:)([_a-zA-Z]\w*)(?::?[=-]([^}]*))?\}/g;

/** With its namespace and kind only where the name alone is taken. */
export function bundleNameOf(
  { groupKind, kind, namespace, name }: Pick<Input, "groupKind" | "kind" | "namespace" | "name">,
  all: Input[],
): string {
  const namesakes = all.filter(
    (other) => [KUSTOMIZATION, HELM_RELEASE].includes(other.groupKind) && other.name === name,
  );
  const isInSeveral = namesakes.some((other) => other.groupKind === groupKind && other.namespace !== namespace);
  const isOfBothKinds = groupKind === KUSTOMIZATION && namesakes.some((other) => other.groupKind !== groupKind);
  return asName([isInSeveral && namespace, name, isOfBothKinds && kind].filter(Boolean).join("-"));
}

export function selectorOf(spec: Fields, { input, all, notes }: FluxContext): JsonObject {
  const kubeconfig = spec.child("kubeConfig").child("secretRef");
  kubeconfig.skip("key");
  const secretName = kubeconfig.text("name");
  if (secretName) return selectingCluster(secretName.replace(/-kubeconfig$/, ""), notes);
  const label = bundleNameOf(input, all);
  notes.steps.add(
    `Flux does not say which clusters have this. Label their Spokes ${label}=hashgate, or change spokeSelector.`,
  );
  return { matchLabels: { [label]: "hashgate" } };
}

/** What Kustomizations and HelmReleases say alike. */
export function policyOf(spec: Fields, { input, all }: FluxContext): JsonObject {
  spec.skip("interval", "retryInterval");
  const dependsOn = spec
    .children("dependsOn")
    .map((entry) =>
      bundleNameOf(
        { ...input, name: entry.text("name") ?? "", namespace: entry.text("namespace") ?? input.namespace },
        all,
      ),
    );
  const timeout = spec.text("timeout")?.replace(/(?<=[hm])0[ms]/g, "");
  return compact({ dependsOn, health: compact({ timeout }), paused: spec.isTrue("suspend") || undefined });
}

export function variablesIn(postBuild: Fields, { notes }: FluxContext): JsonObject {
  const valuesFrom = postBuild.children("substituteFrom").map((entry) => {
    const [kind, name = ""] = [entry.text("kind"), entry.text("name")];
    entry.skip("optional");
    notes.steps.add(
      `Copy the ${kind} ${name} into the Bundle's namespace on the hub. Make what differs between clusters a value of each Spoke.`,
    );
    return { [kind === "Secret" ? "secret" : "configMap"]: { name } };
  });
  return compact({ valuesFrom, values: postBuild.map("substitute") });
}

/** An object gets its variables from the Kustomization that applies it. That is known if all of those given have the same. */
export function withVariables(spec: JsonObject, context: FluxContext): JsonObject {
  if (!new RegExp(VARIABLE.source).test(canonicalJson(spec))) return spec;
  const others = context.all.filter((other) => other.groupKind === KUSTOMIZATION && other !== context.input);
  const builds = others.flatMap(({ manifest }) => getField(manifest.spec, "postBuild") ?? []);
  if (new Set(builds.map((each) => canonicalJson(each))).size !== 1) {
    context.notes.gaps.add(
      "It has ${variables}, and not one Kustomization among the input says what they are. If they are Flux's, write them as ${hashgate:values.NAME}.",
    );
    return spec;
  }
  const asPlaceholder = (_: string, name: string, fallback?: string): string =>
    `\${hashgate:values.${name}${fallback === undefined ? "" : `:-${fallback}`}}`;
  const filled = mapTexts(spec, (text) => text.replace(VARIABLE, asPlaceholder)) as JsonObject;
  const inherited = variablesIn(new Fields(builds[0], "postBuild"), context);
  const listed = (from: JsonObject): Json[] => (Array.isArray(from.valuesFrom) ? from.valuesFrom : []);
  const values = { ...(inherited.values as JsonObject), ...(filled.values as JsonObject) };
  return { ...filled, ...compact({ valuesFrom: [...listed(inherited), ...listed(filled)], values }) };
}
