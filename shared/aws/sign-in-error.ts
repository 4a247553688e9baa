import { AccessRefused, NoResponseError, SignInThrottled } from "../kubernetes/api.ts";

type SdkError = Error & { $metadata?: { httpStatusCode?: number } };

/** Classifies an AWS error as throttling, a denial that someone must fix, or a transient failure. */
export function signInError(doing: string, error: SdkError): Error {
  const status = error.$metadata?.httpStatusCode ?? 0;
  const message = `Could not ${doing}: ${error.name}: ${error.message}`;
  if (status === 429 || error.name.includes("Throttl")) return new SignInThrottled(message);
  return status >= 400 && status < 500 ? new AccessRefused(message) : new NoResponseError(message);
}
