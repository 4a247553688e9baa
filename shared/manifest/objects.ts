import { HOOK_ANNOTATION } from "../api/names.ts";
import { hashJson } from "../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt, withValue } from "../json/pointer.ts";
import { ManifestError } from "./error.ts";
import type { ObjectRef } from "./identity.ts";
import { causeInValue, SOPS_CAUSE } from "./unreadable.ts";

const API_VERSION = /^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9][-a-z0-9]*$/i;
const HOOK_ANNOTATIONS = [HOOK_ANNOTATION, "argocd.argoproj.io/hook", "helm.sh/hook"];
const KIND = /^[a-z][-a-z0-9]*$/i;
// The API server's rule for a URL path segment. The server itself checks each kind's stricter rules.
const PATH_SEGMENT = /^(?!\.\.?$)[^/%\p{Cc}]+$/u;

function textAt(manifest: Json, path: string[], form: RegExp, origin: string): string {
  const value = valueAt(manifest, path);
  if (typeof value === "string" && (form.test(value) || value.includes("${hashgate:"))) return value;
  const field = path.join(".");
  if ((value ?? "") === "") throw new ManifestError(`${origin}: ${field} is missing. Every object needs one.`);
  if (typeof value !== "string") throw new ManifestError(`${origin}: ${field} is not a string. Quote it.`);
  throw new ManifestError(`${origin}: ${field} has characters that Kubernetes does not allow there. Correct it.`);
}

/** The identity as the manifest gives it, before any default namespace. */
export function writtenRef(manifest: Json, origin: string): ObjectRef {
  const apiVersion = textAt(manifest, ["apiVersion"], API_VERSION, origin);
  const kind = textAt(manifest, ["kind"], KIND, origin);
  if (!valueAt(manifest, ["metadata", "name"]) && valueAt(manifest, ["metadata", "generateName"])) {
    throw new ManifestError(`${origin}: generateName would make a new object at each delivery. Set metadata.name.`);
  }
  const name = textAt(manifest, ["metadata", "name"], PATH_SEGMENT, origin);
  if ((valueAt(manifest, ["metadata", "namespace"]) ?? "") === "") return { apiVersion, kind, name };
  return { apiVersion, kind, namespace: textAt(manifest, ["metadata", "namespace"], PATH_SEGMENT, origin), name };
}

export function manifestAnnotation(manifest: JsonObject, key: string): Json | undefined {
  return valueAt(manifest, ["metadata", "annotations", key]);
}

export function isSecretKind(manifest: JsonObject): boolean {
  return manifest.kind === "Secret" && manifest.apiVersion === "v1";
}

function isEncrypted(manifest: JsonObject): boolean {
  if (getField(manifest.sops, "mac") !== undefined) return true;
  const values = [manifest.data, manifest.stringData].filter(isJsonObject).flatMap((data) => Object.values(data));
  return (
    isSecretKind(manifest) && values.some((value) => typeof value === "string" && value.startsWith("ENC[AES256_GCM,"))
  );
}

function causeInBase64(manifest: JsonObject): string | undefined {
  const encoded = isSecretKind(manifest) ? manifest.data : manifest.binaryData;
  const texts = Object.values(isJsonObject(encoded) ? encoded : {}).filter((value) => typeof value === "string");
  return causeInValue(texts.map((text) => String(Buffer.from(text, "base64"))));
}

function isKustomization({ apiVersion, resources }: JsonObject): boolean {
  return typeof apiVersion === "string" ? apiVersion.startsWith("kustomize.config.k8s.io/") : Array.isArray(resources);
}

function problemWith(manifest: JsonObject): string | undefined {
  const unreadable = isEncrypted(manifest) ? SOPS_CAUSE : (causeInValue(manifest) ?? causeInBase64(manifest));
  if (unreadable) return unreadable;
  if (isKustomization(manifest)) return "a kustomization is not a manifest. Give its folder, and not one above it.";
  // The API server would reject this kind, but until then its values would be stored and shown as if not secret.
  if (manifest.apiVersion === "v1" && /^secrets?$/i.test(String(manifest.kind)) && !isSecretKind(manifest))
    return "the kind is spelled Secret.";
  const hooks = manifestAnnotation(manifest, "helm.sh/hook");
  if (typeof hooks !== "string" || /install|upgrade|delete/i.test(hooks) || !/test|rollback/i.test(hooks))
    return undefined;
  return (
    "a Helm test or rollback hook would run at once if delivered as a plain object. " +
    "Render with `helm template --skip-tests` or `--no-hooks`, or remove the object."
  );
}

/** A hook is made anew for each change anyway, so one name serves all its runs, and lets the last be cleaned up. */
function withHookName(manifest: JsonObject): JsonObject {
  const prefix = valueAt(manifest, ["metadata", "generateName"]);
  const isHook = HOOK_ANNOTATIONS.some((key) => manifestAnnotation(manifest, key) !== undefined);
  if (!isHook || typeof prefix !== "string" || valueAt(manifest, ["metadata", "name"])) return manifest;
  const events = HOOK_ANNOTATIONS.map((key) => manifestAnnotation(manifest, key) ?? null);
  const name = prefix.slice(0, 58) + hashJson(events).slice(-5);
  return withValue(withValue(manifest, ["metadata", "generateName"], undefined), ["metadata", "name"], name);
}

function checked(value: Json, origin: string): JsonObject {
  if (!isJsonObject(value)) {
    const found = Array.isArray(value) ? "a list" : "plain text";
    throw new ManifestError(`${origin}: expected a Kubernetes object but found ${found}. Separate objects with ---.`);
  }
  const problem = problemWith(value);
  if (problem) throw new ManifestError(`${origin}: ${problem}`);
  const named = withHookName(value);
  writtenRef(named, origin);
  return named;
}

function listItem(list: JsonObject, item: Json, origin: string): JsonObject {
  if (getField(item, "items") !== undefined)
    throw new ManifestError(`${origin}: a List cannot contain a List. Flatten it.`);
  if (!isJsonObject(item) || item.kind || item.apiVersion) return checked(item, origin);
  return checked({ ...item, apiVersion: list.apiVersion ?? null, kind: String(list.kind).slice(0, -4) }, origin);
}

/** The object that a document is, or the items of a List. */
export function documentObjects(document: Json, origin: string): { manifest: JsonObject; origin: string }[] {
  if (!isJsonObject(document) || document.items === undefined) return [{ manifest: checked(document, origin), origin }];
  const items = document.items ?? [];
  if (typeof document.kind !== "string" || !document.kind.endsWith("List") || !Array.isArray(items)) {
    throw new ManifestError(`${origin}: kubectl takes whatever has \`items\` for a List. Use kind List, with a list.`);
  }
  return items.map((item, index) => {
    const place = `${origin} (item ${index + 1})`;
    return { manifest: listItem(document, item, place), origin: place };
  });
}
