import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { EventBridge } from "@aws-sdk/client-eventbridge";
import { Lambda } from "@aws-sdk/client-lambda";
import { S3 } from "@aws-sdk/client-s3";
import { SFN } from "@aws-sdk/client-sfn";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { taskFunctions } from "../../infra/local/aws/definition.ts";
import { ADMINISTRATOR, type Principal, principalOfPolicy } from "../../infra/local/aws/iam.ts";
import { Runner } from "../../infra/local/aws/runner.ts";
import { Template } from "../../infra/local/aws/template.ts";
import { synthesize } from "../../infra/local/synthesize.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { EVENT_DETAIL_TYPE, EVENT_SOURCE } from "../../shared/api/events.ts";

const dir = temporaryFolder();
let runner: Runner;

beforeAll(async () => {
  const template = synthesize({ batchConcurrency: 12 }, dir);
  template.find("AWS::Lambda::Function", "hashgate-backfill").properties.Timeout = 5;
  for (const asset of readdirSync(dir).filter((name) => /^asset\.\w+$/.test(name))) {
    copyFileSync(join(import.meta.dirname, "../support/scripted-handler.cjs"), join(dir, asset, "index.cjs"));
  }
  runner = await Runner.start({ template, assemblyDir: dir, logDir: dir, accountConcurrency: 10 });
});

afterAll(async () => {
  await runner?.stop();
  removeFolder(dir);
});

function as(principal: Principal = ADMINISTRATOR) {
  const env = runner.credentials.environmentFor(principal);
  const credentials = { accessKeyId: env.AWS_ACCESS_KEY_ID ?? "", secretAccessKey: "local" };
  return { credentials, endpoint: env.AWS_ENDPOINT_URL, region: env.AWS_REGION, maxAttempts: 1 };
}

function start(name: string, input: object, principal?: Principal) {
  const stateMachineArn = runner.template.find("AWS::StepFunctions::StateMachine", "hashgate-rollout").arn;
  return new SFN(as(principal)).startExecution({ stateMachineArn, name, input: JSON.stringify(input) });
}

async function execute(name: string, input: object) {
  const { executionArn } = await start(name, input);
  await runner.idle();
  return new SFN(as()).describeExecution({ executionArn });
}

async function invoke(name: string, input: object) {
  const answer = await new Lambda(as()).invoke({ FunctionName: `hashgate-${name}`, Payload: JSON.stringify(input) });
  return { error: answer.FunctionError, ...JSON.parse(answer.Payload?.transformToString() ?? "") };
}

describe("functions", () => {
  test("stay warm, also after a handler throws", async () => {
    expect(await invoke("control", { fail: "no" })).toEqual({
      error: "Unhandled",
      errorType: "RangeError",
      errorMessage: "no",
    });
    expect(await invoke("control", {})).toMatchObject({ calls: 2 });
  });

  test("are stopped at their timeout even when they never yield", async () => {
    expect(await invoke("backfill", { spin: true })).toMatchObject({ errorType: "Sandbox.Timedout" });
    expect(await invoke("backfill", {})).toMatchObject({ calls: 1 });
  });

  test("die when they hold more sockets than Lambda has descriptors for", async () => {
    expect(await invoke("audit", { sockets: 10, sleepMs: 100 })).toMatchObject({ next: "end" });
    const { errorMessage } = await invoke("audit", { sockets: 1000, sleepMs: 100 });
    expect(errorMessage).toContain("EMFILE");
  });
});

