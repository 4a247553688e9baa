import { bundleSpec } from "../../shared/api/bundle.ts";
import { describeIssues } from "../../shared/api/common.ts";
import { API_VERSION } from "../../shared/api/names.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { formatYaml } from "../../shared/manifest/format-yaml.ts";
import { importApplication, importApplicationSet } from "./argo/application-set.ts";
import type { Draft } from "./draft.ts";
import type { Notes } from "./fields.ts";
import { HELM_RELEASE, KUSTOMIZATION } from "./flux/common.ts";
import { importHelmRelease } from "./flux/helm-release.ts";
import { importKustomization } from "./flux/kustomization.ts";
import { type Input, type KnownCluster, knownClusters } from "./inputs.ts";

/** What one object of Argo CD's or Flux's has become. */
export interface Imported {
  /** Such as `ApplicationSet/addons`. */
  origin: string;
  bundles: { name: string; spec: JsonObject }[];
  gaps: string[];
  steps: string[];
}

function draftsFor(
  input: Input,
  all: Input[],
  clusters: KnownCluster[],
): { drafts: Draft[]; notes: Notes } | undefined {
  const alone = (draft: Draft) => ({ drafts: [draft], notes: draft.notes });
  if (input.groupKind === "ApplicationSet.argoproj.io") return importApplicationSet(input, clusters);
  if (input.groupKind === "Application.argoproj.io") return alone(importApplication(input, clusters));
  if (input.groupKind === KUSTOMIZATION) return alone(importKustomization(input, all));
  return input.groupKind === HELM_RELEASE ? alone(importHelmRelease(input, all)) : undefined;
}

export function importAll(all: Input[]): Imported[] {
  const clusters = knownClusters(all);
  const taken = new Set<string>();
  return all.flatMap((input) => {
    const made = draftsFor(input, all, clusters);
    if (!made) return [];
    const { gaps, steps } = made.notes;
    const bundles = made.drafts.map(({ name: wanted, spec }) => {
      let name = wanted || "unnamed";
      for (let count = 2; taken.has(name); count++) name = `${wanted.slice(0, 58)}-${count}`;
      if (name !== wanted)
        gaps.add(
          `The name ${wanted} is taken, so it is called ${name}. Check its release's name, and what depends on it.`,
        );
      taken.add(name);
      const { error } = bundleSpec.safeParse(spec);
      if (error) gaps.add(`The Bundle ${name} is not valid as it is: ${describeIssues(error, "spec")}`);
      return { name, spec };
    });
    if (bundles.length === 0) gaps.add("No Bundle could be made of it.");
    return [{ origin: `${input.kind}/${input.name}`, bundles, gaps: [...gaps], steps: [...steps] }];
  });
}

/** The notes quote the input, so each is kept to one line of a comment. */
export function bundleText({ origin, gaps, steps }: Imported, { name, spec }: Imported["bundles"][number]): string {
  const comments = [`From ${origin}.`, ...steps, ...gaps.map((gap) => `NOT CARRIED OVER: ${gap}`)];
  const head = comments.map((comment) => `# ${comment.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ")}\n`).join("");
  return head + formatYaml({ apiVersion: API_VERSION, kind: "Bundle", metadata: { name }, spec }, { sortKeys: false });
}
