import type { BundleSpec } from "../api/bundle.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { type Path, valueAt, withValue } from "../json/pointer.ts";

export type ImageRule = BundleSpec["images"][number];

const CONTAINER_LISTS = ["containers", "initContainers", "ephemeralContainers"];

interface Found {
  path: Path;
  image: string;
  isVolume: boolean;
}

function collect(node: Json, path: Path, found: Found[]): void {
  if (typeof node !== "object" || node === null) return;
  const list = String(path.at(-2));
  const isVolume = list === "volumes";
  const field = isVolume ? ["image", "reference"] : ["image"];
  const image = isVolume || CONTAINER_LISTS.includes(list) ? valueAt(node, field) : undefined;
  if (typeof image === "string") found.push({ path: [...path, ...field], image, isVolume });
  else for (const [key, child] of Object.entries(node)) collect(child, [...path, key], found);
}

/** Containers and volumes are found at any depth, which covers CronJobs and custom resources with a pod template. */
export function imagesIn(manifest: JsonObject): Found[] {
  const found: Found[] = [];
  if (manifest.kind !== "CustomResourceDefinition") collect(manifest, [], found);
  return found;
}

/** Without tag and digest. A colon before the last slash belongs to the registry's port. */
export function imageName(image: string): string {
  return image.replace(/@.*$/s, "").replace(/:[^/:]*$/, "");
}

function replaced(image: string, rules: ImageRule[], fillIn: (text: string) => string): string {
  const name = imageName(image);
  const matching = rules.filter((rule) => fillIn(rule.name) === name);
  const newName = fillIn(matching.findLast((rule) => rule.newName)?.newName ?? "") || name;
  // Tag and digest go together: an old digest beside a new tag would keep the old image running.
  const version = matching.findLast((rule) => rule.newTag || rule.digest);
  const [tag, digest] = [fillIn(version?.newTag ?? ""), fillIn(version?.digest ?? "")];
  if (!tag && !digest) return newName + image.slice(name.length);
  return newName + (tag && `:${tag}`) + (digest && `@${digest}`);
}

/** Every rule is matched against the name in the manifest, not against what an earlier rule made of it. */
export function applyImages(
  manifest: JsonObject,
  { images: rules, rewritesVolumes }: { images: ImageRule[]; rewritesVolumes?: boolean },
  fillIn: (text: string) => string,
): JsonObject {
  if (rules.length === 0) return manifest;
  return imagesIn(manifest)
    .filter(({ isVolume }) => rewritesVolumes || !isVolume)
    .reduce((result, { path, image }) => withValue(result, path, replaced(image, rules, fillIn)), manifest);
}