describe("AWS's limits", () => {
  function stopTheClock() {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
  }

  test("a function dies when its buffers outgrow its memory", async () => {
    expect(await invoke("deliver", { bufferMb: 500, sleepMs: 300 })).toMatchObject({ next: "end" });
    expect(await invoke("deliver", { bufferMb: 1100, spin: true })).toMatchObject({ errorType: "Runtime.OutOfMemory" });
  });

  test("a socket that a function left idle is found dead on its next use", async () => {
    stopTheClock();
    expect(await invoke("sweep", { callsAws: true })).toMatchObject({ calls: 1 });
    expect(await invoke("sweep", { callsAws: true })).toMatchObject({ calls: 2 });
    vi.setSystemTime(Date.now() + 60_000);
    expect((await invoke("sweep", { callsAws: true })).errorMessage).toContain("ECONNRESET");
  });

  test("one partition takes 1,000 write units and 3,000 read units a second", async () => {
    stopTheClock();
    const table = new DynamoDB(as());
    const TableName = runner.template.find("AWS::DynamoDB::Table").name;
    const key = (partition: string) => ({ pk: { S: partition }, sk: { S: "a" } });
    const put = (partition: string) =>
      table.putItem({ TableName, Item: { ...key(partition), body: { S: "x".repeat(100 * 1024 - 500) } } });
    const countUntilThrottled = async (call: () => Promise<unknown>) => {
      for (let count = 0; count < 500; count++) {
        const { name } = await call().catch((error) => error);
        if (name === "ProvisionedThroughputExceededException") return count;
      }
    };
    expect(await countUntilThrottled(() => put("hot"))).toBe(10);
    expect(await countUntilThrottled(() => table.getItem({ TableName, Key: key("hot"), ConsistentRead: true }))).toBe(
      120,
    );
    await put("cold");
    vi.setSystemTime(Date.now() + 1000);
    await put("hot");
  });
});

describe("executions", () => {
  test("of an audit try a crashed batch twice more", async () => {
    const invocations = runner.journal.collect("invocations");
    const stateMachineArn = runner.template.find("AWS::StepFunctions::StateMachine", "hashgate-audit").arn;
    const input = JSON.stringify({ next: "work", job: {}, batches: [{ fail: "no" }] });
    await new SFN(as()).startExecution({ stateMachineArn, name: "crashed", input });
    await runner.idle();
    expect(invocations.map(({ payload }) => payload)).toEqual([...Array(3).fill('{"fail":"no"}'), "{}"]);
  });

  test("go on to the step after a batch fails", async () => {
    const execution = await execute("caught", { next: "work", job: {}, batches: [{ fail: "no" }, {}] });
    expect(execution.status).toBe("SUCCEEDED");
  });

  test("finish every batch although the account's concurrency of 10 throttles some", async () => {
    const invocations = runner.journal.collect("invocations");
    const executions = runner.journal.collect("executions");
    await execute("throttled", { next: "work", job: {}, batches: Array(12).fill({ sleepMs: 1500 }) });
    expect(invocations.filter(({ functionName }) => functionName === "hashgate-deliver")).toHaveLength(12);
    expect(executions[0]?.payloads.filter((payload) => payload.includes("sleepMs")).length).toBeGreaterThan(12);
  });

  test("fail on a payload over 256 KiB", async () => {
    const execution = await execute("large", { next: "wait", seconds: 0, job: { bytes: 256 * 1024 } });
    expect(execution).toMatchObject({ status: "FAILED", error: "States.DataLimitExceeded" });
    await expect(start("large-input", { padding: "x".repeat(256 * 1024) })).rejects.toThrow(/over 262144 bytes/);
  });

  test.each(["a/b", "a b", "a:b", "x".repeat(81)])("refuse the name %s", async (name) => {
    await expect(start(name, {})).rejects.toMatchObject({ name: "InvalidName" });
  });

  test("can be started again only while running with the same input", async () => {
    const input = { next: "wait", seconds: 600, job: {} };
    const { executionArn } = await start("again", input);
    expect(await start("again", input)).toMatchObject({ executionArn });
    await expect(start("again", {})).rejects.toMatchObject({ name: "ExecutionAlreadyExists" });
    await new SFN(as()).stopExecution({ executionArn });
    await expect(start("again", input)).rejects.toMatchObject({ name: "ExecutionAlreadyExists" });
  });

  test("fail when their history passes 25,000 events", async () => {
    const template = new Template(JSON.parse(readFileSync(join(dir, "hashgate.template.json"), "utf8")));
    const limited = runner;
    runner = await Runner.start({ template, assemblyDir: dir, logDir: dir });
    try {
      const execution = await execute("endless", { next: "wait", seconds: 0, job: { isEndless: true } });
      expect(execution).toMatchObject({ status: "FAILED", cause: expect.stringContaining("25000") });
    } finally {
      await runner.stop();
      runner = limited;
    }
  });
});

