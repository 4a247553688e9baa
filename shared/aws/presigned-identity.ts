import type { STSClient } from "@aws-sdk/client-sts";
import { SignatureV4 } from "@smithy/signature-v4";

export const GET_CALLER_IDENTITY = { Action: "GetCallerIdentity", Version: "2011-06-15" };

/** Whoever checks a signature calls the public address, so an endpoint that the signer has configured must not count. */
export async function publicStsHost({ config }: STSClient): Promise<string> {
  return config.endpointProvider({ Region: await config.region(), UseFIPS: false, UseDualStack: false }).url.hostname;
}

/** The query of a GetCallerIdentity call that STS accepts only together with these headers. It makes no request. */
export async function presignIdentity(
  sts: STSClient,
  headers: Record<string, string>,
  timing: { expiresIn: number; signingDate?: Date },
): Promise<Record<string, string>> {
  const { credentials, sha256 } = sts.config;
  const hostname = await publicStsHost(sts);
  const signer = new SignatureV4({ service: "sts", region: await sts.config.region(), credentials, sha256 });
  const request = { method: "GET", protocol: "https:", hostname, path: "/", query: GET_CALLER_IDENTITY };
  const { query } = await signer.presign({ ...request, headers: { host: hostname, ...headers } }, timing);
  return query as Record<string, string>;
}
