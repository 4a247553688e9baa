import type { STSClient } from "@aws-sdk/client-sts";
import pRetry from "p-retry";
import * as z from "zod";
import { errorMessage } from "../api/error-message.ts";
import { SECOND_MS } from "../api/units.ts";
import { hashJson } from "../json/hash.ts";
import { GET_CALLER_IDENTITY, presignIdentity, publicStsHost } from "./presigned-identity.ts";

// Lambda does not tell a function who invoked it. So the caller presigns a GetCallerIdentity call, as for an EKS token,
// and the function makes that call. The caller supplies only a signature: the address and the action are ours.

/** Its value is a hash of the function's name and the request, so a proof is good for no other request or deployment. */
export const REQUEST_HEADER = "x-hashgate-request";
/** Longer than the command line waits for a throttled function. */
const EXPIRES_IN_SECONDS = 300;
const STS_TIMEOUT_MS = 10 * SECOND_MS;
const MAX_NAME_LENGTH = 200;

/** Other parameters are dropped. Without the check of the signed headers, an EKS token would pass for a proof. */
const proofSchema = z.object({
  "X-Amz-Algorithm": z.literal("AWS4-HMAC-SHA256"),
  "X-Amz-Credential": z.string(),
  "X-Amz-Date": z.string(),
  "X-Amz-Expires": z.string(),
  "X-Amz-Security-Token": z.string().optional(),
  "X-Amz-SignedHeaders": z.literal(`host;${REQUEST_HEADER}`),
  "X-Amz-Signature": z.string(),
});

const identitySchema = z.object({
  GetCallerIdentityResponse: z.object({ GetCallerIdentityResult: z.object({ Account: z.string(), Arn: z.string() }) }),
});

const headersFor = (functionName: string, request: object): Record<string, string> => ({
  [REQUEST_HEADER]: hashJson([functionName, request]),
});

/** The request with a proof of who sends it, under the credentials of `sts`. It makes no call. */
export async function withProof<T extends object>(
  sts: STSClient,
  functionName: string,
  request: T,
): Promise<T & { proof: Record<string, string> }> {
  const proof = await presignIdentity(sts, headersFor(functionName, request), { expiresIn: EXPIRES_IN_SECONDS });
  return { ...request, proof };
}

/** The region's public STS. A configured endpoint counts only if it is on loopback, as the local stack's is. */
export async function stsOrigin(sts: STSClient, configuredEndpoint: string | undefined): Promise<string> {
  const configured = URL.parse(configuredEndpoint ?? "");
  return configured?.hostname === "127.0.0.1" ? configured.origin : `https://${await publicStsHost(sts)}`;
}

/** @throws if STS is still unreachable, throttled or failing after three tries */
function askSts(url: string, headers: Record<string, string>): Promise<{ isAccepted: boolean; text: string }> {
  const ask = async (): Promise<{ isAccepted: boolean; text: string }> => {
    const response = await fetch(url, {
      headers: { ...headers, accept: "application/json" },
      redirect: "manual",
      signal: AbortSignal.timeout(STS_TIMEOUT_MS),
    });
    const text = await response.text();
    if (response.status >= 500 || response.status === 429 || text.includes('"Throttling"'))
      throw new Error(`it answered ${response.status}`);
    return { isAccepted: response.ok, text };
  };
  return pRetry(ask, { retries: 2, minTimeout: 200 }).catch((error: unknown) => {
    throw new Error(
      `STS could not be asked who sent the command (${errorMessage(error)}), so nothing was done. ` +
        "Try again. In a VPC, the functions need a route to STS.",
    );
  });
}

/**
 * Asks STS who sent a request. The name looks like `assumed-role/Operator/ada`. A caller from another account gets the
 * whole ARN, because anyone can create a user of any name in their own account.
 */
export async function verifiedCaller(
  origin: string,
  functionArn: string,
  { proof, ...request }: { proof?: unknown },
): Promise<{ name: string } | { refusal: string }> {
  const [, , , , account, , functionName = ""] = functionArn.split(":");
  const signature = proofSchema.safeParse(proof).data;
  if (!signature) return { refusal: "The command carries no proof of who sent it. Upgrade the hashgate command line." };
  const query = Object.entries({ ...GET_CALLER_IDENTITY, ...signature }).map(
    ([key, value = ""]) => `${key}=${encodeURIComponent(value)}`,
  );
  const { isAccepted, text } = await askSts(`${origin}/?${query.join("&")}`, headersFor(functionName, request));
  if (!isAccepted) {
    const code = /Code\W+(\w+)/.exec(text)?.[1] ?? "no reason given";
    return {
      refusal: `STS does not confirm who sent the command (${code}). Check your clock and your AWS credentials.`,
    };
  }
  const { Account, Arn } = identitySchema.parse(JSON.parse(text)).GetCallerIdentityResponse.GetCallerIdentityResult;
  return { name: (Account === account ? Arn.split(":").slice(5).join(":") : Arn).slice(0, MAX_NAME_LENGTH) };
}