describe("events", () => {
  const entry = { EventBusName: "hashgate", Source: EVENT_SOURCE, DetailType: EVENT_DETAIL_TYPE, Detail: "{}" };

  test("reach the queue's function only through the rule's pattern", async () => {
    const invocations = runner.journal.collect("invocations");
    const others = [{ Source: "other" }, { DetailType: "other" }, { EventBusName: "other" }];
    await new EventBridge(as()).putEvents({ Entries: [entry, ...others.map((other) => ({ ...entry, ...other }))] });
    await expect.poll(() => invocations, { timeout: 30_000 }).not.toEqual([]);
    await runner.idle();
    expect(invocations.flatMap(({ payload }) => JSON.parse(payload).Records)).toHaveLength(1);
  });

  test("go to the dead-letter queue after five failures, while the rest of their batch is handled once", async () => {
    const invocations = runner.journal.collect("invocations");
    const queueArn = runner.template.find("AWS::Lambda::EventSourceMapping").properties.EventSourceArn;
    await runner.queues.setAttributes(queueArn, { VisibilityTimeout: 1 });
    await new EventBridge(as()).putEvents({ Entries: [entry, { ...entry, Detail: '{"poison":true}' }] });
    const deadLetters = runner.template.find("AWS::SQS::Queue", "DeadLetters").arn;
    await expect.poll(() => runner.queues.depth(deadLetters), { timeout: 60_000 }).toMatchObject({ visible: 1 });
    expect(invocations.flatMap(({ payload }) => JSON.parse(payload).Records)).toHaveLength(1 + 5);
  });

  test("are accepted from the forwarder only under its own source", async () => {
    const bus = new EventBridge(as(principalOfPolicy(runner.template, "forwarder", "ForwarderPolicy")));
    expect(await bus.putEvents({ Entries: [entry] })).toMatchObject({ FailedEntryCount: 0 });
    await expect(bus.putEvents({ Entries: [{ ...entry, Source: "other" }] })).rejects.toThrow(/not authorized/);
  });
});

describe("roles", () => {
  test("let deliver store content, but not delete it or start an execution", async () => {
    const faults = runner.journal.collect("faults");
    const deliver = runner.lambda.principalOf("hashgate-deliver");
    const s3 = new S3(as(deliver));
    const object = { Bucket: runner.template.find("AWS::S3::Bucket").name, Key: "bundles/a/b" };
    await s3.putObject({ ...object, Body: "text" });
    await expect(s3.deleteObject(object)).rejects.toMatchObject({ name: "AccessDenied" });
    await expect(start("denied", {}, deliver)).rejects.toThrow(/not authorized to perform: states:StartExecution/);
    expect(await (await s3.getObject(object)).Body?.transformToString()).toBe("text");
    expect(faults).toHaveLength(2);
  });

  test("keep a read-only job from invoking anything", async () => {
    const lambda = new Lambda(as(principalOfPolicy(runner.template, "ci", "ReadOnlyPolicy")));
    await expect(lambda.invoke({ FunctionName: "hashgate-backfill" })).rejects.toThrow(/not authorized/);
  });
});

describe("what the runner does not model stops it", () => {
  test.each([
    [{ Type: "AWS::SNS::Topic" }, /AWS::SNS::Topic/],
    [{ Type: "AWS::SQS::Queue", Properties: { FifoQueue: true } }, /FifoQueue/],
    [{ Type: "AWS::Events::EventBus", Properties: { Name: { "Fn::Sub": "x" } } }, /Fn::Sub/],
  ])("resource %j", (resource, message) => {
    expect(() => new Template({ Resources: { Thing: resource } })).toThrow(message);
  });

  test("a JSONata machine", () => {
    const definition = { QueryLanguage: "JSONata", StartAt: "End", States: { End: { Type: "Succeed" } } };
    expect(() => taskFunctions("machine", definition)).toThrow(/QueryLanguage/);
  });
});
