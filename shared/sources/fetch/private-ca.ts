import { X509Certificate } from "node:crypto";
import { createSecureContext, getCACertificates, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";

/** Parsing the public CAs costs more than a request does. */
const contexts = new LRUCache<string, SecureContext>({ max: 20 });

function certificatesIn(text: string): string[] {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  try {
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch {
    return [];
  }
}

/**
 * Trusts these CAs beside the public ones, since a private host may redirect to a public store. Undefined if the text
 * is not certificates in PEM.
 */
export function contextTrusting(pem: string): SecureContext | undefined {
  const known = contexts.get(pem);
  if (known) return known;
  const own = certificatesIn(pem);
  if (own.length === 0) return undefined;
  const context = createSecureContext({ ca: [...getCACertificates("default"), ...own] });
  contexts.set(pem, context);
  return context;
}

const UNKNOWN_CA = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|CERT_SIGNATURE_FAILURE/;

/** Undefined if the error's code is not about a certificate. */
export function certificateAdvice(code: string): string | undefined {
  if (UNKNOWN_CA.test(code)) return "If a private CA signed it, put that CA in the source's Secret as ca.crt.";
  return /CERT/.test(code) ? "Have the host's certificate replaced, or use the name that it is for." : undefined;
}
