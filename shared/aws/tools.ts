import { gunzipSync } from "node:zlib";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import pRetry from "p-retry";
import { aliasFor } from "../api/aliases.ts";
import { type Downloaded, type FetchFailure, type FetchRequest, type Tools, toolOutput } from "../api/tools.ts";
import { SECOND_MS } from "../api/units.ts";
import { parseJson } from "../json/json.ts";
import { MAX_RENDERED_BYTES } from "../manifest/limits.ts";
import { clientConfig } from "./client-config.ts";

const LONGEST_INVOCATION_MS = 70 * SECOND_MS;
const TURNED_AWAY = ["TooManyRequestsException", "ResourceNotReadyException", "ResourceConflictException"];
const RETRY_OPTIONS = { retries: 50, minTimeout: 100, maxTimeout: 2000, maxRetryTime: 30 * SECOND_MS, randomize: true };

/** The function ran, and died or threw. */
class FunctionFailed extends Error {}

/** The deployment's `render` and `fetch` functions. */
export function lambdaTools(deploymentName: string): Tools {
  const client = new LambdaClient(clientConfig(LONGEST_INVOCATION_MS));
  async function invoke<Result>(name: string, request: object): Promise<Result> {
    const command = new InvokeCommand({ FunctionName: `${deploymentName}-${name}`, Payload: JSON.stringify(request) });
    const { Payload, FunctionError } = await pRetry(() => client.send(command), {
      ...RETRY_OPTIONS,
      shouldRetry: ({ error }) => TURNED_AWAY.includes(error.name),
    });
    const answer = JSON.parse(Payload?.transformToString() || "null");
    if (FunctionError) throw new FunctionFailed(`the ${name.split(":")[0]} function failed: ${answer?.errorMessage}`);
    return answer;
  }
  const fetch = <Result>(request: FetchRequest): Promise<Result> =>
    invoke(`fetch:${aliasFor(request.namespace)}`, request);
  const read = <Result>(request: FetchRequest): Promise<Result | FetchFailure> =>
    fetch<Result>(request).catch((error: unknown) => {
      if (!(error instanceof FunctionFailed)) throw error;
      return { error: `${error.message}. The source may be too large.` };
    });
  return {
    async render(request) {
      const packed = Buffer.from(await invoke<string>("render", request), "base64");
      return toolOutput.parse(parseJson(gunzipSync(packed, { maxOutputLength: 2 * MAX_RENDERED_BYTES }).toString()));
    },
    resolve: (namespace, remotes) => fetch({ action: "resolve", namespace, remotes }),
    unwrap: (namespace, key) => fetch({ action: "unwrap", namespace, key }),
    merge: (request) => read({ action: "merge", ...request }),
    download: (request) => read<Downloaded>({ action: "download", ...request }),
    definitions: (request) => read({ action: "definitions", ...request }),
    compare: (request) => read({ action: "compare", ...request }),
  };
}
