import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { STSClient } from "@aws-sdk/client-sts";
import type { FunctionName } from "../../infra/bundles.ts";
import { type AuditEntry, auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import type { Execution } from "../../infra/local/aws/execution.ts";
import type { AwsCall } from "../../infra/local/aws/gateway.ts";
import { ADMINISTRATOR, principalOfPolicy } from "../../infra/local/aws/iam.ts";
import type { BusEvent, Invocation } from "../../infra/local/aws/journal.ts";
import type { Runner } from "../../infra/local/aws/runner.ts";
import { type FleetOptions, spokeSetups, startLocalFleet } from "../../infra/local/fleet.ts";
import { s3Bucket } from "../../shared/aws/bucket.ts";
import { withProof } from "../../shared/aws/caller.ts";
import { dynamoTable } from "../../shared/aws/table.ts";
import { Store } from "../../shared/store/store.ts";
import { type CliResult, runCli } from "./cli.ts";

/** Not for the benchmarks, which run outside Vitest. */
const QUICK_COLD_STARTS = process.env.VITEST && {
  NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
  NODE_OPTIONS: `--no-warnings --require ${JSON.stringify(join(import.meta.dirname, "keep-compiled.cjs"))}`,
};

export interface CliOptions {
  stdin?: string | Uint8Array;
  /** The managed policy to run under. Default: the operator's. */
  as?: "operator" | "readOnly";
  env?: Record<string, string>;
  cwd?: string;
}

interface History {
  executions: Execution[];
  events: BusEvent[];
  invocations: Invocation[];
  calls: AwsCall[];
  faults: string[];
}

/** What has happened since `fleet.mark()`. */
export interface Since {
  /** By the functions and the forwarder: not by the test, kubectl or the command line. */
  requests(cluster: string): Promise<AuditEntry[]>;
  writes(cluster: string): Promise<AuditEntry[]>;
  /** One number for each spoke, in order. */
  requestCounts(): Promise<number[]>;
  writeCounts(): Promise<number[]>;
  executions(): Execution[];
  events(): BusEvent[];
  invocations(name?: FunctionName): Invocation[];
  calls(): AwsCall[];
  /** Such as `{"dynamodb:GetItem": 3}`, of one function or else of all and the forwarder. */
  callCounts(name?: FunctionName): Record<string, number>;
}

export type Fleet = Awaited<ReturnType<typeof startFleet>>;

/**
 * The whole product, for end-to-end tests. Beside what is added here it has all of LocalFleet: `hub` and `spokes`
 * (each with `kubectl`, `api`, `stop` and `start`), `forwarder` (`stop` and `start`), `register` and `runner`.
 * Schedules are off unless `runner.startSchedules()` is called. One fleet at a time in a test file.
 * `run` is what runs its commands.
 */
export async function startFleet(options: FleetOptions, run = runCli) {
  const history: History = { executions: [], events: [], invocations: [], calls: [], faults: [] };
  // With this variable, any end-to-end file runs with all of its spokes behind agents.
  const hasAgent = process.env.HASHGATE_TEST_AGENTS ? true : undefined;
  const setups = spokeSetups(options.spokes).map((setup) => ({ hasAgent, ...setup }));
  const local = await startLocalFleet({
    ...options,
    spokes: setups,
    functionVariables: QUICK_COLD_STARTS,
    onRunner: (runner) => Object.assign(history, record(runner)),
  });
  const { runner, clusters, spokes } = local;
  const { template, credentials } = runner;
  const deployment = template.find("AWS::Events::EventBus").name;
  const queueArn = template.find("AWS::Lambda::EventSourceMapping").properties.EventSourceArn;
  const environments = {
    operator: credentials.environmentFor(principalOfPolicy(template, "operator", "OperatorPolicy")),
    readOnly: credentials.environmentFor(principalOfPolicy(template, "read-only", "ReadOnlyPolicy")),
  };
  // For `table`, `bucket` and any SDK client that a test makes.
  const environmentBefore = { ...process.env };
  Object.assign(process.env, credentials.environmentFor(ADMINISTRATOR));
  const table = dynamoTable(template.find("AWS::DynamoDB::Table").name);
  const bucket = s3Bucket(template.find("AWS::S3::Bucket").name);
  const isOf = (name: FunctionName | undefined, caller: string) =>
    name ? caller === `${deployment}-${name}` : caller.startsWith(`${deployment}-`) || caller === "forwarder";

  function mark(): Since {
    const offsets = new Map(clusters.all.map((cluster) => [cluster.name, auditMark(cluster.auditLogPath)]));
    const since = <T>(list: T[]) => {
      const start = list.length;
      return () => list.slice(start);
    };
    const requests = async (name: string) =>
      (await readAuditLog(clusters.get(name).auditLogPath, offsets.get(name))).filter(({ user }) =>
        user.username.includes("hashgate"),
      );
    const writes = async (name: string) => (await requests(name)).filter(isWrite);
    const invocations = since(history.invocations);
    const calls = since(history.calls);
    return {
      requests,
      writes,
      requestCounts: () => Promise.all(spokes.map(async ({ name }) => (await requests(name)).length)),
      writeCounts: () => Promise.all(spokes.map(async ({ name }) => (await writes(name)).length)),
      executions: since(history.executions),
      events: since(history.events),
      invocations: (name) => invocations().filter(({ functionName }) => isOf(name, functionName)),
      calls,
      callCounts(name) {
        const counts: Record<string, number> = {};
        for (const { caller, operation } of calls())
          if (isOf(name, caller)) counts[operation] = (counts[operation] ?? 0) + 1;
        return counts;
      },
    };
  }

  /** Calls a function directly, and gives its answer or throws its error. */
  async function invoke<T = unknown>(name: FunctionName, payload: unknown): Promise<T> {
    const outcome = await runner.lambda.invoke(`${deployment}-${name}`, JSON.stringify(payload));
    if ("error" in outcome) throw new Error(`${name} failed: ${outcome.error.errorMessage}`);
    return JSON.parse(outcome.payload);
  }

  const tester = credentials.environmentFor({ name: "test", statements: [] });
  const sts = new STSClient({
    credentials: { accessKeyId: tester.AWS_ACCESS_KEY_ID, secretAccessKey: tester.AWS_SECRET_ACCESS_KEY },
  });

  return {
    ...local,
    /** A command for the control function, with the proof that `user/test` sends it. */
    proven: (command: object) => withProof(sts, `${deployment}-control`, command),
    /** Since the start. An execution has `status`, `input`, `payloads` and `abort()`. */
    ...history,
    table,
    bucket,
    store: new Store(table, bucket),
    mark,
    invoke,
    cluster: (name: string) => clusters.get(name),

    /** Runs the command line against this fleet. */
    cli(args: string[], { stdin = "", as = "operator", env, cwd }: CliOptions = {}): Promise<CliResult> {
      const ours = {
        KUBECONFIG: local.kubeconfigPath,
        HASHGATE_DEPLOYMENT: deployment,
        NO_COLOR: "1",
        ...environments[as],
      };
      return run(args, { stdin, cwd, env: { AWS_PROFILE: undefined, ...ours, ...env } });
    },

    /** `kubectl apply` on the hub, in the served namespace, of YAML or objects. */
    apply(...documents: (string | object)[]): Promise<string> {
      const texts = documents.map((document) => (typeof document === "string" ? document : JSON.stringify(document)));
      return local.hub.kubectl(["apply", "-n", local.namespace, "-f", "-"], `---\n${texts.join("\n---\n")}`);
    },

    /** Fires a schedule now, and waits for the function but not for what it starts. */
    async tick(task: "sweep" | "audit"): Promise<void> {
      const schedule = runner.schedules.find(({ input }) => JSON.parse(input).task === task);
      if (!schedule) throw new Error(`The template has no ${task} schedule.`);
      const outcome = await runner.lambda.invoke(schedule.functionArn, schedule.input);
      if ("error" in outcome) throw new Error(`The ${task} failed: ${outcome.error.errorMessage}`);
    },

    /** Of one function or the forwarder, or else of them all. */
    logs(name?: FunctionName | "forwarder"): string {
      const dir = join(local.dir, "logs");
      const files = readdirSync(dir).filter((file) => isOf(undefined, file.replace(/\.log$/, "")));
      const wanted = files.filter((file) => !name || file.endsWith(`${name}.log`));
      return wanted.map((file) => readFileSync(join(dir, file), "utf8")).join("");
    },

    /** Kills the function's running invocations, and says how many there were. */
    async kill(name: FunctionName): Promise<number> {
      const running = runner.lambda.running.filter(({ functionName }) => isOf(name, functionName));
      await Promise.all(running.map((invocation) => runner.lambda.kill(invocation)));
      return running.length;
    },

    /** Kills the function as it makes its nth matching AWS call from now, which still takes effect. */
    killAtCall(name: FunctionName, nth = 1, operation?: string): Promise<void> {
      let seen = 0;
      return new Promise((resolve) => {
        const stopListening = runner.journal.on("calls", (call) => {
          if (!isOf(name, call.caller) || call.operation !== (operation ?? call.operation) || ++seen < nth) return;
          stopListening();
          this.kill(name).then(() => resolve());
        });
      });
    },

    /** The next entries of PutEvents come back as failed inside a 200. */
    failEntries(count: number): void {
      runner.bus.entriesToFail = count;
    },
    enqueue: (body: string) => runner.queues.send(queueArn, body),
    setVisibilityTimeout: (seconds: number) => runner.queues.setAttributes(queueArn, { VisibilityTimeout: seconds }),
    queueDepth: () => runner.queues.depth(queueArn),
    deadLetterCount: async () =>
      (await runner.queues.depth(template.find("AWS::SQS::Queue", "DeadLetters").arn)).visible,

    /** Also fails if a call was denied or is not modelled, even where the product swallowed the error. */
    async stop(): Promise<void> {
      // S3 refuses the read of a missing key to whoever may not list the whole bucket.
      const isMeant = (fault: string) => /^read-only |^operator .* s3:ListBucket /.test(fault);
      const faults = history.faults.filter((fault) => !isMeant(fault));
      await local.stop();
      Object.assign(process.env, environmentBefore);
      if (faults.length > 0) throw new Error(`The local stack saw faults:\n${[...new Set(faults)].join("\n")}`);
    },
  };
}

function record({ journal }: Runner): History {
  return {
    executions: journal.collect("executions"),
    events: journal.collect("events"),
    invocations: journal.collect("invocations"),
    calls: journal.collect("calls"),
    faults: journal.collect("faults"),
  };
}
