import type { STSClient } from "@aws-sdk/client-sts";
import { presignIdentity, publicStsHost } from "./presigned-identity.ts";

/** EKS refuses the signer's default of an hour, and accepts any token for 15 minutes whatever this says. */
const EXPIRES_IN_SECONDS = 60;

/** A bearer token for one cluster, in the region and under the credentials of `sts`. It makes no request. */
export async function eksToken(sts: STSClient, clusterName: string, signingDate = new Date()): Promise<string> {
  const timing = { expiresIn: EXPIRES_IN_SECONDS, signingDate };
  const query = await presignIdentity(sts, { "x-k8s-aws-id": clusterName }, timing);
  const url = `https://${await publicStsHost(sts)}/?${new URLSearchParams(query)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`;
}
