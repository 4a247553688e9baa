import * as z from "zod";
import { ACCOUNT, localArn, NotModelled, REGION } from "./account.ts";
import { type Resource, type ResourceType, resourceSchemas } from "./resources.ts";

const rawTemplate = z.object({
  Resources: z.record(
    z.string(),
    z.looseObject({ Type: z.string(), Properties: z.record(z.string(), z.unknown()).default({}) }),
  ),
});

type RawResources = z.infer<typeof rawTemplate>["Resources"];

const PSEUDO_PARAMETERS: Record<string, string> = {
  "AWS::AccountId": ACCOUNT,
  "AWS::Partition": "aws",
  "AWS::Region": REGION,
};

const ARNS: Partial<Record<string, (name: string) => string>> = {
  "AWS::DynamoDB::Table": (name) => localArn("dynamodb", `table/${name}`),
  "AWS::Events::EventBus": (name) => localArn("events", `event-bus/${name}`),
  "AWS::Events::Rule": (name) => localArn("events", `rule/${name}`),
  "AWS::IAM::Role": (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`,
  "AWS::Lambda::Function": (name) => localArn("lambda", `function:${name}`),
  "AWS::S3::Bucket": (name) => `arn:aws:s3:::${name}`,
  "AWS::SQS::Queue": (name) => localArn("sqs", name),
  "AWS::SSM::Parameter": (name) => localArn("ssm", `parameter${name}`),
  "AWS::StepFunctions::StateMachine": (name) => localArn("states", `stateMachine:${name}`),
};

/** A synthesized CloudFormation template, with its references resolved and every property understood. */
export class Template {
  readonly webSocketPort: number;
  readonly #raw: RawResources;
  readonly #resources: (Resource<ResourceType> & { type: string })[];

  /** `webSocketPort` is where a WebSocket API of the template is to listen. */
  constructor(json: unknown, webSocketPort = 0) {
    this.webSocketPort = webSocketPort;
    this.#raw = rawTemplate.parse(json).Resources;
    this.#resources = Object.entries(this.#raw).map(([logicalId, { Type, Properties, Condition }]) => {
      if (!Object.hasOwn(resourceSchemas, Type)) throw new NotModelled(`${Type} (${logicalId})`);
      if (Condition) throw new NotModelled(`the Condition of ${logicalId}`);
      const parsed = resourceSchemas[Type as ResourceType].safeParse(this.#resolve(Properties));
      if (!parsed.success) throw new NotModelled(`this in ${logicalId}:\n${z.prettifyError(parsed.error)}`);
      return {
        type: Type,
        logicalId,
        name: this.#physicalName(logicalId),
        arn: this.#resourceArn(logicalId),
        properties: parsed.data,
      };
    });
  }

  all<T extends ResourceType>(type: T): Resource<T>[] {
    return this.#resources.filter((resource) => resource.type === type) as unknown as Resource<T>[];
  }

  /** By name, ARN or a part of the logical id. */
  find<T extends ResourceType>(type: T, key = ""): Resource<T> {
    const found = this.all(type).find(
      ({ name, arn, logicalId }) => name === key || arn === key || logicalId.includes(key),
    );
    if (!found) throw new NotModelled(`${key}, which is no ${type} of the template`);
    return found;
  }

  #resolve(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#resolve(item));
    if (typeof value !== "object" || value === null) return value;
    const entries = Object.entries(value).map(([key, item]) => [key, this.#resolve(item)] as const);
    const [key, argument] = entries[0] ?? [""];
    return key === "Ref" || key.startsWith("Fn::") ? this.#call(key, argument) : Object.fromEntries(entries);
  }

  #call(intrinsic: string, argument: unknown): string {
    if (intrinsic === "Ref") return PSEUDO_PARAMETERS[String(argument)] ?? this.#physicalName(String(argument));
    const [first, second] = Array.isArray(argument) ? argument : [];
    if (intrinsic === "Fn::Join") return (second as string[]).join(first);
    if (intrinsic === "Fn::GetAtt" && second === "Arn") return this.#resourceArn(first);
    if (intrinsic === "Fn::GetAtt" && second === "QueueName") return this.#physicalName(first);
    if (intrinsic === "Fn::GetAtt" && second === "ApiEndpoint") return `ws://127.0.0.1:${this.webSocketPort}`;
    throw new NotModelled(`${intrinsic} ${JSON.stringify(argument)}`);
  }

  #physicalName(logicalId: string): string {
    const properties = this.#raw[logicalId]?.Properties;
    if (!properties) throw new NotModelled(`a reference to ${logicalId}`);
    const isFunction = this.#raw[logicalId]?.Type === "AWS::Lambda::Function";
    const given = isFunction
      ? properties.FunctionName
      : (properties.Name ?? properties.RoleName ?? properties.ManagedPolicyName ?? properties.StateMachineName);
    return given === undefined ? logicalId.toLowerCase() : String(this.#resolve(given));
  }

  #resourceArn(logicalId: string): string {
    const name = this.#physicalName(logicalId);
    return ARNS[this.#raw[logicalId]?.Type ?? ""]?.(name) ?? localArn("local", name);
  }
}
