import { type JsonObject, stringifyJson } from "../json/json.ts";
import { readDocuments } from "./documents.ts";
import { ManifestError } from "./error.ts";
import { refuseProgram } from "./file-names.ts";
import { MAX_OBJECTS, MAX_SOURCE_BYTES } from "./limits.ts";
import { documentObjects, isSecretKind } from "./objects.ts";
import { decodeText, unpack } from "./text.ts";
import { refuseUnreadableFile } from "./unreadable.ts";
import { newTally } from "./yaml.ts";

export { decodeText };

export interface SourceFile {
  name: string;
  /** May be gzip. */
  bytes: Uint8Array;
  isSecret: boolean;
  /** It was found in a folder of a Git or OCI source, where `exclude` can leave it out. */
  isInRepository?: boolean;
}

export interface SourceObject {
  /** As written: placeholders are not filled in and nothing is normalised. */
  manifest: JsonObject;
  /** `file:line`. */
  origin: string;
  isSecret: boolean;
  /** The keys that a chart made from a secret value. */
  secretKeys?: string[];
}

/** Unpacks every file before any is parsed, so that too large a Bundle is refused at once. */
export function unpackAll<T extends SourceFile>(files: T[]): T[] {
  let roomBytes = MAX_SOURCE_BYTES;
  return files.map((file) => {
    const bytes = unpack(file.bytes, file.name, roomBytes);
    roomBytes -= bytes.length;
    return { ...file, bytes };
  });
}

/** The start of a placeholder in base64, at each of its three possible offsets. */
const ENCODED_PLACEHOLDER = /JHtoYXNoZ2F0ZT|R7aGFzaGdhdGU6|ke2hhc2hnYXRlO/;

/** @throws ManifestError */
export function parseManifests(files: SourceFile[]): { objects: SourceObject[]; warnings: string[] } {
  const objects: SourceObject[] = [];
  const warnings: string[] = [];
  const tally = newTally();

  function parseFile({ name, bytes, isSecret }: SourceFile): void {
    refuseProgram(name);
    refuseUnreadableFile(bytes, name);
    for (const document of readDocuments(decodeText(bytes, name), name, tally)) {
      for (const place of document.repeatedKeys)
        warnings.push(`${place}: this key repeats an earlier one. The last wins, as with kubectl.`);
      const hasEncoded = ENCODED_PLACEHOLDER.test(document.text);
      for (const object of documentObjects(document.value, document.origin)) {
        if (hasEncoded && ENCODED_PLACEHOLDER.test(stringifyJson(object.manifest))) {
          warnings.push(
            `${object.origin}: a \${hashgate:…} placeholder is inside base64, so it is delivered unfilled. Write it as plain text, in a Secret's stringData.`,
          );
        }
        objects.push({ ...object, isSecret: isSecret || isSecretKind(object.manifest) });
      }
      if (objects.length > MAX_OBJECTS) {
        throw new ManifestError(`${document.origin}: more than the limit of ${MAX_OBJECTS} objects. Split the Bundle.`);
      }
    }
  }

  for (const file of unpackAll(files)) {
    const before = objects.length;
    try {
      parseFile(file);
    } catch (error) {
      const mayBeNoManifest = file.isInRepository && objects.length === before;
      if (error instanceof ManifestError && mayBeNoManifest)
        error.message += " If it is no manifest, add it to the source's exclude.";
      throw error;
    }
  }
  return { objects, warnings };
}
