import { armor, Decrypter } from "age-encryption";
import type { Tools, WrappedKey } from "../../api/tools.ts";
import { ManifestError } from "../../manifest/error.ts";
import { decryptSopsFile, type PlainFile } from "./decrypt.ts";
import { readSopsFile, type SopsMetadata } from "./formats.ts";

export type Unwrap = (key: WrappedKey) => ReturnType<Tools["unwrap"]>;

/** What one Bundle may decrypt with: the age identities of its `decryption` Secret, and its namespace's KMS keys. */
export class Keyring {
  readonly #secret: { name: string; keys: Record<string, string> } | undefined;
  readonly #unwrap: Unwrap;

  constructor(secret: { name: string; keys: Record<string, string> } | undefined, unwrap: Unwrap) {
    this.#secret = secret;
    this.#unwrap = unwrap;
  }

  /** @throws ManifestError */
  async decrypt(bytes: Uint8Array, name: string): Promise<PlainFile> {
    const file = readSopsFile(bytes, name);
    return decryptSopsFile(file, await this.#dataKey(file.metadata, name), name);
  }

  async #dataKey({ age, kms, key_groups }: SopsMetadata, name: string): Promise<Uint8Array> {
    if (key_groups?.length)
      throw new ManifestError(`${name}: SOPS's key groups are not read. Encrypt it for one group of keys.`);
    const causes: string[] = [];
    if (age?.length) {
      const decrypter = this.#ageDecrypter();
      for (const { enc } of age) {
        const dataKey = await Promise.try(() => decrypter.decrypt(armor.decode(enc))).catch(() => undefined);
        if (dataKey) return dataKey;
      }
      const recipients = age.slice(0, 3).map(({ recipient }) => recipient.replace(/\W.*/s, "").slice(0, 80));
      const place = this.#secret
        ? `Secret/${this.#secret.name} has no .agekey`
        : "spec.decryption names no Secret with the age key";
      causes.push(`${place} for ${recipients.join(" or ")}`);
    }
    for (const key of kms ?? []) {
      const answer = await this.#unwrap(key);
      if ("dataKey" in answer) return Buffer.from(answer.dataKey, "base64");
      causes.push(answer.error);
    }
    const why = causes.slice(0, 3).join(", and ") || "it has neither an age nor a KMS key";
    throw new ManifestError(`${name}: this is encrypted with SOPS, and ${why}.`);
  }

  #ageDecrypter(): Decrypter {
    const decrypter = new Decrypter();
    for (const [key, text] of Object.entries(this.#secret?.keys ?? {}).filter(([key]) => key.endsWith(".agekey"))) {
      try {
        for (const [identity] of text.matchAll(/AGE-SECRET-KEY-\S+/g)) decrypter.addIdentity(identity);
      } catch {
        throw new ManifestError(`the key ${key} of Secret/${this.#secret?.name} is not an age identity. Correct it.`);
      }
    }
    return decrypter;
  }
}
