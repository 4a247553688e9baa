import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { buildApp } from "fauxqs";
import { REGION } from "./account.ts";
import { Bus } from "./bus.ts";
import { CloudWatch } from "./cloudwatch.ts";
import { createTables, dynamoService } from "./dynamodb.ts";
import { Eks } from "./eks.ts";
import { type Gateway, startGateway } from "./gateway.ts";
import { ADMINISTRATOR, type Credentials } from "./iam.ts";
import { Journal } from "./journal.ts";
import { kmsService } from "./kms.ts";
import { Lambda } from "./lambda.ts";
import { parameterService, secretService } from "./lookups.ts";
import { Queues } from "./queues.ts";
import { s3Service } from "./s3.ts";
import { readSchedules, type Schedule } from "./schedules.ts";
import { States } from "./states.ts";
import { type ForeignRole, stsService } from "./sts.ts";
import type { Template } from "./template.ts";
import { topicService } from "./topics.ts";
import { WebSocketApi } from "./web-sockets.ts";

export interface RunnerOptions {
  template: Template;
  /** The cloud assembly, which contains the functions' code. */
  assemblyDir: string;
  logDir: string;
  /** Default: 1,000. A new AWS account often has 10. */
  accountConcurrency?: number;
  /** More environment variables for every function. */
  functionVariables?: Record<string, string>;
}

export interface IdleOptions {
  /** Whether whatever sends events to the stack has sent all that it has. */
  isSenderCaughtUp?(): Promise<boolean>;
  /** Count an execution that is in a Wait state as idle. */
  allowWaiting?: boolean;
  /** Default: 90,000. */
  timeoutMs?: number;
}

const IDLE_POLL_MS = 20;

/** Runs a synthesized template on loopback. It knows AWS, and nothing of hashgate. */
export class Runner {
  readonly template: Template;
  readonly journal: Journal;
  readonly credentials: Credentials;
  readonly services: Gateway["services"];
  readonly lambda: Lambda;
  readonly states: States;
  readonly queues: Queues;
  readonly bus: Bus;
  readonly schedules: Schedule[];
  readonly eks = new Eks();
  readonly cloudWatch = new CloudWatch();
  /** The secrets in Secrets Manager, by ARN. */
  readonly secrets = new Map<string, string>();
  /** The roles that can be assumed, by ARN. */
  readonly roles = new Map<string, ForeignRole>();
  /** Only for a template that has one. */
  webSocketApi: WebSocketApi | undefined;
  readonly #gateway: Gateway;
  readonly #fauxqs = buildApp({ logger: false, defaultRegion: REGION });
  readonly #timers: NodeJS.Timeout[] = [];

  static async start(options: RunnerOptions): Promise<Runner> {
    const journal = new Journal();
    journal.on("faults", (message) => appendFileSync(join(options.logDir, "aws.log"), `${message}\n`));
    const gateway = await startGateway({
      onCall: (call) => journal.record("calls", call),
      onFault: (message) => journal.record("faults", message),
    });
    try {
      const runner = new Runner(options, gateway, journal);
      await runner.#serve();
      return runner;
    } catch (error) {
      await gateway.close();
      throw error;
    }
  }

  private constructor(options: RunnerOptions, gateway: Gateway, journal: Journal) {
    const { template, accountConcurrency = 1000 } = options;
    this.#gateway = gateway;
    this.services = gateway.services;
    this.template = template;
    this.journal = journal;
    this.credentials = gateway.credentials;
    this.lambda = new Lambda({ ...options, accountConcurrency, journal, credentials: gateway.credentials });
    this.states = new States(template, this.lambda, journal);
    this.queues = new Queues(template, this.#fauxqs);
    this.bus = new Bus(template, this.queues, journal);
    this.schedules = readSchedules(template);
  }

  startSchedules(): void {
    for (const { intervalMs, functionArn, input } of this.schedules) {
      const tick = (): Promise<unknown> =>
        this.lambda
          .invoke(functionArn, input)
          .catch((error) => this.journal.record("faults", `A tick was lost: ${error}`));
      this.#timers.push(setInterval(tick, intervalMs));
    }
  }

  /** A barrier: resolves once nothing runs, is queued or is on its way. It waits for that state, never for a time. */
  async idle({ isSenderCaughtUp, allowWaiting = false, timeoutMs = 90_000 }: IdleOptions = {}): Promise<void> {
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(IDLE_POLL_MS)) {
      const { activity } = this.journal;
      if (this.#work(allowWaiting).length > 0 || (await isSenderCaughtUp?.()) === false) continue;
      if (this.journal.activity === activity && this.#work(allowWaiting).length === 0) return;
    }
    throw new Error(`Not idle after ${timeoutMs} ms: ${this.#work(allowWaiting).join(", ") || "events keep coming"}.`);
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    this.queues.stop();
    await this.webSocketApi?.stop();
    for (const execution of this.states.running) execution.abort();
    await this.lambda.stop();
    await this.#gateway.close();
    await this.#fauxqs.close();
  }

  async #serve(): Promise<void> {
    this.#gateway.services
      .set("dynamodb", dynamoService(this.template))
      .set("eks", this.eks.service)
      .set("events", this.bus.service)
      .set("lambda", this.lambda.service)
      .set("monitoring", this.cloudWatch.service)
      .set("kms", kmsService())
      .set("s3", await s3Service(this.template, this.#fauxqs))
      .set("secretsmanager", secretService(this.secrets))
      .set("sns", topicService(this.journal))
      .set("sqs", this.queues.service)
      .set("ssm", parameterService(this.template))
      .set("states", this.states.service)
      .set("sts", stsService(this.roles, this.credentials));
    this.webSocketApi = await WebSocketApi.start(this.template, this.lambda, this.#gateway);
    await createTables(this.template, this.credentials.environmentFor(ADMINISTRATOR));
    await this.queues.start(this.lambda, (message) => this.journal.record("faults", message));
  }

  #work(allowWaiting: boolean): string[] {
    const { unhandledCount } = this.queues;
    return [
      ...(unhandledCount > 0 ? [`${unhandledCount} queued messages`] : []),
      ...this.lambda.running.map(({ functionName }) => functionName),
      ...this.states.running
        .filter(({ isWaiting }) => !(allowWaiting && isWaiting))
        .map(({ name }) => `execution ${name}`),
    ];
  }
}
