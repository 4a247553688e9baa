import type { Context } from "aws-lambda";
import { withinAlias } from "../shared/api/aliases.ts";
import { fetchRequest, URLS_VARIABLE } from "../shared/api/tools.ts";
import { download, resolveAll } from "../shared/sources/fetch/fetch.ts";
import { clearScratchFolders } from "../shared/sources/scratch.ts";

export async function handler(event: unknown, context: Context): Promise<unknown> {
  clearScratchFolders();
  const request = withinAlias(fetchRequest.parse(event), context.invokedFunctionArn);
  const { namespace } = request;
  const urls = new Map(Object.entries<string[]>(JSON.parse(process.env[URLS_VARIABLE] ?? "{}"))).get(namespace) ?? [];
  const ecrToken = async (region: string): Promise<string> => (await import("../shared/aws/ecr.ts")).ecrToken(region);
  const reach = { namespace, urls, ecrToken };
  return request.action === "resolve" ? resolveAll(reach, request.remotes) : download(reach, request);
}
