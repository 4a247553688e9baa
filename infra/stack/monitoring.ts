import { Duration, Stack } from "aws-cdk-lib";
import * as cloudwatch from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import type { StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import { METRICS_NAMESPACE, type Metric } from "../../shared/api/metrics.ts";
import type { Functions } from "./functions.ts";
import type { Options } from "./options.ts";
import type { Intake } from "./triggers.ts";

export interface Watched extends Intake {
  functions: Functions;
  rolloutMachine: StateMachine;
  auditMachine: StateMachine;
}

const { ComparisonOperator, TreatMissingData } = cloudwatch;

export function createAlarms(scope: Construct, options: Options, watched: Watched): cloudwatch.Alarm[] {
  const alarm = (
    id: string,
    props: Partial<cloudwatch.AlarmProps> & { metric: cloudwatch.IMetric },
  ): cloudwatch.Alarm => {
    const created = new cloudwatch.Alarm(scope, `${id}Alarm`, {
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...props,
    });
    if (options.alarmTopic) {
      created.addAlarmAction(new SnsAction(options.alarmTopic));
      created.addOkAction(new SnsAction(options.alarmTopic));
    }
    return created;
  };
  // A shorter period would be empty between two sweeps, and the alarm would flap.
  const sweepPeriod = Duration.minutes(Math.max(5, options.sweepInterval.toMinutes()));
  return [
    alarm("DeadLetters", {
      metric: watched.deadLetters.metricApproximateNumberOfMessagesVisible(),
      alarmDescription: "Hub events could not be handled. Read the plan function's log, then run `hashgate backfill`.",
    }),
    alarm("FailedExecutions", {
      metric: summedMetric(
        "Failed executions",
        watched.rolloutMachine.metricFailed(),
        watched.auditMachine.metricFailed(),
      ),
      alarmDescription: "A rollout or audit execution failed. The next sweep replaces a rollout. Read its last error.",
    }),
    alarm("CrashedWorkers", {
      metric: summedMetric(
        "Crashed workers",
        watched.functions.deliver.metricErrors(),
        watched.functions.audit.metricErrors(),
      ),
      alarmDescription: "The deliver or audit function failed, timed out or ran out of memory. Read its log.",
    }),
    alarm("StalledBundles", {
      metric: ownMetric(options, "StalledBundles", "Maximum").with({ period: sweepPeriod }),
      evaluationPeriods: 2,
      alarmDescription: "A Bundle or a set cannot go on without help. Run `hashgate status`, then `hashgate why NAME`.",
    }),
    alarm("UnreachableSpokes", {
      metric: ownMetric(options, "UnreachableSpokes", "Maximum").with({ period: sweepPeriod }),
      alarmDescription:
        "A Spoke stays out of reach, or refuses its credentials. Run `hashgate spoke list`, then `hashgate doctor`.",
    }),
    alarm("FailingSweeps", {
      metric: watched.functions.sweep.metricErrors({ period: sweepPeriod }),
      evaluationPeriods: 2,
      alarmDescription: "Sweeps are failing, so lost events and retries are not picked up. Run `hashgate doctor`.",
    }),
    alarm("SilentForwarder", {
      metric: ownMetric(options, "ForwarderHeartbeats"),
      comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
      evaluationPeriods: 3,
      treatMissingData: TreatMissingData.BREACHING,
      alarmDescription: "No forwarder heartbeat for 15 minutes: changes wait for the sweep. Run `hashgate doctor`.",
    }),
  ];
}

export function createDashboard(
  scope: Construct,
  options: Options,
  watched: Watched,
  alarms: cloudwatch.Alarm[],
): void {
  const graph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.IWidget =>
    new cloudwatch.GraphWidget({ title, left, width: 8 });
  const sums = (...names: Metric[]): cloudwatch.IMetric[] => names.map((name) => ownMetric(options, name));
  const { rolloutMachine, queue } = watched;
  const functions = Object.values(watched.functions);
  new cloudwatch.Dashboard(scope, "Dashboard", {
    dashboardName: `${options.deploymentName}-${Stack.of(scope).region}`,
    widgets: [
      [new cloudwatch.AlarmStatusWidget({ alarms, width: 24 })],
      [
        graph("Dropped at each gate", sums("DroppedAtGate1", "DroppedAtGate2", "DroppedAtGate3", "DroppedAtGate4")),
        graph("Writes and failures", sums("SpokeWrites", "DeliveryFailures")),
        graph(
          "Seconds to converge",
          ["p50", "Maximum"].map((statistic) => ownMetric(options, "SecondsToConverge", statistic)),
        ),
      ],
      [
        graph("Drift, health and stalls", [
          ...sums("DriftedObjects", "DegradedSpokes"),
          ownMetric(options, "StalledBundles", "Maximum"),
        ]),
        graph("Rollout executions", [rolloutMachine.metricStarted(), rolloutMachine.metricFailed()]),
        graph("Heartbeats and queue age", [
          ...sums("ForwarderHeartbeats"),
          queue.metricApproximateAgeOfOldestMessage(),
        ]),
      ],
      [
        graph(
          "Function errors",
          functions.map((each) => each.metricErrors()),
        ),
        graph(
          "Function throttles",
          functions.map((each) => each.metricThrottles()),
        ),
        graph(
          "Longest invocation",
          functions.map((each) => each.metricDuration({ statistic: "Maximum" })),
        ),
      ],
    ],
  });
}

function summedMetric(label: string, rollouts: cloudwatch.IMetric, audits: cloudwatch.IMetric): cloudwatch.IMetric {
  const expression = "FILL(rollouts, 0) + FILL(audits, 0)";
  return new cloudwatch.MathExpression({ expression, label, usingMetrics: { rollouts, audits } });
}

function ownMetric({ deploymentName }: Options, metricName: Metric, statistic = "Sum"): cloudwatch.Metric {
  const dimensionsMap = { service: deploymentName };
  return new cloudwatch.Metric({ namespace: METRICS_NAMESPACE, metricName, statistic, dimensionsMap });
}
