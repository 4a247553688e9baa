import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import type { Programs } from "../../shared/api/tools.ts";

export function findProgram(name: string): string | undefined {
  const folders = [process.env.KUBEBUILDER_ASSETS ?? "", ...(process.env.PATH ?? "").split(delimiter)];
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

/** The path of a program, from KUBEBUILDER_ASSETS or else the PATH. */
export function programPath(name: string): string {
  const path = findProgram(name);
  if (!path) throw new Error(`${name} is not in KUBEBUILDER_ASSETS or on the PATH. bin/with-toolchain installs it.`);
  return path;
}

/** In place of the layer's, which are built for Linux on x86. One that is missing fails only the renders that need it. */
export function localPrograms(): Programs {
  return {
    helm: [findProgram("helm") ?? "helm", "template"],
    kustomize: [findProgram("kustomize") ?? "kustomize", "build"],
  };
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
