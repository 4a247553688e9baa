import { getField, isJsonObject, type Json, type JsonObject } from "../../shared/json/json.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { decodeText, type SourceFile, unpackAll } from "../../shared/manifest/parse.ts";

/** An object of Argo CD's or Flux's, or one that they refer to. */
export interface Input {
  /** Such as `Application.argoproj.io`. */
  groupKind: string;
  kind: string;
  namespace: string;
  name: string;
  manifest: JsonObject;
}

/** A cluster as Argo CD's Secret describes it. Its credentials are never read. */
export interface KnownCluster {
  name: string;
  server: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

function inputsIn(document: Json): Input[] {
  if (!isJsonObject(document) || typeof document.kind !== "string") return [];
  if (Array.isArray(document.items)) return document.items.flatMap(inputsIn);
  const [namespace, name] = ["namespace", "name"].map((field) => String(getField(document.metadata, field) ?? ""));
  const groupKind = [document.kind, ...String(document.apiVersion).split("/").slice(0, -1)].join(".");
  return [{ groupKind, kind: document.kind, namespace: namespace ?? "", name: name ?? "", manifest: document }];
}

/** Documents that are no objects, such as values files, are passed over. @throws ManifestError */
export function readInputs(files: SourceFile[]): Input[] {
  return unpackAll(files).flatMap(({ name, bytes }) =>
    [...readDocuments(decodeText(bytes, name), name)].flatMap(({ value }) => inputsIn(value)),
  );
}

export function textsIn(map: Json | undefined): Record<string, string> {
  return Object.fromEntries(
    Object.entries(isJsonObject(map) ? map : {}).map(([key, value]) => [key, String(value ?? "")]),
  );
}

export function knownClusters(inputs: Input[]): KnownCluster[] {
  return inputs.flatMap(({ groupKind, name, manifest: { metadata, data, stringData } }) => {
    const labels = textsIn(getField(metadata, "labels"));
    if (groupKind !== "Secret" || labels["argocd.argoproj.io/secret-type"] !== "cluster") return [];
    const text = (key: string): string =>
      textsIn(stringData)[key] ?? String(Buffer.from(textsIn(data)[key] ?? "", "base64"));
    return {
      name: text("name") || name,
      server: text("server"),
      labels,
      annotations: textsIn(getField(metadata, "annotations")),
    };
  });
}
