import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Logger } from "@aws-lambda-powertools/logger";
import { injectLambdaContext } from "@aws-lambda-powertools/logger/middleware";
import { Metrics, MetricUnit } from "@aws-lambda-powertools/metrics";
import middy from "@middy/core";
import type { Context } from "aws-lambda";
import type * as z from "zod";
import { withinAlias } from "../shared/api/aliases.ts";
import { describeIssues } from "../shared/api/common.ts";
import { METRICS_NAMESPACE, type Metric } from "../shared/api/metrics.ts";
import {
  NAMESPACES_VARIABLE,
  SETTINGS_VARIABLE,
  type Settings,
  settings as settingsSchema,
  spokesFrom,
  unpackNamespaces,
} from "../shared/api/settings.ts";
import { DAY_MS } from "../shared/api/units.ts";
import { eksDirectory } from "../shared/aws/eks-directory.ts";
import { lazyTools } from "../shared/aws/lazy-tools.ts";
import { awsMessengers } from "../shared/aws/messengers.ts";
import { connectSpoke, disconnectAgent, lazyHub } from "../shared/aws/sign-in.ts";
import { dynamoTable } from "../shared/aws/table.ts";
import { type Backend, backendOf } from "../shared/content/backend.ts";
import type { Bucket } from "../shared/store/storage.ts";
import { Store } from "../shared/store/store.ts";
import type { Executions, Ports } from "../shared/workflows/ports.ts";

/** What lasts as long as the process. */
interface Runtime {
  settings: Settings;
  backend: Backend;
  executions: Executions;
  logger: Logger;
  metrics: Metrics;
}

type Amounts = Map<Metric, number[]>;

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, root: string): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new Error(describeIssues(parsed.error, root));
  return parsed.data;
}

// An event that changes nothing touches neither the bucket nor an execution, so their clients load on first use.

function lazyBucket(name: string): Bucket {
  const bucket = once(async () => (await import("../shared/aws/bucket.ts")).s3Bucket(name));
  return {
    get: async (key) => (await bucket()).get(key),
    put: async (key, bytes) => (await bucket()).put(key, bytes),
    create: async (key, bytes) => (await bucket()).create(key, bytes),
    list: async (prefix) => (await bucket()).list(prefix),
    remove: async (keys) => (await bucket()).remove(keys),
  };
}

function lazyExecutions(settings: Settings): Executions {
  const executions = once(async () => (await import("../shared/aws/executions.ts")).stepFunctions(settings));
  return {
    start: async (machine, directive) => (await executions()).start(machine, directive),
    stop: async (run) => (await executions()).stop(run),
    isRunning: async (run) => (await executions()).isRunning(run),
  };
}

function newRuntime(): Runtime {
  const given = {
    ...JSON.parse(process.env[SETTINGS_VARIABLE] ?? "{}"),
    namespaces: unpackNamespaces(process.env[NAMESPACES_VARIABLE]),
  };
  const settings = checked(settingsSchema, given, SETTINGS_VARIABLE);
  const serviceName = settings.deploymentName;
  return {
    settings,
    backend: backendOf(
      new Store(dynamoTable(settings.tableName), lazyBucket(settings.bucketName)),
      lazyTools(serviceName),
    ),
    executions: lazyExecutions(settings),
    logger: new Logger({ serviceName }),
    metrics: new Metrics({ namespace: METRICS_NAMESPACE, serviceName }),
  };
}

function createPorts({ settings, backend, executions, logger }: Runtime, context: Context, amounts: Amounts): Ports {
  return {
    namespaces: Object.keys(settings.namespaces),
    historyRetentionMs: settings.historyRetentionDays * DAY_MS,
    spokesFrom: (namespace) => spokesFrom(settings, namespace),
    ...backend,
    executions,
    messengers: awsMessengers(settings),
    hub: lazyHub(settings),
    connect: (namespace, access) => connectSpoke(settings, namespace, access),
    disconnectAgent: (connectionId) => disconnectAgent(settings, connectionId),
    eks: eksDirectory(settings),
    describeAlarms: async (names) => (await import("../shared/aws/alarms.ts")).describeAlarms(names),
    deadlineMs: Date.now() + context.getRemainingTimeInMillis(),
    now: Date.now,
    sleep: (ms) => sleep(ms),
    nonce: () => randomBytes(8).toString("hex"),
    log: (level, message, fields = {}) => logger[level](message, fields),
    count: (metric, amount) => void (amounts.get(metric)?.push(amount) ?? amounts.set(metric, [amount])),
  };
}

/** Counts are summed, so that an invocation writes one line however many spokes it served. */
function publish(metrics: Metrics, amounts: Amounts): void {
  for (const [metric, values] of amounts) {
    const total = values.reduce((sum, value) => sum + value);
    if (metric !== "SecondsToConverge") metrics.addMetric(metric, MetricUnit.Count, total);
    else for (const seconds of values) metrics.addMetric(metric, MetricUnit.Seconds, seconds);
  }
  if (amounts.size > 0) metrics.publishStoredMetrics();
}

export function lambdaHandler<T, R>(
  schema: z.ZodType<T>,
  work: (ports: Ports, input: T, context: Context) => Promise<R>,
): (event: unknown, context: Context) => Promise<R> {
  // Made at the first invocation, so that a bundle can be imported without its settings.
  const handler = once(() => {
    const runtime = newRuntime();
    // middy's early timeout would leave the work frozen, to go on in a later invocation when its lease is over.
    return middy<unknown, R>({ timeoutEarlyInMillis: 0 })
      .use(injectLambdaContext(runtime.logger, { logEvent: false }))
      .handler(async (event, context) => {
        const amounts: Amounts = new Map();
        const ports = createPorts(runtime, context, amounts);
        try {
          return await work(ports, checked(schema, event, "input"), context);
        } finally {
          publish(runtime.metrics, amounts);
          await ports.hub.close();
        }
      });
  });
  return async (event, context) => handler()(event, context);
}

/** For a function that people call, some of them only by one namespace's alias. */
export function handlerForPeople<T extends { namespace?: string }, R>(
  schema: z.ZodType<T>,
  work: (ports: Ports, input: T, context: Context) => Promise<R>,
): (event: unknown, context: Context) => Promise<R> {
  return lambdaHandler(schema, (ports, input, context) =>
    work(ports, withinAlias(input, context.invokedFunctionArn), context),
  );
}
