import { describeIssues } from "../../shared/api/common.ts";
import { objectEnvelope } from "../../shared/api/envelope.ts";
import { isJsonObject, type JsonObject } from "../../shared/json/json.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { decodeText } from "../../shared/manifest/parse.ts";
import { readFiles } from "./files.ts";

/** The file of --bundle. Its spec is checked later, once the pushed sources are in it. */
export async function readBundleFile(path: string, name?: string): Promise<JsonObject> {
  const files = await readFiles([path]);
  const [document, ...others] = files.flatMap((file) => [
    ...readDocuments(decodeText(file.bytes, file.name), file.name),
  ]);
  const bundle = others.length === 0 ? document?.value : undefined;
  if (!isJsonObject(bundle) || (bundle.kind ?? "Bundle") !== "Bundle" || !isJsonObject(bundle.spec))
    throw new Error(`${path} must contain one Bundle, with a spec. Manifests go after -f.`);
  const [repeatedKey] = document?.repeatedKeys ?? [];
  if (repeatedKey) throw new Error(`${repeatedKey}: this key repeats an earlier one. Remove one of them.`);
  const { data, error } = objectEnvelope.safeParse(bundle);
  if (error)
    throw new Error(`${path} is not valid: ${describeIssues(error, "Bundle")}. Check spelling and indentation.`);
  const ownName = data.metadata?.name ?? name;
  if (name && ownName !== name)
    throw new Error(`${path} describes the Bundle ${ownName}, not ${name}. Correct one of the names.`);
  return bundle;
}
