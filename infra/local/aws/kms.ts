import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto";
import { canonicalJson } from "../../../shared/json/hash.ts";
import { AwsError, NotModelled } from "./account.ts";
import { jsonOperation, type Service } from "./gateway.ts";

interface Call {
  KeyId: string;
  Plaintext: string;
  CiphertextBlob: string;
  EncryptionContext?: Record<string, string>;
}

const [IV_BYTES, TAG_BYTES] = [12, 16];

/** KMS's Encrypt and Decrypt. Every key exists for as long as the service does, and a ciphertext is bound to its context. */
export function kmsService(): Service {
  const seed = randomBytes(32).toString("hex");
  return ({ body, target }) => {
    if (target !== "Encrypt" && target !== "Decrypt") throw new NotModelled(`kms:${target}`);
    const { KeyId, Plaintext, CiphertextBlob, EncryptionContext = {} } = JSON.parse(body.toString()) as Call;
    const key = hash("sha256", canonicalJson([seed, KeyId, EncryptionContext]), "buffer");
    return jsonOperation(`kms:${target}`, KeyId, () =>
      target === "Encrypt"
        ? { KeyId, CiphertextBlob: encrypt(key, Buffer.from(Plaintext, "base64")).toString("base64") }
        : { KeyId, Plaintext: decrypt(key, Buffer.from(CiphertextBlob, "base64")).toString("base64") },
    );
  };
}

function encrypt(key: Buffer, plain: Buffer): Buffer {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, iv);
  return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

function decrypt(key: Buffer, blob: Buffer): Buffer {
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, blob.subarray(0, IV_BYTES)).setAuthTag(
      blob.subarray(-TAG_BYTES),
    );
    return Buffer.concat([decipher.update(blob.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
  } catch {
    throw new AwsError("InvalidCiphertextException", "");
  }
}
