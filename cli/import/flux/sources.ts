import { getField, type JsonObject } from "../../../shared/json/json.ts";
import { compact } from "../draft.ts";
import { Fields, type Notes } from "../fields.ts";
import type { Input } from "../inputs.ts";
import { noteUnread } from "../nearest-ways.ts";

/** One of Flux's objects, among all that were given. */
export interface FluxContext {
  input: Input;
  all: Input[];
  notes: Notes;
}

/** The address and version of a GitRepository, OCIRepository or HelmRepository. */
export interface FluxSource {
  kind: "git" | "oci" | "chart";
  fields: JsonObject;
}

const KINDS = new Map<string, FluxSource["kind"]>([
  ["GitRepository", "git"],
  ["OCIRepository", "oci"],
  ["HelmRepository", "chart"],
]);

/** Where several are given, Flux takes the first of these. */
function refOf(ref: Fields, kind: FluxSource["kind"]): JsonObject {
  const [, prefix, name] = /^refs\/(heads|tags)\/(.+)$/.exec(ref.text("name") ?? "") ?? [];
  const choices = [
    ["commit", ref.text("commit")],
    ["digest", ref.text("digest")],
    [prefix === "tags" ? "tag" : "branch", name],
    ["version", ref.text("semver")],
    ["tag", ref.text("tag")],
    ["branch", ref.text("branch") ?? (kind === "git" && !ref.has("name") ? "master" : undefined)],
  ];
  return Object.fromEntries(choices.filter(([, value]) => value !== undefined).slice(0, 1));
}

/** Undefined, with a note, unless it is among the input and of a kind that has an equal. */
export function findSource(reference: Fields, { input, all, notes }: FluxContext): FluxSource | undefined {
  reference.skip("apiVersion");
  const [kindName = "", name, namespace = input.namespace] = ["kind", "name", "namespace"].map((field) =>
    reference.text(field),
  );
  const kind = KINDS.get(kindName);
  const found = all.find(
    (other) => other.kind === kindName && other.name === name && [namespace, ""].includes(other.namespace),
  );
  if (!kind || !found) {
    const way = kind
      ? "is not among the input. Give it with -f"
      : "has no equal here. Push its files as an OCI artifact";
    notes.gaps.add(`The source ${kindName}/${name} ${way}.`);
    return undefined;
  }
  const spec = new Fields(found.manifest.spec, `${kindName}/${name}: spec`);
  spec.skip("interval", "timeout", "type", "recurseSubmodules", "layerSelector");
  if (["generic", "aws", "github", undefined].includes(getField(found.manifest.spec, "provider") as string | undefined))
    spec.skip("provider");
  const ref = spec.child("ref");
  const [version, secretName] = [refOf(ref, kind), spec.child("secretRef").text("name")];
  if (ref.has("name") && Object.keys(version).length === 0)
    notes.gaps.add(`${ref.path}.name is neither a branch nor a tag. Give one of those.`);
  if (secretName) notes.steps.add(`Copy the Secret ${secretName} into the Bundle's namespace on the hub.`);
  const fields = compact({ url: spec.text("url"), ...version, secretName });
  noteUnread(spec, notes);
  return { kind, fields };
}
