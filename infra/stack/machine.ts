import { Duration } from "aws-cdk-lib";
import type { Function as LambdaFunction } from "aws-cdk-lib/aws-lambda";
import * as sfn from "aws-cdk-lib/aws-stepfunctions";
import { LambdaInvoke } from "aws-cdk-lib/aws-stepfunctions-tasks";
import { Construct } from "constructs";

interface LoopProps {
  stateMachineName: string;
  step: LambdaFunction;
  worker: LambdaFunction;
  /** How often a batch whose worker failed is run again, before the machine goes on without it. */
  batchRetries: number;
  batchConcurrency: number;
}

// CDK's own list leaves out the minutes in which a function in a VPC comes back after weeks of idleness.
const LAMBDA_FAULTS = [
  "Lambda.ResourceNotReadyException",
  "Lambda.ResourceConflictException",
  "Lambda.ServiceException",
  "Lambda.AWSLambdaException",
  "Lambda.SdkClientException",
  "Lambda.ClientExecutionTimeoutException",
];

/** Throttling is routine with low concurrency. Retries last about half an hour, longer than any function runs. */
const WHEN_THROTTLED: sfn.RetryProps = {
  errors: ["Lambda.TooManyRequestsException"],
  interval: Duration.seconds(1),
  maxDelay: Duration.seconds(30),
  maxAttempts: 120,
  jitterStrategy: sfn.JitterType.FULL,
};

const afterAnyFailure = (maxAttempts: number): sfn.RetryProps => ({
  errors: [sfn.Errors.ALL],
  interval: Duration.seconds(2),
  maxAttempts,
  jitterStrategy: sfn.JitterType.FULL,
});

/** A state machine that carries out each directive and then asks `step` for the next. It decides nothing itself. */
export function createLoop(parent: Construct, id: string, props: LoopProps): sfn.StateMachine {
  const scope = new Construct(parent, id);
  const discard = { resultPath: sfn.JsonPath.DISCARD };
  // A step reads the table afresh, so it is safe to run again after any failure.
  const step = invoke(scope, "Step", props.step, { inputPath: "$.job" }).addRetry(afterAnyFailure(4));
  const batch = invoke(scope, "Batch", props.worker, discard).addCatch(new sfn.Pass(scope, "BatchFailed"), discard);
  if (props.batchRetries > 0) batch.addRetry(afterAnyFailure(props.batchRetries));
  const work = new sfn.Map(scope, "Work", {
    itemsPath: "$.batches",
    maxConcurrency: props.batchConcurrency,
    ...discard,
  });
  const wait = new sfn.Wait(scope, "Wait", { time: sfn.WaitTime.secondsPath("$.seconds") });
  const next = new sfn.Choice(scope, "Choose")
    .when(sfn.Condition.stringEquals("$.next", "work"), work.itemProcessor(batch).next(step))
    .when(sfn.Condition.stringEquals("$.next", "wait"), wait.next(step))
    .when(sfn.Condition.stringEquals("$.next", "end"), new sfn.Succeed(scope, "Done"));
  step.next(next);
  return new sfn.StateMachine(scope, "Machine", {
    stateMachineName: props.stateMachineName,
    definitionBody: sfn.DefinitionBody.fromChainable(next),
  });
}

function invoke(
  scope: Construct,
  id: string,
  lambdaFunction: LambdaFunction,
  paths: { inputPath?: string; resultPath?: string },
): LambdaInvoke {
  const timeout = Duration.seconds(30).plus(lambdaFunction.timeout ?? Duration.minutes(15));
  const task = new LambdaInvoke(scope, id, {
    lambdaFunction,
    payloadResponseOnly: true,
    retryOnServiceExceptions: false,
    taskTimeout: sfn.Timeout.duration(timeout),
    ...paths,
  });
  task.addRetry(WHEN_THROTTLED).addRetry({
    errors: LAMBDA_FAULTS,
    interval: Duration.seconds(1),
    maxDelay: Duration.seconds(30),
    maxAttempts: 10,
    jitterStrategy: sfn.JitterType.FULL,
  });
  return task;
}
