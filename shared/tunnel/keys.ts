import { createPrivateKey, createPublicKey, hkdfSync, type KeyObject, randomBytes, sign, verify } from "node:crypto";
import { parseMessage } from "./protocol.ts";

// An agent's key is 32 random bytes. One key for TLS and one for signing in are derived from it, so the relay function,
// which anyone can call, holds only public keys.

export const newAgentKey = (): string => randomBytes(32).toString("base64url");

/** The printed key comes with its successor, which the agent is sent as soon as it connects. */
export const newEnrolment = (): { key: string; nextKey: string; printed: string } => ({
  key: newAgentKey(),
  nextKey: newAgentKey(),
  printed: "true",
});

export const isAgentKey = (text: string): boolean => /^[\w-]{43}$/.test(text);

const derive = (key: string, purpose: string): Buffer =>
  Buffer.from(hkdfSync("sha256", Buffer.from(key, "base64url"), "", `hashgate ${purpose}`, 32));

/** What comes before an Ed25519 seed in PKCS #8. */
const ED25519_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

function signingKey(key: string): KeyObject {
  return createPrivateKey({
    key: Buffer.concat([ED25519_PREFIX, derive(key, "sign-in")]),
    format: "der",
    type: "pkcs8",
  });
}

/** It also serves as the key's name. */
export const publicKeyOf = (key: string): string =>
  createPublicKey(signingKey(key)).export({ format: "jwk" }).x as string;

export const tunnelKeyOf = (key: string): Buffer => derive(key, "tunnel");

/** TLS with a pre-shared key needs no certificate, and neither end trusts one. */
export const TUNNEL_TLS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256", ca: [] as string[] } as const;

/** Who is opening a connection to the gateway. */
export interface SignIn {
  version: number;
  role: "agent" | "worker";
  namespace: string;
  spoke: string;
  atMs: number;
  /** For an agent: the UID of its Secret, which tells one installation from another. */
  installation?: string;
  /** For an agent: its earlier connection is still open, so it has not been away. */
  isRenewal?: boolean;
}

export function signInToken(key: string, claim: SignIn): string {
  const payload = Buffer.from(JSON.stringify(claim));
  return [payload, sign(null, payload, signingKey(key))].map((part) => part.toString("base64url")).join(".");
}

/** The claim is not to be trusted until `isSignedBy` says so. */
export function readSignInToken(token: string): { claim: unknown; isSignedBy(publicKey: string): boolean } {
  const [payload = Buffer.alloc(0), signature = Buffer.alloc(0)] = token
    .split(".")
    .map((part) => Buffer.from(part, "base64url"));
  return {
    claim: parseMessage(payload.toString()),
    isSignedBy: (x) =>
      verify(null, payload, createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" }), signature),
  };
}
