import * as z from "zod";

/** A property that is known to change nothing that a local run could observe. */
const inert = z.unknown().optional();
const list = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
const conditions = z.record(z.string(), z.record(z.string(), list));

const statement = z.strictObject({
  Sid: inert,
  Effect: z.literal("Allow"),
  Action: list,
  Resource: list,
  Condition: z
    .partialRecord(z.enum(["StringEquals", "StringLike", "ForAllValues:StringLike"]), z.record(z.string(), list))
    .optional(),
});
const policyDocument = z.strictObject({ Version: inert, Statement: z.array(statement) });
const resourcePolicy = z.strictObject({
  Version: inert,
  Statement: z.array(
    z.union([
      statement.extend({ Principal: z.strictObject({ Service: z.string() }), Condition: conditions.optional() }),
      // Refuses plain HTTP, which is all that loopback speaks.
      z.object({
        Effect: z.literal("Deny"),
        Condition: z.strictObject({ Bool: z.strictObject({ "aws:SecureTransport": z.literal("false") }) }),
      }),
    ]),
  ),
});

const throttle = z.strictObject({ ThrottlingRateLimit: z.number(), ThrottlingBurstLimit: z.int() });

/** Every resource type and property that the runner understands. Anything else stops it. */
export const resourceSchemas = {
  "AWS::ApiGatewayV2::Api": z.strictObject({
    Name: z.string(),
    ProtocolType: z.literal("WEBSOCKET"),
    RouteSelectionExpression: inert,
  }),
  "AWS::ApiGatewayV2::Integration": z.strictObject({
    ApiId: inert,
    IntegrationType: z.literal("AWS_PROXY"),
    IntegrationUri: z.string(),
  }),
  "AWS::ApiGatewayV2::Route": z.strictObject({
    ApiId: inert,
    RouteKey: z.enum(["$connect", "$default"]),
    Target: inert,
  }),
  "AWS::ApiGatewayV2::Stage": z.strictObject({
    ApiId: z.string(),
    StageName: z.string(),
    AutoDeploy: z.literal(true),
    DefaultRouteSettings: throttle,
    RouteSettings: z.strictObject({ $connect: throttle }),
  }),
  "AWS::CloudWatch::Alarm": inert,
  "AWS::CloudWatch::Dashboard": inert,
  "AWS::DynamoDB::Table": z.strictObject({
    AttributeDefinitions: z.array(
      z.strictObject({ AttributeName: z.string(), AttributeType: z.enum(["S", "N", "B"]) }),
    ),
    KeySchema: z.array(z.strictObject({ AttributeName: z.string(), KeyType: z.enum(["HASH", "RANGE"]) })),
    BillingMode: z.literal("PAY_PER_REQUEST"),
    DeletionProtectionEnabled: inert,
    PointInTimeRecoverySpecification: inert,
    SSESpecification: inert,
  }),
  "AWS::Events::EventBus": z.strictObject({ Name: z.string() }),
  "AWS::Events::Rule": z.union([
    z.strictObject({
      State: z.literal("ENABLED"),
      EventBusName: z.string().optional(),
      EventPattern: z.strictObject({
        source: z.array(z.string()),
        "detail-type": z.array(z.string()),
        detail: z.record(z.string(), z.array(z.string())).optional(),
      }),
      Targets: z.array(z.strictObject({ Id: inert, Arn: z.string(), DeadLetterConfig: inert })),
    }),
    z.strictObject({
      State: z.literal("ENABLED"),
      ScheduleExpression: z.string().regex(/^rate\(\d+ (minute|hour|day)s?\)$/),
      Targets: z.tuple([z.strictObject({ Id: inert, Arn: z.string(), Input: z.string() })]),
    }),
  ]),
  "AWS::IAM::ManagedPolicy": z.strictObject({
    PolicyDocument: policyDocument,
    ManagedPolicyName: z.string().optional(),
    Description: inert,
    Path: inert,
  }),
  "AWS::IAM::Policy": z.strictObject({ PolicyDocument: policyDocument, Roles: list, PolicyName: inert }),
  "AWS::IAM::Role": z.strictObject({ RoleName: z.string().optional(), AssumeRolePolicyDocument: inert }),
  "AWS::Lambda::Alias": z.strictObject({
    Name: z.string(),
    FunctionName: z.string(),
    FunctionVersion: z.literal("$LATEST"),
  }),
  // The runner invokes a schedule's target at once, and once.
  "AWS::Lambda::EventInvokeConfig": z.strictObject({
    FunctionName: z.string(),
    Qualifier: z.literal("$LATEST"),
    MaximumRetryAttempts: z.literal(0),
    MaximumEventAgeInSeconds: inert,
  }),
  "AWS::Lambda::EventSourceMapping": z.strictObject({
    EventSourceArn: z.string(),
    FunctionName: z.string(),
    BatchSize: z.int().max(10),
    FunctionResponseTypes: z.tuple([z.literal("ReportBatchItemFailures")]),
    ScalingConfig: z.strictObject({ MaximumConcurrency: z.int() }),
  }),
  "AWS::Lambda::Function": z.strictObject({
    FunctionName: z.string(),
    Code: z.strictObject({ S3Bucket: inert, S3Key: z.string() }),
    Handler: z.literal("index.handler"),
    Runtime: z.literal("nodejs24.x"),
    Role: z.string(),
    Timeout: z.int(),
    MemorySize: z.int(),
    // The runner stops no loop, and limits no function's concurrency.
    RecursiveLoop: z.literal("Allow").optional(),
    ReservedConcurrentExecutions: z.int().optional(),
    Environment: z.strictObject({ Variables: z.record(z.string(), z.string()) }),
    Architectures: inert,
    // The only layer contains Helm and Kustomize, which the runner takes from the PATH.
    Layers: z.tuple([z.string()]).optional(),
    Description: inert,
    LoggingConfig: z.strictObject({ LogGroup: inert }).optional(),
  }),
  "AWS::Lambda::LayerVersion": inert,
  "AWS::Lambda::Permission": z.union([
    z.strictObject({
      Action: z.literal("lambda:InvokeFunction"),
      Principal: z.enum(["events.amazonaws.com", "apigateway.amazonaws.com"]),
      FunctionName: z.string(),
      SourceArn: z.string(),
    }),
    z.strictObject({
      Action: z.enum(["lambda:InvokeFunction", "lambda:InvokeFunctionUrl"]),
      Principal: z.literal("*"),
      FunctionName: z.string(),
      FunctionUrlAuthType: inert,
      InvokedViaFunctionUrl: inert,
    }),
  ]),
  // Nothing listens for it. A test invokes the function with the request that Lambda would make.
  "AWS::Lambda::Url": z.strictObject({ AuthType: z.literal("NONE"), TargetFunctionArn: z.string() }),
  "AWS::Logs::LogGroup": inert,
  "AWS::S3::Bucket": z.strictObject({
    BucketEncryption: inert,
    // Its rules count in days.
    LifecycleConfiguration: inert,
    PublicAccessBlockConfiguration: inert,
    // No call that the runner answers can name a version.
    VersioningConfiguration: inert,
  }),
  "AWS::S3::BucketPolicy": z.strictObject({ Bucket: z.string(), PolicyDocument: resourcePolicy }),
  "AWS::SQS::Queue": z.strictObject({
    VisibilityTimeout: z.int().optional(),
    MessageRetentionPeriod: z.int().optional(),
    RedrivePolicy: z.strictObject({ deadLetterTargetArn: z.string(), maxReceiveCount: z.int() }).optional(),
    SqsManagedSseEnabled: inert,
  }),
  "AWS::SQS::QueuePolicy": z.strictObject({ Queues: list, PolicyDocument: resourcePolicy }),
  "AWS::SSM::Parameter": z.strictObject({
    Name: z.string(),
    Value: z.string(),
    Type: z.literal("String"),
    Description: inert,
  }),
  "AWS::StepFunctions::StateMachine": z.strictObject({
    StateMachineName: z.string(),
    DefinitionString: z.string(),
    RoleArn: z.string(),
  }),
};

export type ResourceType = keyof typeof resourceSchemas;
export type Statement = z.infer<typeof statement>;

export interface Resource<T extends ResourceType> {
  logicalId: string;
  /** What `Ref` gives. */
  name: string;
  arn: string;
  properties: z.infer<(typeof resourceSchemas)[T]>;
}
