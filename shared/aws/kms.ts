import { DecryptCommand, KMSClient } from "@aws-sdk/client-kms";
import type { WrappedKey } from "../api/tools.ts";
import { SECOND_MS } from "../api/units.ts";
import { clientConfig } from "./client-config.ts";

const DATA_KEY_BYTES = 32;
const PASSING_ERRORS = /Throttl|LimitExceeded|Internal|Timeout|Unavailable/;

/** @throws if KMS is throttled or failing, so that planning is tried again */
export async function unwrapDataKey({
  arn,
  enc,
  context,
}: WrappedKey): Promise<{ dataKey: string } | { error: string }> {
  const client = new KMSClient({ ...clientConfig(10 * SECOND_MS), region: arn.split(":")[3] });
  const input = { KeyId: arn, CiphertextBlob: Buffer.from(enc, "base64"), EncryptionContext: context ?? undefined };
  try {
    const { Plaintext = new Uint8Array() } = await client.send(new DecryptCommand(input));
    // Whatever else the key protects is not handed out.
    if (Plaintext.length !== DATA_KEY_BYTES) return { error: `what ${arn} decrypted is not a SOPS data key` };
    return { dataKey: Buffer.from(Plaintext).toString("base64") };
  } catch (error) {
    const { name, $fault } = error as { name: string; $fault?: string };
    if ($fault !== "client" || PASSING_ERRORS.test(name)) throw error;
    return { error: `KMS refused to decrypt with ${arn} (${name})` };
  }
}
