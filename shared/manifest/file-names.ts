import { ManifestError } from "./error.ts";

export const MANIFEST_NAME = /\.(ya?ml|json)(\.gz)?$/i;
export const PACKAGED_CHART_NAME = /\.(tgz|tar\.gz)$/i;

const PROGRAM_NAME = /\.(jsonnet|cue|dhall|pkl|k|ncl|ytt)$/i;
/** A manifest's name with one more ending, such as `secret.yaml.age`. The first group is the manifest's name. */
const WRAPPED_NAME =
  /^(.*\.(?:ya?ml|json))\.(age|asc|enc|encrypted|gpg|secret|sops|vault|dvc|envsubst|erb|gotmpl|j2|jinja2?|template|tmpl|tpl|bz2|xz|zip|zst)$/i;

const OR_MOVE_IT = "or move it out of the folder.";

/** Some of these would even parse as YAML, with their expressions as text. */
export function refuseProgram(name: string): void {
  if (!PROGRAM_NAME.test(name)) return;
  throw new ManifestError(
    `${name}: hashgate does not run this language. Replace the file with its output, ${OR_MOVE_IT}`,
  );
}

/** Rejects files that represent manifests but cannot be read. Skipping one would prune its objects. */
export function refuseUnreadManifests(paths: string[]): void {
  const all = new Set(paths);
  for (const path of paths) {
    refuseProgram(path);
    const [, manifest] = WRAPPED_NAME.exec(path) ?? [];
    if (manifest && !all.has(manifest))
      throw new ManifestError(
        `${path}: this is not a plain manifest. Decrypt, render or unpack it to ${manifest}, ${OR_MOVE_IT}`,
      );
    if (PACKAGED_CHART_NAME.test(path))
      throw new ManifestError(
        `${path}: an archive among manifests is not read. Make it a source of its own, ${OR_MOVE_IT}`,
      );
    if (/(^|[\\/])Kustomization$/.test(path))
      throw new ManifestError(`${path}: a kustomization is not a manifest. Give its folder, and not one above it.`);
  }
}
