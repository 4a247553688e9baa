import { Duration } from "aws-cdk-lib";
import { EventBus, Rule, RuleTargetInput, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction as LambdaTarget, SqsQueue } from "aws-cdk-lib/aws-events-targets";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { Queue, QueueEncryption } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import { EVENT_DETAIL_TYPE, EVENT_SOURCE } from "../../shared/api/events.ts";
import type { Functions } from "./functions.ts";
import type { Options } from "./options.ts";

export interface Intake {
  bus: EventBus;
  queue: Queue;
  /** Takes both the events that the rule could not queue and those that `plan` kept failing on. */
  deadLetters: Queue;
}

export function createIntake(scope: Construct, { deploymentName }: Options, { plan }: Functions): Intake {
  // Events contain only names, so the deployment's own key would add cost and protect nothing.
  const secure = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
  const deadLetters = new Queue(scope, "DeadLetters", { ...secure, retentionPeriod: Duration.days(14) });
  const queue = new Queue(scope, "Queue", {
    ...secure,
    // Six timeouts, as Lambda asks, to leave room for throttling.
    visibilityTimeout: Duration.seconds(6 * (plan.timeout?.toSeconds() ?? 900)),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
  });
  const bus = new EventBus(scope, "Bus", { eventBusName: deploymentName });
  new Rule(scope, "HubEvents", {
    eventBus: bus,
    eventPattern: { source: [EVENT_SOURCE], detailType: [EVENT_DETAIL_TYPE] },
    targets: [new SqsQueue(queue, { deadLetterQueue: deadLetters })],
  });
  // Capped at the event source: any reserved concurrency fails the deployment in a new account.
  plan.addEventSource(new SqsEventSource(queue, { batchSize: 10, maxConcurrency: 2, reportBatchItemFailures: true }));
  return { bus, queue, deadLetters };
}

export function createSchedules(scope: Construct, options: Options, { sweep }: Functions): void {
  const schedule = (id: string, task: string, interval: Duration): Rule =>
    new Rule(scope, id, {
      schedule: Schedule.rate(interval),
      targets: [new LambdaTarget(sweep, { event: RuleTargetInput.fromObject({ task }) })],
    });
  // The next tick does the same work. Retried and queued ones would overlap it, and use up the account's concurrency.
  sweep.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: options.sweepInterval });
  schedule("SweepSchedule", "sweep", options.sweepInterval);
  schedule("AuditSchedule", "audit", options.auditInterval);
}
