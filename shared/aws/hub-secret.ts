import { type ClusterAccess, parseKubeconfig } from "../kubernetes/kubeconfig.ts";
import { readSecret } from "./secrets.ts";
import { signInError } from "./sign-in-error.ts";

export async function accessInSecret(arn: string): Promise<ClusterAccess> {
  return parseKubeconfig(
    await readSecret(arn).catch((error) => Promise.reject(signInError(`read the hub's kubeconfig from ${arn}`, error))),
  );
}
