import { posix } from "node:path";
import * as z from "zod";
import { bundleSpec } from "../api/bundle.ts";
import { describeIssues, objectName } from "../api/common.ts";
import { deliveryWindowSpec } from "../api/delivery-window.ts";
import { objectEnvelope } from "../api/envelope.ts";
import { GROUP, type HubName } from "../api/names.ts";
import type { BundleSetSpec } from "../api/sets.ts";
import type { DefinitionFiles } from "../api/tools.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { type Document, readDocuments } from "../manifest/documents.ts";
import { ManifestError } from "../manifest/error.ts";
import { decodeText, encodingFromBom } from "../manifest/text.ts";
import { unpackTree } from "../manifest/tree/tree.ts";
import { withOwnRepository } from "./own-repository.ts";

// Reads what a BundleSet's repository defines.

export const MEMBER_KINDS = ["DeliveryWindow", "Bundle"] as const;

export type MemberKind = (typeof MEMBER_KINDS)[number];

/** A set's row lists them all. */
export const MAX_MEMBERS = 1000;

export interface Definition {
  kind: MemberKind;
  name: string;
  /** The file, or the folder, that it comes from. */
  file: string;
  /** No file says anything about it, so it has only the set's defaults. */
  isFolderOnly?: true;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** With the set's defaults. Sources in the set's own repository are as they were written. */
  spec: JsonObject;
}

/** A file or folder that defines nothing that can be used. */
export interface Fault {
  file: string;
  /** Begins with the file's name. */
  message: string;
  /** What it seems meant to define, as "Kind/name". */
  ids: string[];
  /** Nothing can be told from it, so any object may have moved there. */
  mayDefineAny?: boolean;
}

export interface Definitions {
  /** By "Kind/name". */
  valid: Map<string, Definition>;
  faults: Fault[];
  warnings: string[];
}

export const idOf = ({ kind, name }: { kind: string; name: string }): string => `${kind}/${name}`;

/** Maps merge, and anything else that is given wins. A null at the top takes a default away. */
function withDefaults(defaults: JsonObject, own: JsonObject): JsonObject {
  const merged = (under: Json | undefined, over: Json): Json => {
    if (!isJsonObject(under) || !isJsonObject(over)) return over;
    const changed = Object.entries(over).map(([key, value]) => [key, merged(getField(under, key), value)]);
    return { ...under, ...Object.fromEntries(changed) };
  };
  return Object.fromEntries(Object.entries(merged(defaults, own) as JsonObject).filter(([, value]) => value !== null));
}

