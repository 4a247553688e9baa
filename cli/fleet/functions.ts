import { gunzipSync } from "node:zlib";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { STSClient } from "@aws-sdk/client-sts";
import pRetry from "p-retry";
import { aliasFor } from "../../shared/api/aliases.ts";
import type { BackfillRequest, BackfillResult, ControlRequest, ControlResult } from "../../shared/api/requests.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import type { ViewRequest, ViewResult } from "../../shared/api/view.ts";
import { withProof } from "../../shared/aws/caller.ts";
import { clientConfig } from "../../shared/aws/client-config.ts";
import { parseJson } from "../../shared/json/json.ts";
import { tell } from "../output/terminal.ts";
import { isDenied } from "./denial.ts";
import { type FleetOptions, resolveNamespace } from "./deployment.ts";

type Unsigned<Request> = Request extends unknown ? Omit<Request, "namespace" | "by"> : never;

export type UnsignedRequest = Unsigned<ControlRequest>;

const LONGEST_INVOCATION_MS = 15 * MINUTE_MS;

/** Only these errors prove that the function did not run. Retrying any other could run a rollback twice. */
const TURNED_AWAY = new Map([
  ["TooManyRequestsException", "the account's Lambda concurrency is used up"],
  ["ResourceNotReadyException", "it is coming back from a long idle time"],
  ["ResourceConflictException", "it is being created or updated"],
]);
const RETRY_OPTIONS = {
  retries: Infinity,
  minTimeout: 200,
  maxTimeout: 3000,
  maxRetryTime: 3 * MINUTE_MS,
  randomize: true,
};

function adviceFor(error: Error, namespace: string | undefined): string {
  if (isDenied(error))
    return `Your AWS policy does not allow this in the namespace ${namespace}. Check -n and AWS_PROFILE.`;
  return TURNED_AWAY.has(error.name) ? "Try again." : "Check --deployment, AWS_REGION and AWS_PROFILE.";
}

async function invoke<Result>(name: string, payload: { namespace?: string }): Promise<Result> {
  const client = new LambdaClient({ ...clientConfig(LONGEST_INVOCATION_MS), maxAttempts: 1 });
  const send = (Qualifier?: string) =>
    client.send(new InvokeCommand({ FunctionName: name, Qualifier, Payload: JSON.stringify(payload) }));
  // A namespace's policies allow only its alias. One that was written by hand may allow only the function itself.
  const sendEitherWay = () =>
    send(payload.namespace && aliasFor(payload.namespace)).catch((error: Error) => {
      if (isDenied(error) || error.name === "ResourceNotFoundException") return send();
      throw error;
    });
  const { Payload, FunctionError } = await pRetry(sendEitherWay, {
    ...RETRY_OPTIONS,
    shouldRetry({ error, attemptNumber }) {
      const cause = TURNED_AWAY.get(error.name);
      if (cause && attemptNumber === 1) tell(`Waiting for the function ${name}: ${cause}.`);
      return cause !== undefined;
    },
  }).catch((error: NodeJS.ErrnoException) => {
    const cause = TURNED_AWAY.get(error.name) ?? (error.message || error.code);
    throw new Error(`Cannot call the function ${name} (${cause}). ${adviceFor(error, payload.namespace)}`);
  });
  const answer = JSON.parse(Payload?.transformToString() || "null");
  if (FunctionError) throw new Error(answer?.errorMessage ?? `The function ${name} failed. See its log.`);
  return answer;
}

export function invokeBackfill(deployment: string, request: BackfillRequest): Promise<BackfillResult> {
  return invoke(`${deployment}-backfill`, request);
}

export async function invokeView<Result>(deployment: string, request: ViewRequest): Promise<Result> {
  const result = await invoke<ViewResult>(`${deployment}-view`, request);
  if ("refusal" in result) throw new Error(result.refusal);
  return parseJson(gunzipSync(Buffer.from(result.gzip, "base64")).toString()) as Result;
}

/** The function has answered that it did nothing. */
export class CommandRefused extends Error {}

/** @throws CommandRefused */
export async function control(
  options: Omit<FleetOptions, "output">,
  request: UnsignedRequest,
): Promise<Extract<ControlResult, { outcome: "Done" }>> {
  const name = `${options.deployment}-control`;
  const command = { ...request, namespace: await resolveNamespace(options) };
  const proven = await withProof(new STSClient(clientConfig()), name, command).catch(
    ({ message, code }: NodeJS.ErrnoException) => {
      throw new Error(`Cannot sign in to AWS (${message || code}). Check AWS_REGION and AWS_PROFILE.`);
    },
  );
  const result = await invoke<ControlResult>(name, proven);
  if (result.outcome === "Refused") throw new CommandRefused(result.message);
  return result;
}
