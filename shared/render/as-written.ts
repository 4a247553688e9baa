import { parseManifests, type SourceFile } from "../manifest/parse.ts";
import { bundleScope } from "../manifest/scope.ts";
import { finish, hashLine, hashObjectList, withoutCopies } from "./object.ts";
import type { Rendering } from "./renderer.ts";

/** Renders files without a Bundle. Placeholders are left as text. */
export function renderAsWritten(files: SourceFile[], defaultNamespace: string): Rendering & { warnings: string[] } {
  const { objects: sources, warnings } = parseManifests(files);
  const manifests = sources.map(({ manifest }) => manifest);
  const rules = { ignoreFields: [], embeddedDocuments: [], generatedNames: [] };
  const setting = { scope: bundleScope(manifests, defaultNamespace), rules };
  const objects = withoutCopies(sources.map((source) => finish(source, setting).object));
  return { hash: hashObjectList(objects.map(hashLine)), objects, warnings };
}
