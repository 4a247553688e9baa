import type { Json } from "../json/json.ts";
import { ManifestError } from "./error.ts";
import { encodingFromBom } from "./text.ts";

// Ciphertext and pointers to content that is stored elsewhere. Helm and Kustomize would deliver either as plain data.

export const SOPS_CAUSE =
  "this is still encrypted with SOPS. Only a whole manifest, values file or file for Kustomize is decrypted, with its sops block.";

const SOPS_MARK = "ENC[AES256_GCM,";
/** Comments are skipped, since they may contain an example. */
const SOPS_VALUE = /^(?![ \t]*#).*ENC\[AES256_GCM,data:[\w+/=]*,iv:/m;

/** In YAML, JSON, dotenv and INI. */
const SOPS_BLOCK = /^sops:|"sops"\s*:|^sops_mac=|^\[sops\]/m;

const lenientText = (bytes: Uint8Array): string => new TextDecoder(encodingFromBom(bytes)).decode(bytes);
const encryptedWith = (tool: string): string => `this is still encrypted with ${tool}. Decrypt it first.`;
const pointerOf = (tool: string): string =>
  `this is a ${tool} pointer, and not the file itself. Commit the file without ${tool}, or push a checkout that has it.`;

type Starts = [start: string, cause: string][];

const NEVER_DATA: Starts = [
  ["version https://git-lfs.github.com/spec/", pointerOf("Git LFS")],
  ["\0GITCRYPT\0", encryptedWith("git-crypt")],
];

/** These are allowed as field values, because an operator or an application may decrypt them. */
const NEVER_A_FILE: Starts = [
  ["/annex/objects/", pointerOf("git-annex")],
  ["$ANSIBLE_VAULT;", encryptedWith("Ansible Vault")],
  ["age-encryption.org/v1\n", encryptedWith("age")],
  ["-----BEGIN AGE ENCRYPTED FILE-----", encryptedWith("age")],
  ["-----BEGIN PGP MESSAGE-----", encryptedWith("PGP")],
  ["U2FsdGVkX1", encryptedWith("transcrypt or OpenSSL")],
];

const causeByStart = (text: string, starts: Starts): string | undefined =>
  starts.find(([start]) => text.startsWith(start))?.[1];

function causeInText(text: string): string | undefined {
  return text.includes(SOPS_MARK) && SOPS_VALUE.test(text) ? SOPS_CAUSE : causeByStart(text, NEVER_DATA);
}

/** Why a file cannot be used as it is. It may be binary. */
export function causeInFile(bytes: Uint8Array): string | undefined {
  const text = lenientText(bytes);
  return causeInText(text) ?? causeByStart(text, NEVER_A_FILE);
}

/** Like `causeInFile`, for every string in a value. */
export function causeInValue(value: Json | undefined): string | undefined {
  if (typeof value === "string") return causeInText(value);
  if (typeof value !== "object" || value === null) return undefined;
  for (const child of Object.values(value)) {
    const cause = causeInValue(child);
    if (cause) return cause;
  }
  return undefined;
}

export function refuseUnreadableFile(bytes: Uint8Array, name: string): void {
  const cause = causeInFile(bytes);
  if (cause) throw new ManifestError(`${name}: ${cause}`);
}

export function refuseUnreadableValue(value: Json | undefined, place: string): void {
  const cause = causeInValue(value);
  if (cause) throw new ManifestError(`${place}: ${cause}`);
}

/** A whole file, with the block that says how to decrypt it. Ciphertext that was pasted into another file is not. */
export function isEncryptedWithSops(bytes: Uint8Array): boolean {
  const text = lenientText(bytes);
  return causeInText(text) === SOPS_CAUSE && SOPS_BLOCK.test(text);
}

/** For a file that the planner decrypts before anything reads it. */
export function refuseUnlessDecryptable(bytes: Uint8Array, name: string): void {
  if (!isEncryptedWithSops(bytes)) refuseUnreadableFile(bytes, name);
}
