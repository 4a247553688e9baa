import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { load } from "js-yaml";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";

interface Kubeconfig {
  "current-context"?: string;
  contexts?: { name: string; context?: { namespace?: string } }[];
}

export const kubeconfigPaths = (): string => process.env.KUBECONFIG || join(homedir(), ".kube", "config");

/** The context's namespace, without loading the Kubernetes client or signing in. Undefined if that is not enough. */
export function contextNamespace(context: string | undefined): string | undefined {
  try {
    const paths = kubeconfigPaths().split(delimiter).filter(existsSync);
    const texts = paths.map((path) => readFileSync(path, "utf8")).filter((text) => text.trim() !== "");
    const files = texts.map((text) => load(text) as Kubeconfig);
    const wanted = context ?? files.find((file) => file["current-context"])?.["current-context"];
    if (!wanted) return DEFAULT_HUB_NAMESPACE;
    const found = files.flatMap(({ contexts }) => contexts ?? []).find(({ name }) => name === wanted);
    return found && String(found.context?.namespace || DEFAULT_HUB_NAMESPACE);
  } catch {
    return undefined;
  }
}
