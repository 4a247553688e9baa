import { setTimeout as sleep } from "node:timers/promises";
import type { SQSBatchResponse } from "aws-lambda";
import { ACCOUNT, localArn, REGION } from "./account.ts";
import type { Service } from "./gateway.ts";
import { authorize } from "./iam.ts";
import type { Lambda } from "./lambda.ts";
import type { Resource } from "./resources.ts";
import { type Fauxqs, relay } from "./s3.ts";
import type { Template } from "./template.ts";

interface Message {
  MessageId: string;
  ReceiptHandle: string;
  Body: string;
  MD5OfBody: string;
  Attributes: Record<string, string>;
}

interface Answer {
  QueueUrl?: string;
  MessageId?: string;
  Messages?: Message[];
  Attributes?: Record<string, string>;
}

type Mapping = Resource<"AWS::Lambda::EventSourceMapping">["properties"];

/** The template's queues on fauxqs, and the pollers that Lambda would run on them. Queues are named by ARN. */
export class Queues {
  readonly #template: Template;
  readonly #fauxqs: Fauxqs;
  readonly #urls = new Map<string, string>();
  /** The ids of messages that were sent to a polled queue, and that no invocation has finished with yet. */
  readonly #unhandled = new Set<string>();
  #isStopped = false;

  constructor(template: Template, fauxqs: Fauxqs) {
    this.#template = template;
    this.#fauxqs = fauxqs;
  }

  readonly service: Service = (request) => {
    const { QueueUrl = "*" } = JSON.parse(request.body.toString()) as Answer;
    const resource = localArn("sqs", QueueUrl.split("/").at(-1) ?? "");
    return {
      name: request.target,
      needs: [{ action: `sqs:${request.target.replace(/Batch$/, "")}`, resource }],
      answer: (response) => relay(this.#fauxqs, request, response),
    };
  };

  async start(lambda: Lambda, onFault: (message: string) => void): Promise<void> {
    const queues = this.#template.all("AWS::SQS::Queue");
    for (const { name, arn } of queues) {
      this.#urls.set(arn, (await this.#call("CreateQueue", { QueueName: name })).QueueUrl ?? "");
    }
    for (const { arn, properties } of queues) {
      const { VisibilityTimeout, MessageRetentionPeriod, RedrivePolicy } = properties;
      await this.setAttributes(arn, { VisibilityTimeout, MessageRetentionPeriod, RedrivePolicy });
    }
    for (const { properties: mapping } of this.#template.all("AWS::Lambda::EventSourceMapping")) {
      for (const action of ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]) {
        authorize(lambda.principalOf(mapping.FunctionName), { action, resource: mapping.EventSourceArn });
      }
      for (let poller = 0; poller < mapping.ScalingConfig.MaximumConcurrency; poller++) {
        this.#poll(mapping, lambda).catch((error) => this.#isStopped || onFault(`A queue's poller ended: ${error}`));
      }
    }
  }

  /** A message that failed once, and waits to become visible again, is not counted. */
  get unhandledCount(): number {
    return this.#unhandled.size;
  }

  stop(): void {
    this.#isStopped = true;
  }

  async send(arn: string, body: string): Promise<void> {
    const { MessageId = "" } = await this.#call("SendMessage", { QueueUrl: this.#urls.get(arn), MessageBody: body });
    const mappings = this.#template.all("AWS::Lambda::EventSourceMapping");
    if (mappings.some(({ properties }) => properties.EventSourceArn === arn)) this.#unhandled.add(MessageId);
  }

  async setAttributes(arn: string, attributes: Record<string, unknown>): Promise<void> {
    const Attributes = Object.fromEntries(
      Object.entries(attributes).map(([key, value]) => [key, JSON.stringify(value)]),
    );
    await this.#call("SetQueueAttributes", { QueueUrl: this.#urls.get(arn), Attributes });
  }

  async depth(arn: string): Promise<{ visible: number; inFlight: number }> {
    const { Attributes } = await this.#call("GetQueueAttributes", {
      QueueUrl: this.#urls.get(arn),
      AttributeNames: ["All"],
    });
    return {
      visible: Number(Attributes?.ApproximateNumberOfMessages),
      inFlight: Number(Attributes?.ApproximateNumberOfMessagesNotVisible),
    };
  }

  async #poll(mapping: Mapping, lambda: Lambda): Promise<void> {
    const QueueUrl = this.#urls.get(mapping.EventSourceArn);
    while (!this.#isStopped) {
      if (lambda.isSaturated) {
        await sleep(50);
        continue;
      }
      // A new message ends the wait at once. One that becomes visible again is found by the next call.
      const receive = { QueueUrl, MaxNumberOfMessages: mapping.BatchSize, WaitTimeSeconds: 1, AttributeNames: ["All"] };
      const { Messages = [] } = await this.#call("ReceiveMessage", receive);
      // Lambda keeps a throttled batch and retries it.
      while (Messages.length > 0 && lambda.isSaturated && !this.#isStopped) await sleep(50);
      if (Messages.length === 0 || this.#isStopped) continue;
      for (const { ReceiptHandle } of await handled(Messages, mapping, lambda)) {
        await this.#call("DeleteMessage", { QueueUrl, ReceiptHandle });
      }
      for (const { MessageId } of Messages) this.#unhandled.delete(MessageId);
    }
  }

  async #call(operation: string, input: object): Promise<Answer> {
    const response = await this.#fauxqs.inject({
      method: "POST",
      url: "/",
      headers: { "content-type": "application/x-amz-json-1.0", "x-amz-target": `AmazonSQS.${operation}` },
      payload: JSON.stringify(input),
    });
    if (response.statusCode !== 200) throw new Error(`fauxqs refused ${operation}: ${response.body}`);
    return response.json<Answer>();
  }
}

/** The messages that Lambda would delete after handing the batch to the function. */
async function handled(messages: Message[], mapping: Mapping, lambda: Lambda): Promise<Message[]> {
  const Records = messages.map((message) => ({
    messageId: message.MessageId,
    receiptHandle: message.ReceiptHandle,
    body: message.Body,
    md5OfBody: message.MD5OfBody,
    attributes: { SenderId: ACCOUNT, ...message.Attributes },
    messageAttributes: {},
    eventSource: "aws:sqs",
    eventSourceARN: mapping.EventSourceArn,
    awsRegion: REGION,
  }));
  const outcome = await lambda.invoke(mapping.FunctionName, JSON.stringify({ Records })).catch(() => undefined);
  if (!outcome || "error" in outcome) return [];
  const answer = JSON.parse(outcome.payload) as Partial<SQSBatchResponse> | null;
  const failed = (answer?.batchItemFailures ?? []).map((failure) => failure.itemIdentifier);
  // An id that is not of the batch fails all of it.
  if (failed.some((id) => !messages.some((message) => message.MessageId === id))) return [];
  return messages.filter((message) => !failed.includes(message.MessageId));
}
