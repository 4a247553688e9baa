import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PROGRAMS_VARIABLE } from "../../../shared/api/tools.ts";
import { localPrograms } from "../programs.ts";
import { AwsError, localArn, NotModelled } from "./account.ts";
import { jsonOperation, type Service } from "./gateway.ts";
import { type Credentials, type Principal, principalOfRole } from "./iam.ts";
import type { Invocation, Journal } from "./journal.ts";
import { withOwnTmp } from "./own-tmp.ts";
import type { Resource } from "./resources.ts";
import { type Outcome, Sandbox, type SandboxSpec } from "./sandbox.ts";
import type { Template } from "./template.ts";

export interface LambdaSetup {
  template: Template;
  assemblyDir: string;
  logDir: string;
  credentials: Credentials;
  accountConcurrency: number;
  functionVariables?: Record<string, string>;
  journal: Journal;
}

interface Hosted {
  resource: Resource<"AWS::Lambda::Function">;
  principal: Principal;
  spec: SandboxSpec;
  warm: Sandbox[];
}

const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** The template's functions, each run from its built bundle under its own role. */
export class Lambda {
  readonly #setup: LambdaSetup;
  readonly #hosted: Hosted[];
  readonly #running = new Map<Invocation, Sandbox>();
  #isStopped = false;

  constructor(setup: LambdaSetup) {
    this.#setup = setup;
    this.#hosted = setup.template.all("AWS::Lambda::Function").map((resource) => host(resource, setup));
  }

