import { isJsonObject, type Json, type JsonObject } from "../../../shared/json/json.ts";
import { asName, compact, parseInner, plainPath, withHelmValue } from "../draft.ts";
import type { Fields, Notes } from "../fields.ts";
import { imageFrom, patchesIn } from "../kustomize.ts";
import type { Templates } from "./templates.ts";

export interface Reading {
  templates: Templates;
  notes: Notes;
  /** Argo CD names a release after its Application. Undefined if the Bundle has the same name. */
  releaseName?: string;
}

/** Argo CD takes a branch, a tag, a commit or a range in one field. A name that looks like a version is taken for a tag. */
function gitRef(revision = "HEAD"): JsonObject {
  const [, kind, name = ""] = /^(?:refs\/(heads|tags)\/)?(.*)$/.exec(revision) ?? [];
  if (revision === "HEAD") return {};
  if (kind) return { [kind === "tags" ? "tag" : "branch"]: name };
  if (/^[0-9a-f]{40}$/.test(name)) return { commit: name };
  if (/[*^~<>=]|^v?\d+(\.\d+)?\.x$/.test(name)) return { version: name };
  return /^v?\d+\.\d+/.test(name) ? { tag: name } : { branch: name };
}

/** As `helm --set` types it. */
function typed(text: string): Json {
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase()) as Json;
  return /^(0|-?[1-9]\d{0,14})$/.test(text) ? Number(text) : text;
}

function helmOf(helm: Fields, { templates, notes, releaseName }: Reading): JsonObject {
  helm.skip("version", "passCredentials", "skipTests");
  const optional = helm.isTrue("ignoreMissingValueFiles") || undefined;
  const valuesFiles = helm.texts("valueFiles").flatMap((written): Json[] => {
    const [, from, path = ""] =
      /^(?:\$([\w-]+)\/+)?(.*)$/.exec(templates.inPath(written, `${helm.path}.valueFiles`)) ?? [];
    if (/^\/|:\/\/|\*/.test(path)) {
      notes.gaps.add(
        `The values file ${templates.withPlaceholders(written)} is left out. Give a path from the chart, or from a source that has valuesOnly.`,
      );
      return [];
    }
    return [from || optional ? compact({ from: from && asName(from), path, optional }) : path];
  });
  const text = helm.text("values");
  const given = helm.take("valuesObject") ?? (text && parseInner(text, `${helm.path}.values`, notes));
  const values = helm.children("parameters").reduce(
    (before, parameter) => {
      const value = parameter.text("value") ?? "";
      return withHelmValue(
        before,
        parameter.text("name") ?? "",
        parameter.isTrue("forceString") ? value : typed(value),
        notes,
      );
    },
    isJsonObject(given) ? given : {},
  );
  return compact({ releaseName: helm.text("releaseName") ?? releaseName, valuesFiles, values });
}

function chartOf(repoUrl: string, chart: string, version: string | undefined): JsonObject {
  if (/^https?:/.test(repoUrl)) return compact({ url: repoUrl, name: chart, version });
  return compact({ url: `oci://${repoUrl.replace(/^oci:\/\/|\/+$/g, "")}/${chart}`, version });
}

/** Argo CD reads only the top of a folder of manifests, unless it is told to recurse. */
function excluded(source: Fields): string[] {
  if (source.has("helm") || source.has("kustomize")) return [];
  const directory = source.child("directory");
  const isRecursive = directory.isTrue("recurse");
  const patterns =
    directory
      .text("exclude")
      ?.replace(/^\{(.*)\}$/, "$1")
      .split(",") ?? [];
  // In Argo CD's patterns * also matches a slash.
  return [
    ...(isRecursive ? [] : ["*/*"]),
    ...patterns.map((pattern) =>
      pattern
        .trim()
        .replace(/^\*(?!\*)/, "**/*")
        .replace(/\/\*$/, "/**"),
    ),
  ];
}

function sourcesFrom(source: Fields, reading: Reading): JsonObject[] {
  const { templates } = reading;
  const fixed = (key: string): string | undefined => {
    const text = source.text(key);
    return text && templates.fixed(text, `${source.path}.${key}`);
  };
  source.skip("name");
  const [url = "", revision, chart, ref] = [
    fixed("repoURL"),
    fixed("targetRevision"),
    fixed("chart"),
    source.text("ref"),
  ];
  const writtenPath = source.text("path");
  const helm = chart || source.has("helm") ? helmOf(source.child("helm"), reading) : {};
  if (chart) return [compact({ chart: chartOf(url, chart, revision), helm })];

  const ociRef = { [revision?.startsWith("sha256:") ? "digest" : "tag"]: revision };
  const remote = (more: Record<string, Json | undefined>): JsonObject =>
    url.startsWith("oci:")
      ? { oci: compact({ url, ...ociRef, ...more }) }
      : { git: compact({ url, ...gitRef(revision), ...more }) };
  // A ref stands for the top of the repository, whatever the path.
  const forValues = ref ? [{ name: asName(ref), ...remote({}), valuesOnly: true }] : [];
  if (ref && !writtenPath) return forValues;
  if (reading.releaseName && !["helm", "kustomize", "directory"].some((key) => source.has(key)))
    reading.notes.steps.add(
      `If its folder is a chart, set helm.releaseName to ${templates.withPlaceholders(reading.releaseName)}.`,
    );
  const path = plainPath(writtenPath && templates.inPath(writtenPath, `${source.path}.path`));
  return [...forValues, compact({ ...remote({ path, exclude: excluded(source) }), helm })];
}

/** The fields of a Bundle that an Application's sources decide. */
export function readSources(
  application: Fields,
  reading: Reading,
): { sources: JsonObject[]; images: JsonObject[]; patches: JsonObject[] } {
  // Argo CD ignores `source` beside `sources`.
  const all = application.has("sources") ? application.children("sources") : [application.child("source")];
  application.skip("source");
  const sources = all.flatMap((source) => sourcesFrom(source, reading));
  const overlays = all.map((source) => source.child("kustomize"));
  return {
    sources,
    images: overlays.flatMap((overlay) => overlay.texts("images").map(imageFrom)),
    patches: overlays.flatMap((overlay) => patchesIn(overlay, reading.notes)),
  };
}
