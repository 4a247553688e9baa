import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { valueAt } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import { MAX_SOURCE_BYTES } from "../../manifest/limits.ts";

const releaseSchema = z.object({ version: z.int().positive(), manifest: z.string() });

function decode(secretValue: unknown): z.infer<typeof releaseSchema> | undefined {
  try {
    const gzip = Buffer.from(atob(String(secretValue)), "base64");
    return releaseSchema.parse(JSON.parse(String(gunzipSync(gzip, { maxOutputLength: MAX_SOURCE_BYTES }))));
  } catch {
    return undefined;
  }
}

/** The revision that Helm itself has deployed under this name. Undefined if there is none, or its Secrets may not be listed. */
export async function readHelmRelease(
  cluster: Cluster,
  { namespace, releaseName }: { namespace: string; releaseName: string },
): Promise<z.infer<typeof releaseSchema> | undefined> {
  const secrets = { apiVersion: "v1", kind: "Secret", resource: "secrets", namespace };
  const labelSelector = `owner=helm,status=deployed,name=${releaseName}`;
  const found = await cluster.sample(secrets, { labelSelector }).catch((error: unknown) => {
    if (hasStatus(error, 403)) return [];
    throw error;
  });
  const releases = found.flatMap((secret) => decode(valueAt(secret, ["data", "release"])) ?? []);
  return releases.sort((a, b) => b.version - a.version)[0];
}
