import type { Context } from "aws-lambda";
import { withinAlias } from "../shared/api/aliases.ts";
import { NAMESPACES_VARIABLE, unpackNamespaces } from "../shared/api/settings.ts";
import { fetchRequest } from "../shared/api/tools.ts";
import { isAmong } from "../shared/aws/grants.ts";
import {
  compareDownloads,
  download,
  downloadDefinitions,
  resolveAll,
  resolveMerged,
} from "../shared/sources/fetch/fetch.ts";
import { clearScratchFolders } from "../shared/sources/scratch.ts";

export async function handler(event: unknown, context: Context): Promise<unknown> {
  clearScratchFolders();
  const request = withinAlias(fetchRequest.parse(event), context.invokedFunctionArn);
  const { namespace } = request;
  const { urls = [], kmsKeyArns = [] } =
    new Map(Object.entries(unpackNamespaces(process.env[NAMESPACES_VARIABLE]))).get(namespace) ?? {};
  if (request.action === "unwrap") {
    // IAM sees one role for all namespaces, and the file names its key, so only this keeps one team off another's files.
    const { arn } = request.key;
    if (!isAmong(arn, kmsKeyArns))
      return { error: `the key ${arn.slice(0, 200)} is not among the kmsKeyArns of namespace ${namespace}` };
    return (await import("../shared/aws/kms.ts")).unwrapDataKey(request.key);
  }
  const ecrToken = async (region: string): Promise<string> => (await import("../shared/aws/ecr.ts")).ecrToken(region);
  const reach = { namespace, urls, ecrToken };
  switch (request.action) {
    case "resolve":
      return resolveAll(reach, request.remotes);
    case "merge":
      return resolveMerged(reach, request);
    case "download":
      return download(reach, request);
    case "definitions":
      return downloadDefinitions(reach, request);
    case "compare":
      return compareDownloads(reach, request);
  }
}