/** For a file that does not parse: the kind and the name that each of its documents seems to have. */
function idsInText(bytes: Buffer): string[] {
  const sections = new TextDecoder(encodingFromBom(bytes)).decode(bytes).split(/^---/m);
  return sections.flatMap((section) => {
    const fromMetadata = section.slice(Math.max(section.indexOf("metadata"), 0));
    const name = /\bname["']?: *["']?([a-z0-9][-a-z0-9.]*)/.exec(fromMetadata)?.[1];
    const kind = /\bkind["']?: *["']?(\w+)/.exec(section)?.[1];
    return name ? idOf({ kind: kind === "DeliveryWindow" ? kind : "Bundle", name }) : [];
  });
}

const memberEnvelope = objectEnvelope.extend({ kind: z.enum(MEMBER_KINDS), spec: z.record(z.string(), z.unknown()) });

/** Returns what is wrong with the document, if it is not a Bundle or a DeliveryWindow for this namespace. */
function parseMember(
  { value, origin, repeatedKeys }: Document,
  ownNamespace: string,
): Omit<Definition, "file"> | string {
  if (!MEMBER_KINDS.some((kind) => kind === getField(value, "kind")))
    return `${origin}: this is neither a Bundle nor a DeliveryWindow. Move it, or name it in spec.git.exclude.`;
  if (repeatedKeys[0]) return `${repeatedKeys[0]}: this key repeats an earlier one. Remove one of them.`;
  const { data, error } = memberEnvelope.safeParse(value);
  if (error)
    return `${origin}: ${describeIssues(error, String(getField(value, "kind")))}. Check spelling and indentation.`;
  const { name, namespace, labels, annotations } = data.metadata ?? {};
  if (!name) return `${origin}: give it a metadata.name.`;
  if (namespace && namespace !== ownNamespace)
    return `${origin}: a BundleSet writes only to its own namespace, ${ownNamespace}. Remove metadata.namespace.`;
  const spec = getField(value, "spec") as JsonObject;
  return { kind: data.kind, name, labels: labels ?? {}, annotations: annotations ?? {}, spec };
}

/** Any commit will do for checking a spec. */
const SOME_COMMIT = "0".repeat(40);

class DefinitionReader {
  readonly #set: HubName;
  readonly #spec: BundleSetSpec;
  readonly #found: Definition[] = [];
  readonly #faults: Fault[] = [];
  readonly #warnings: string[] = [];

  constructor(set: HubName, spec: BundleSetSpec) {
    this.#set = set;
    this.#spec = spec;
  }

  read({ archive, folders, unreadable }: DefinitionFiles): Definitions {
    for (const { path, error } of unreadable)
      this.#faults.push({ file: path, message: error, ids: [], mayDefineAny: true });
    for (const [file, bytes] of unpackTree(Buffer.from(archive, "base64"), "the definitions"))
      this.#readFile(file, bytes);
    this.#addFolders(folders);

    const valid = new Map<string, Definition>();
    for (const [id, same] of Map.groupBy(this.#found, idOf)) {
      const [first, second] = same as [Definition, Definition?];
      const defaults = first.kind === "Bundle" ? this.#spec.defaults : {};
      const definition = { ...first, spec: withDefaults(defaults, first.spec) };
      const error = second ? `${id} is defined in ${second.file} too. Keep one of them.` : this.#whyInvalid(definition);
      if (error) this.#faults.push({ file: first.file, message: `${first.file}: ${error}`, ids: [id] });
      else valid.set(id, definition);
    }
    return { valid, faults: this.#faults, warnings: this.#warnings };
  }

  #readFile(file: string, bytes: Buffer): void {
    try {
      const documents = [...readDocuments(decodeText(bytes, file), file)];
      for (const document of documents) this.#readDocument(file, document);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      const ids = idsInText(bytes);
      this.#faults.push({ file, message: error.message, ids, mayDefineAny: ids.length === 0 });
    }
  }

  #readDocument(file: string, document: Document): void {
    const { value, origin } = document;
    const [kind, name] = [getField(value, "kind"), valueAt(value, ["metadata", "name"])];
    if (kind === "BundleSet" && name === this.#set.name) {
      this.#warnings.push(`${origin}: a BundleSet does not apply itself. Apply changes to this file with kubectl.`);
      return;
    }
    const parsed = parseMember(document, this.#set.namespace);
    if (typeof parsed !== "string") {
      this.#found.push({ ...parsed, file });
      return;
    }
    // A kind that hashgate does not have may be a misspelt Bundle, which must then not be deleted.
    const isOfOtherGroup = !String(getField(value, "apiVersion") ?? GROUP).startsWith(GROUP) && kind !== "Bundle";
    const isOtherKind = isOfOtherGroup || (kind !== "DeliveryWindow" && /^(Spoke|BundleSet)/.test(String(kind)));
    const id = idOf({ kind: kind === "DeliveryWindow" ? kind : "Bundle", name: String(name) });
    const mayDefineAny = String(kind).endsWith("List") || (typeof name !== "string" && !isOtherKind);
    this.#faults.push({ file, message: parsed, ids: mayDefineAny || isOtherKind ? [] : [id], mayDefineAny });
  }

  /** A file of the same name says the rest about a folder's Bundle. While that file is invalid, the folder alone is not enough. */
  #addFolders(folders: string[]): void {
    const inFiles = Map.groupBy(this.#found, idOf);
    const folderNames = new Set(folders.map((path) => posix.basename(path)));
    for (const { file, ids, mayDefineAny } of this.#faults) {
      const name = posix.basename(file).replace(/\.(ya?ml|json).*/, "");
      if (mayDefineAny && folderNames.has(name)) ids.push(idOf({ kind: "Bundle", name }));
    }
    const doubtful = new Set(this.#faults.flatMap(({ ids }) => ids));
    for (const [name, paths] of Map.groupBy(folders, (path) => posix.basename(path))) {
      const id = idOf({ kind: "Bundle", name });
      const [inFile] = inFiles.get(id) ?? [];
      if (doubtful.has(id) || inFile?.spec.sources !== undefined) continue;
      const sourcesAt = (path: string): JsonObject => ({ sources: [{ git: { path } }] });
      const [first = "", ...others] = paths;
      if (inFile) inFile.spec = { ...inFile.spec, ...sourcesAt(first) };
      for (const path of inFile ? others : paths)
        this.#found.push({
          kind: "Bundle",
          name,
          file: path,
          isFolderOnly: true,
          labels: {},
          annotations: {},
          spec: sourcesAt(path),
        });
    }
  }

  #whyInvalid({ kind, name, spec }: Definition): string | undefined {
    if (!objectName.safeParse(name).success)
      return `a ${kind} cannot be called ${name}. Use lower-case letters, digits, '-' and '.'.`;
    if (spec.fileError !== undefined) return "spec.fileError is for the BundleSet to set. Remove it.";
    const { error } =
      kind === "Bundle"
        ? bundleSpec.safeParse(withOwnRepository(spec, this.#spec.git, SOME_COMMIT))
        : deliveryWindowSpec.safeParse(spec);
    return error && describeIssues(error, "spec");
  }
}

export function readDefinitions(set: HubName, spec: BundleSetSpec, files: DefinitionFiles): Definitions {
  return new DefinitionReader(set, spec).read(files);
}
