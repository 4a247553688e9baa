import { expect, it } from "vitest";
import { planSteps } from "../../shared/apply/phases/steps.ts";
import { readPruneChoice, readRole } from "../../shared/manifest/roles.ts";

const ARGO = "argocd.argoproj.io";
const manifest = (annotations: object, kind = "Job") => ({ kind, metadata: { annotations } });
const triggersOf = (role) => role.triggers?.map(({ moment, on }) => `${moment} ${on}`).join(", ");

it.each([
  [{}, "Object", 0, undefined],
  [{ "hashgate.dev/phase": "-1", [`${ARGO}/sync-wave`]: "5" }, "Object", -1, undefined],
  [{ [`${ARGO}/sync-wave`]: "soon" }, "Object", 0, undefined],
  [{ "helm.sh/hook-weight": "5" }, "Object", 0, undefined],
  [{ "helm.sh/hook": "crd-install" }, "Object", 0, undefined],
  [{ "helm.sh/hook": "post-upgrade, pre-delete", "helm.sh/hook-weight": "+5" }, "Hook", 5, "after Upgrade"],
  [{ "helm.sh/hook": "Pre-Install, POST-UPGRADE" }, "Hook", 0, "before Install, after Upgrade"],
  [{ "helm.sh/hook": "pre-install", [`${ARGO}/hook`]: "Sync" }, "Hook", 0, "during Install, during Upgrade"],
  [{ "hashgate.dev/hook": "after", [`${ARGO}/hook`]: "PreSync" }, "Hook", 0, "after Install, after Upgrade"],
  [{ [`${ARGO}/hook`]: "PreSync,Skip" }, "LeftOut", undefined, undefined],
  [{ [`${ARGO}/hook`]: "constructor" }, "LeftOut", undefined, undefined],
])("reads %j as %s", (annotations, kind, phase, triggers) => {
  const role = readRole(manifest(annotations), "Honor", "a.yaml:1");
  expect([role.kind, role.phase, triggersOf(role)]).toEqual([kind, phase, triggers]);
});

it("reads a Helm hook's delete policy in any case", () => {
  const annotations = { "helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "Hook-Succeeded" };
  expect(readRole(manifest(annotations), "Honor", "a.yaml:1").deleteOn).toEqual(["Succeeded"]);
});

it.each([{ "hashgate.dev/phase": "1.5" }, { "hashgate.dev/hook": "PreSync" }])(
  "refuses %j, naming the place",
  (annotations) => {
    expect(() => readRole(manifest(annotations), "Ignore", "a.yaml:1")).toThrow(/^a.yaml:1: hashgate.dev/);
  },
);

it.each([
  [{ [`${ARGO}/sync-options`]: "Replace=true, Delete=false" }, "Honor", "false"],
  [{ [`${ARGO}/sync-options`]: "Replace=true" }, "Honor", undefined],
  [{ "helm.sh/resource-policy": "keep" }, "Ignore", undefined],
  [{ "helm.sh/resource-policy": " Keep" }, "Honor", "false"],
  [{ "helm.sh/resource-policy": "keep", "hashgate.dev/prune": "true" }, "Honor", "true"],
])("takes %j under %s for prune: %s", (annotations, foreign, choice) => {
  expect(readPruneChoice(annotations, foreign)).toBe(choice);
});

it("never makes a claim anew for being a hook, and makes a Namespace before the hook that is in it", () => {
  const object = (apiVersion: string, kind: string, annotations: object, namespace?: string) => ({
    id: kind,
    ref: { apiVersion, kind, namespace, name: "shop" },
    manifest: manifest(annotations, kind),
  });
  const hook = { "helm.sh/hook": "pre-install" };
  const objects = [
    object("v1", "Namespace", {}),
    object("v1", "PersistentVolumeClaim", hook, "shop"),
    object("batch/v1", "Job", hook, "shop"),
  ];
  const shown = (steps) =>
    steps.map((step) => [step.moment, step.objects.map(({ id }) => id), step.hooks.map(({ object }) => object.id)]);
  expect(shown(planSteps(objects, "Honor").steps)).toEqual([
    ["before", ["PersistentVolumeClaim", "Namespace"], ["Job"]],
    ["during", [], []],
  ]);
  expect(shown(planSteps(objects, undefined).steps)).toEqual([
    ["during", ["Namespace", "PersistentVolumeClaim", "Job"], []],
  ]);
});