  get running(): Invocation[] {
    return [...this.#running.keys()];
  }

  get isSaturated(): boolean {
    return this.#running.size >= this.#setup.accountConcurrency;
  }

  principalOf(nameOrArn: string): Principal {
    return this.#find(nameOrArn).principal;
  }

  /** A function's own failure is an outcome. @throws AwsError when Lambda would not run it */
  async invoke(nameOrArn: string, payload: string): Promise<Outcome> {
    const hosted = this.#find(nameOrArn);
    const invokedFunctionArn = toArn(nameOrArn);
    this.#admit(payload);
    hosted.warm = hosted.warm.filter((candidate) => candidate.isAlive);
    const warm = hosted.warm.pop();
    const sandbox = warm ?? new Sandbox(withOwnTmp(hosted.spec, this.#setup.assemblyDir));
    const startedAtMs = Date.now();
    const invocation: Invocation = { functionName: hosted.resource.name, payload, startedAtMs, isCold: !warm };
    this.#running.set(invocation, sandbox);
    this.#setup.journal.record("invocations", invocation);
    const deadlineMs = startedAtMs + hosted.resource.properties.Timeout * 1000;
    const reply = await sandbox.run({ payload, requestId: randomUUID(), deadlineMs, invokedFunctionArn });
    this.#running.delete(invocation);
    hosted.warm.push(sandbox);
    const outcome = withinLimit(reply.outcome);
    Object.assign(invocation, { ...reply, outcome, durationMs: Date.now() - startedAtMs });
    if ("error" in outcome) hosted.spec.onOutput(`${JSON.stringify({ level: "ERROR", ...outcome.error })}\n`);
    this.#setup.journal.touch();
    return outcome;
  }

  async kill(invocation: Invocation): Promise<void> {
    await this.#running.get(invocation)?.kill("Runtime.ExitError", "Runtime exited with error: signal: killed");
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    const sandboxes = [...this.#running.values(), ...this.#hosted.flatMap((hosted) => hosted.warm)];
    await Promise.all(sandboxes.map((sandbox) => sandbox.kill("Runtime.ExitError", "The local stack was stopped")));
  }

  readonly service: Service = ({ incoming, url, body }) => {
    if (incoming.method === "GET" && /^\/2015-03-31\/functions\/?$/.test(url.pathname)) {
      const Functions = this.#hosted.map(({ resource }) => ({
        FunctionName: resource.name,
        FunctionArn: resource.arn,
      }));
      return jsonOperation("lambda:ListFunctions", "*", () => ({ Functions }));
    }
    const name = decodeURIComponent(/^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(url.pathname)?.[1] ?? "");
    const type = incoming.headers["x-amz-invocation-type"] ?? "RequestResponse";
    if (!name) throw new NotModelled(`the Lambda request ${incoming.method} ${url.pathname}`);
    const qualifier = url.searchParams.get("Qualifier");
    const resource = toArn(qualifier ? `${name}:${qualifier}` : name);
    const payload = body.toString() || "{}";
    return {
      name: "Invoke",
      needs: [{ action: "lambda:InvokeFunction", resource }],
      answer: async (response) => {
        this.#find(resource);
        if (type === "DryRun") return void response.writeHead(204).end();
        // Lambda queues an asynchronous call that it has no room for.
        if (type === "Event") response.writeHead(202).end();
        while (type === "Event" && this.isSaturated && !this.#isStopped) await sleep(20);
        if (type === "Event" && this.#isStopped) return;
        const outcome = await this.invoke(resource, payload);
        if (type === "Event") return;
        if ("error" in outcome) response.setHeader("x-amz-function-error", "Unhandled");
        response.writeHead(200, { "content-type": "application/json", "x-amz-executed-version": "$LATEST" });
        response.end("error" in outcome ? JSON.stringify(outcome.error) : outcome.payload);
      },
    };
  };

  #admit(payload: string): void {
    if (this.#isStopped) throw new AwsError("ServiceException", "The local stack was stopped.", 500);
    if (this.isSaturated) throw new AwsError("TooManyRequestsException", "Rate Exceeded.", 429);
    if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES) {
      throw new AwsError("RequestTooLargeException", `The payload is over ${MAX_PAYLOAD_BYTES} bytes.`, 413);
    }
    try {
      JSON.parse(payload);
    } catch {
      throw new AwsError("InvalidRequestContentException", "Could not parse request body into json.");
    }
  }

  #find(nameOrArn: string): Hosted {
    const aliases = this.#setup.template.all("AWS::Lambda::Alias").map(({ properties }) => properties);
    const namesOf = (name: string): string[] => [
      name,
      `${name}:$LATEST`,
      ...aliases.filter(({ FunctionName }) => FunctionName === name).map(({ Name }) => `${name}:${Name}`),
    ];
    const hosted = this.#hosted.find(({ resource }) => namesOf(resource.name).map(toArn).includes(toArn(nameOrArn)));
    if (!hosted) throw new AwsError("ResourceNotFoundException", `Function not found: ${nameOrArn}`, 404);
    return hosted;
  }
}

const toArn = (name: string): string => (name.startsWith("arn:") ? name : localArn("lambda", `function:${name}`));

function host(resource: Hosted["resource"], setup: LambdaSetup): Hosted {
  const { template, assemblyDir, logDir, credentials, functionVariables } = setup;
  const { Code, Environment, Layers, MemorySize, Role } = resource.properties;
  const principal = { ...principalOfRole(template, resource.name, Role), isFunction: true };
  const logPath = join(logDir, `${resource.name}.log`);
  appendFileSync(logPath, "");
  const spec = {
    codePath: join(assemblyDir, `asset.${Code.S3Key.replace(/\.zip$/, "")}`, "index.cjs"),
    env: {
      ...credentials.environmentFor(principal),
      AWS_LAMBDA_FUNCTION_NAME: resource.name,
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      AWS_LAMBDA_INITIALIZATION_TYPE: "on-demand",
      ...Environment.Variables,
      ...functionVariables,
      ...(Layers && { [PROGRAMS_VARIABLE]: JSON.stringify(localPrograms()) }),
    },
    memoryMb: MemorySize,
    context: {
      functionName: resource.name,
      functionVersion: "$LATEST",
      memoryLimitInMB: String(MemorySize),
    },
    onOutput: (text: string) => appendFileSync(logPath, text),
  };
  return { resource, principal, spec, warm: [] };
}

function withinLimit(outcome: Outcome): Outcome {
  if ("error" in outcome || Buffer.byteLength(outcome.payload) <= MAX_PAYLOAD_BYTES) return outcome;
  const errorMessage = `Response payload size exceeded maximum allowed payload size (${MAX_PAYLOAD_BYTES} bytes).`;
  return { error: { errorType: "Function.ResponseSizeTooLarge", errorMessage } };
}
