import { gzipSync } from "node:zlib";
import { PROGRAMS_VARIABLE, programs, renderRequest } from "../shared/api/tools.ts";
import { stringifyJson } from "../shared/json/json.ts";
import { MIB } from "../shared/manifest/limits.ts";
import { MAX_PACKED_BYTES } from "../shared/manifest/tree/tree.ts";
import { clearScratchFolders } from "../shared/sources/scratch.ts";
import { runTool } from "../shared/sources/tools/render.ts";

const TOO_LARGE = `the output passes the limit of ${MAX_PACKED_BYTES / MIB} MiB, compressed. Split the source.`;

/** Answers with the output as JSON, in gzip, in base64. */
export async function handler(event: unknown): Promise<string> {
  clearScratchFolders();
  const commands = programs.parse(JSON.parse(process.env[PROGRAMS_VARIABLE] ?? "null"));
  const packed = gzipSync(stringifyJson(await runTool(commands, renderRequest.parse(event))));
  const answer = packed.length > MAX_PACKED_BYTES ? gzipSync(JSON.stringify({ error: TOO_LARGE })) : packed;
  return answer.toString("base64");
}
