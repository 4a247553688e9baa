import { onTestFinished } from "vitest";
import { unpackTree } from "../../shared/manifest/tree/tree.ts";
import { download, resolveAll } from "../../shared/sources/fetch/fetch.ts";
import { serveHttp } from "./loopback.ts";

export const reachOf = (urls: string[]) => ({
  namespace: "hashgate",
  urls,
  ecrToken: () => Promise.reject(new Error("no ECR here")),
});

/** The files' paths and texts with the label, or else the error. */
export async function fetched(source, urls: string[], credentials?: object, valuesFiles: string[] = []) {
  const [resolved] = await resolveAll(reachOf(urls), [{ source, credentials }]);
  if ("error" in resolved) return resolved;
  const result = await download(reachOf(urls), {
    remote: { source, credentials },
    resolved,
    selection: { path: (source.git ?? source.oci)?.path ?? "", exclude: [], valuesFiles },
  });
  if ("error" in result) return result;
  const files = [...unpackTree(Buffer.from(result.archive, "base64"), "")].map(([path, bytes]) => [
    path,
    String(bytes),
  ]);
  return { label: resolved.label, files: Object.fromEntries(files) };
}

/** A server that notes the Authorization header of each request. */
export async function witness(answer = (_request, response) => response.writeHead(404).end()) {
  const seen: (string | undefined)[] = [];
  const server = await serveHttp((request, response) => {
    seen.push(request.headers.authorization);
    return answer(request, response);
  });
  onTestFinished(() => server.close());
  return { ...server, seen };
}
