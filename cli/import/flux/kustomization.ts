import { getField } from "../../../shared/json/json.ts";
import { compact, type Draft, plainPath } from "../draft.ts";
import { Fields, Notes } from "../fields.ts";
import type { Input } from "../inputs.ts";
import { imagesIn, patchesIn } from "../kustomize.ts";
import { noteUnread } from "../nearest-ways.ts";
import { bundleNameOf, policyOf, selectorOf, variablesIn, withVariables } from "./common.ts";
import { findSource } from "./sources.ts";

export function importKustomization(input: Input, all: Input[]): Draft {
  const notes = new Notes();
  const [spec, context] = [new Fields(input.manifest.spec, "spec"), { input, all, notes }];
  // The health of every object is checked anyway.
  spec.skip("wait", "healthChecks");
  const source = findSource(spec.child("sourceRef"), context);
  const path = plainPath(spec.text("path"));
  const defaultNamespace = spec.text("targetNamespace");
  if (defaultNamespace)
    notes.gaps.add(
      "spec.targetNamespace now places only objects that name no namespace. If some do, set namespace in the kustomization.",
    );
  if (spec.has("postBuild"))
    notes.gaps.add("spec.postBuild: write each ${NAME} in the manifests as ${hashgate:values.NAME}.");
  const decryption = spec.child("decryption");
  decryption.skip("provider");
  const secretName = decryption.child("secretRef").text("name");
  if (secretName) notes.steps.add(`Copy the Secret ${secretName} into the Bundle's namespace on the hub.`);
  const isPruning = spec.isTrue("prune");
  const onDeletion = spec.text("deletionPolicy") ?? "MirrorPrune";
  if (getField(input.manifest.spec, "force") === false) spec.skip("force");

  const fields = {
    spokeSelector: selectorOf(spec, context),
    sources: source ? [{ [source.kind]: compact({ ...source.fields, path }) }] : [],
    ...compact({
      defaultNamespace,
      decryption: compact({ secretName }),
      ...variablesIn(spec.child("postBuild"), context),
      images: imagesIn(spec),
      patches: patchesIn(spec, notes),
      prune: isPruning ? undefined : false,
      deletionPolicy: (onDeletion === "MirrorPrune" ? isPruning : onDeletion !== "Orphan") ? "Delete" : undefined,
      drift: "Correct",
      ...policyOf(spec, context),
    }),
  };
  noteUnread(spec, notes);
  return { name: bundleNameOf(input, all), spec: withVariables(fields, context), notes };
}
