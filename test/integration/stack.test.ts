import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import aslValidator from "asl-validator";
import { App, type Environment, Fn, Stack, Validations } from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";
import { Repository } from "aws-cdk-lib/aws-ecr";
import { AwsSolutionsChecks } from "cdk-nag";
import { afterAll, describe, expect, test } from "vitest";
import { bundlePath, FUNCTION_NAMES, TOOL_NAMES } from "../../infra/bundles.ts";
import { type AppContext, stackFromContext } from "../../infra/context.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { Hashgate } from "../../infra/stack/hashgate.ts";
import { settings, unpackNamespaces } from "../../shared/api/settings.ts";

const dir = temporaryFolder();
afterAll(() => removeFolder(dir));

const SPOKE_ROLE = "arn:aws:iam::444455556666:role/hashgate-spoke";
const KEY = "arn:aws:kms:eu-west-1:111122223333:key/11111111-2222-3333-4444-555555555555";
const SOPS_KEY = "arn:aws:kms:eu-west-1:111122223333:key/66666666-7777-8888-9999-000000000000";
const TOPIC = "arn:aws:sns:eu-west-1:111122223333:alarms";
const PLAIN: AppContext = { hub: { eks: { name: "hub" } } };
const FULL: AppContext = {
  deploymentName: "fleet",
  hub: { kubeconfigSecretArn: "arn:aws:secretsmanager:eu-west-1:111122223333:secret:hub-abcdef" },
  namespaces: {
    shop: {
      clusterArns: ["arn:aws:eks:*:444455556666:cluster/shop-*"],
      roleArns: [SPOKE_ROLE],
      kmsKeyArns: [SOPS_KEY],
      urls: ["oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com/charts"],
    },
  },
  webhookSecretArn: "arn:aws:secretsmanager:eu-west-1:111122223333:secret:webhook-abcdef",
  vpc: { id: "vpc-0123456789abcdef0", subnetIds: ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"] },
  encryptionKeyArn: KEY,
  alarmTopicArn: TOPIC,
  notificationTopicArn: "arn:aws:sns:eu-west-1:111122223333:releases",
  sweepIntervalMinutes: 10,
  auditIntervalMinutes: 120,
  batchConcurrency: 40,
  deliverTimeoutSeconds: 300,
  memorySizeMb: 512,
  logRetentionDays: 7,
  dashboard: false,
  webhookConcurrency: 5,
  agents: true,
};

function stackOf(hashgate: unknown, env?: Environment) {
  return stackFromContext(new App({ outdir: join(dir, crypto.randomUUID()), context: { hashgate } }), env);
}

const plain = Template.fromStack(stackOf(PLAIN));
const full = Template.fromStack(stackOf(FULL));

/** Those that work with the table. */
function mainFunctions(template: Template) {
  const all = Object.values(template.findResources("AWS::Lambda::Function"));
  return FUNCTION_NAMES.map((name) => all.find(({ Properties }) => Properties.FunctionName.endsWith(`-${name}`)));
}

/** The text of an Fn::Join, with a stand-in for each reference. */
function joined(value: { "Fn::Join": [string, unknown[]] }, standIn: string): string {
  return value["Fn::Join"][1].map((part) => (typeof part === "string" ? part : standIn)).join("");
}

describe.each([
  ["without a VPC", PLAIN, plain],
  ["with a VPC and every option", FULL, full],
])("the stack %s", (_title, context, template) => {
  test("passes cfn-lint", async () => {
    const path = join(dir, `${crypto.randomUUID()}.json`);
    writeFileSync(path, JSON.stringify(template.toJSON()));
    // W3005 is a DependsOn that a reference already implies. CDK writes one for every function's role.
    const linted = promisify(execFile)("cfn-lint", ["--ignore-checks=W3005", "--template", path]);
    expect((await linted.catch((error) => ({ stdout: error.stdout || error.message }))).stdout).toBe("");
  });

  test("passes cdk-nag", () => {
    const stack = stackOf(context);
    const app = stack.node.root as App;
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    expect(() => app.synth()).not.toThrow();
  });

  test("has state machines that pass asl-validator", () => {
    const machines = Object.values(template.findResources("AWS::StepFunctions::StateMachine"));
    expect(machines).toHaveLength(2);
    for (const { Properties } of machines) {
      const text = joined(Properties.DefinitionString, "arn:aws:lambda:eu-west-1:111122223333:function:f");
      expect(aslValidator(JSON.parse(text), { checkArn: true, checkPaths: true }).errors).toEqual([]);
    }
  });

  test("gives its functions settings that they accept, and reserves no concurrency", () => {
    for (const { Properties } of mainFunctions(template)) {
      const text = joined(Properties.Environment.Variables.HASHGATE_SETTINGS, "eu-west-1");
      const namespaces = unpackNamespaces(Properties.Environment.Variables.HASHGATE_NAMESPACES);
      expect(settings.safeParse({ ...JSON.parse(text), namespaces }).error).toBeUndefined();
      expect(Properties.ReservedConcurrentExecutions).toBeUndefined();
    }
  });

  // Another id makes CloudFormation replace the resource: the state is lost, or every cluster's access entry is.
  test.each([
    ["HashgateTable096EDD2B", "AWS::DynamoDB::Table"],
    ["HashgateBucket29AF4057", "AWS::S3::Bucket"],
    ["HashgateBus036C7947", "AWS::Events::EventBus"],
    ["HashgateQueue655B095C", "AWS::SQS::Queue"],
    ["HashgateDeadLetters57343D52", "AWS::SQS::Queue"],
    ["HashgatePlannerRole93A3B26C", "AWS::IAM::Role"],
    ["HashgateDelivererRole68732A01", "AWS::IAM::Role"],
    ["HashgateForwarderPolicy02F8155B", "AWS::IAM::ManagedPolicy"],
    ["HashgateOperatorPolicy8E81387F", "AWS::IAM::ManagedPolicy"],
    ["HashgateReadOnlyPolicy79CDC241", "AWS::IAM::ManagedPolicy"],
  ])("keeps the logical id %s", (logicalId, type) => {
    expect(Object.keys(template.findResources(type))).toContain(logicalId);
  });

  test("retains the table and the bucket, and keeps them recoverable", () => {
    const retained = { DeletionPolicy: "RetainExceptOnCreate", UpdateReplacePolicy: "Retain" };
    const recovery = { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } };
    template.hasResource("AWS::DynamoDB::Table", {
      ...retained,
      DeletionPolicy: "Retain",
      Properties: Match.objectLike(recovery),
    });
    const [bucket] = Object.values(template.findResources("AWS::S3::Bucket"));
    expect(bucket).toMatchObject({ ...retained, Properties: { VersioningConfiguration: { Status: "Enabled" } } });
    const rules: { Prefix?: string; ExpirationInDays?: number }[] = bucket?.Properties.LifecycleConfiguration.Rules;
    expect(rules.filter((rule) => rule.ExpirationInDays).map((rule) => rule.Prefix)).toEqual(["scratch/"]);
  });
});

test("`cdk synth` works as cdk.json stands, with no account", async () => {
  const output = join(dir, "cdk.out");
  await promisify(execFile)("npx", ["cdk", "synth", "--quiet", "--output", output]);
  expect(readFileSync(join(output, "hashgate.template.json"), "utf8")).toContain("hashgate-deliver");
});

test("the forwarder's role keeps its logical id, and is made only for an EKS hub", () => {
  expect(Object.keys(plain.findResources("AWS::IAM::Role"))).toContain("HashgateForwarderRoleD96970F0");
  expect(Object.keys(full.findResources("AWS::IAM::Role")).join()).not.toContain("Forwarder");
});

test("both roles reach only the clusters and roles that a namespace was given", () => {
  for (const role of ["Planner", "Deliverer"]) {
    full.hasResourceProperties("AWS::IAM::Policy", {
      PolicyName: Match.stringLikeRegexp(role),
      PolicyDocument: {
        Statement: Match.arrayWith([
          { Effect: "Allow", Action: "kms:GenerateDataKey", Resource: KEY },
          { Effect: "Allow", Action: "sts:AssumeRole", Resource: SPOKE_ROLE },
          { Effect: "Allow", Action: "eks:DescribeCluster", Resource: "arn:aws:eks:*:444455556666:cluster/shop-*" },
        ]),
      },
    });
  }
  expect(JSON.stringify(plain.findResources("AWS::IAM::Policy"))).not.toContain("sts:AssumeRole");
  expect(JSON.stringify(plain.findResources("AWS::IAM::Policy"))).toContain(":cluster/hub");
});

test("no policy allows an action by wildcard, or every resource for anything but attaching to a VPC, reading alarms, listing clusters and signing in to ECR", () => {
  const statements = ["AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"]
    .flatMap((type) => [plain, full].flatMap((template) => Object.values(template.findResources(type))))
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement);
  expect(statements.flatMap(({ Action }) => Action).join()).not.toContain("*");
  const unbounded = statements
    .filter(({ Resource }) => [Resource].flat().includes("*"))
    .flatMap(({ Action }) => Action);
  expect(new Set(unbounded.map((action) => action.replace(/^ec2:.*/, "ec2")))).toEqual(
    new Set(["ec2", "cloudwatch:DescribeAlarms", "ecr:GetAuthorizationToken", "eks:ListClusters"]),
  );
});

test("alarms on a crash of either worker, which no execution fails for", () => {
  const [alarm] = Object.entries(plain.findResources("AWS::CloudWatch::Alarm")).filter(([id]) => /Crashed/.test(id));
  const watched = alarm[1].Properties.Metrics.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []);
  expect(watched.map(({ MetricName, Dimensions }) => `${MetricName} ${Dimensions[0].Value.Ref}`)).toEqual([
    expect.stringMatching(/^Errors HashgateDeliver/),
    expect.stringMatching(/^Errors HashgateAudit/),
  ]);
});

test("gives a whole core to the functions that render for every spoke", () => {
  for (const name of FUNCTION_NAMES) {
    const MemorySize = { deliver: 1024, audit: 1024, notify: 512 }[name] ?? 1769;
    plain.hasResourceProperties("AWS::Lambda::Function", { FunctionName: `hashgate-${name}`, MemorySize });
  }
});

test("lets fetch look up many hosts at once, so that a lookup that hangs delays no other", () => {
  const Environment = { Variables: { UV_THREADPOOL_SIZE: "256" } };
  plain.hasResourceProperties("AWS::Lambda::Function", { FunctionName: "hashgate-fetch", Environment });
});

test("lets all of the 100 spokes that a function contacts at once look up their names at once", () => {
  for (const { Properties } of mainFunctions(plain)) {
    // libuv gives lookups half of its threads.
    expect(Number(Properties.Environment.Variables.UV_THREADPOOL_SIZE ?? 4) / 2).toBeGreaterThan(100);
  }
});

test("runs other people's templates on x86, outside the VPC, with a role that may only write logs", () => {
  const [render] = Object.values(
    full.findResources("AWS::Lambda::Function", { Properties: { FunctionName: "fleet-render" } }),
  );
  expect(render.Properties).toMatchObject({ Architectures: ["x86_64"], Layers: [expect.anything()] });
  expect(render.Properties.VpcConfig).toBeUndefined();
  const Roles = [{ Ref: render.Properties.Role["Fn::GetAtt"][0] }];
  const policies = Object.values(full.findResources("AWS::IAM::Policy", { Properties: { Roles } }));
  const actions = policies
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
    .flatMap(({ Action }) => Action);
  expect(actions).toEqual(["logs:CreateLogStream", "logs:PutLogEvents"]);
});

test("a throttled task outwaits the longest function that could be in its way", () => {
  for (const { Properties } of Object.values(plain.findResources("AWS::StepFunctions::StateMachine"))) {
    const { Step, Work } = JSON.parse(joined(Properties.DefinitionString, "f")).States;
    for (const { Retry } of [Step, Work.ItemProcessor.States.Batch]) {
      const retry = Retry.find(({ ErrorEquals }) => ErrorEquals.includes("Lambda.TooManyRequestsException"));
      const longest = Array.from({ length: retry.MaxAttempts }, (_, attempt) =>
        Math.min(retry.IntervalSeconds * (retry.BackoffRate ?? 2) ** attempt, retry.MaxDelaySeconds),
      );
      // Full jitter halves the waits on average.
      expect(longest.reduce((sum, seconds) => sum + seconds) / 2).toBeGreaterThan(15 * 60);
    }
  }
});

test("each option reaches the template", () => {
  const VpcConfig = { SubnetIds: FULL.vpc?.subnetIds };
  for (const { Properties } of mainFunctions(full)) {
    expect(Properties.MemorySize).toBe(512);
    expect(Properties.VpcConfig?.SubnetIds).toEqual(
      Properties.FunctionName === "fleet-view" ? undefined : VpcConfig.SubnetIds,
    );
  }
  full.hasResourceProperties("AWS::Lambda::Function", { FunctionName: "fleet-fetch", VpcConfig });
  full.hasResourceProperties("AWS::Lambda::Function", {
    FunctionName: "fleet-webhook",
    ReservedConcurrentExecutions: 5,
  });
  const withSopsKey = Object.entries(full.findResources("AWS::IAM::Policy")).filter(([, policy]) =>
    JSON.stringify(policy).includes(SOPS_KEY),
  );
  expect(withSopsKey.map(([id]) => id)).toEqual([expect.stringContaining("Fetch")]);
  full.resourceCountIs("AWS::Lambda::Url", 1);
  plain.resourceCountIs("AWS::Lambda::Url", 0);
  expect(JSON.stringify(full.toJSON())).toContain(":ecr:eu-west-1:111122223333:repository/charts/*");
  full.hasResourceProperties("AWS::Lambda::Function", { FunctionName: "fleet-deliver", Timeout: 300 });
  full.hasResourceProperties("AWS::DynamoDB::Table", { SSESpecification: { KMSMasterKeyId: KEY } });
  full.allResourcesProperties("AWS::CloudWatch::Alarm", { AlarmActions: [TOPIC] });
  full.hasResourceProperties("AWS::Events::Rule", { ScheduleExpression: "rate(10 minutes)" });
  full.hasResourceProperties("AWS::Events::Rule", { ScheduleExpression: "rate(2 hours)" });
  full.hasResourceProperties("AWS::Lambda::EventInvokeConfig", {
    MaximumEventAgeInSeconds: 600,
    MaximumRetryAttempts: 0,
  });
  full.hasResourceProperties("AWS::Logs::LogGroup", { RetentionInDays: 7 });
  full.resourceCountIs("AWS::CloudWatch::Dashboard", 0);
  plain.resourceCountIs("AWS::CloudWatch::Dashboard", 1);
  expect(JSON.stringify(full.toJSON())).toContain('MaxConcurrency\\":40');
});

test.each([
  [{ hub: { name: "hub" } }, /give \{"eks"/],
  [{ hub: { eks: { name: "a b" } } }, /hub/],
  [{ sweepMinutes: 1 }, /sweepMinutes/],
  [{ deploymentName: "My Fleet" }, /deploymentName is "My Fleet"/],
  [{ batchConcurrency: 41 }, /batchConcurrency is 41/],
  [{ sweepIntervalMinutes: 0 }, /sweepInterval/],
  [{ deliverTimeoutSeconds: 30 }, /deliverTimeout in seconds is 30/],
  [{ namespaces: {} }, /namespaces is empty/],
  [{ namespaces: { shop: { clusterArns: ["shop-1"] } } }, /namespaces.shop.clusterArns contains "shop-1"/],
  [{ namespaces: { shop: { kmsKeyArns: ["alias/shop"] } } }, /kmsKeyArns contains "alias\/shop"/],
  [{ webhookConcurrency: 5 }, /webhookConcurrency needs a webhookSecret/],
])("synthesis refuses a mistake and names it: case %$", (mistake, message) => {
  expect(() => stackOf({ ...PLAIN, ...mistake })).toThrow(message);
});

test("lets plan and step come round again, which Lambda would otherwise stop as a loop", () => {
  const looping = mainFunctions(full).filter(({ Properties }) => Properties.RecursiveLoop === "Allow");
  expect(looping.map(({ Properties }) => Properties.FunctionName)).toEqual(
    expect.arrayContaining(["fleet-plan", "fleet-step"]),
  );
});

describe("with namespaces that are given in code", () => {
  function templateWith(namespacesIn: (stack: Stack) => object): Template {
    const stack = new Stack(new App({ outdir: join(dir, crypto.randomUUID()) }), "Fleet");
    new Hashgate(stack, "Hashgate", { hub: { eks: { name: "hub" } }, namespaces: namespacesIn(stack) });
    return Template.fromStack(stack);
  }
  const clusterArn = (team: number, index: number) =>
    `arn:aws:eks:eu-west-1:${444455550000 + team * 37}:cluster/team-${team}-${index}`;
  const teams = (count: number, clusters: number) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, team) => [
        `team-${team}`,
        {
          clusterArns: Array.from({ length: clusters }, (_, index) => clusterArn(team, index)),
          urls: [`https://git.example.test/team-${team}`],
        },
      ]),
    );

  test("60 teams and 540 clusters stay within the limits of Lambda, IAM and CloudFormation", () => {
    const template = templateWith(() => teams(60, 9));
    const resolved = (_key: string, value) => {
      if (value?.["Fn::Join"]) return joined(value, "x".repeat(40));
      return value?.Ref || value?.["Fn::GetAtt"] ? "x".repeat(80) : value;
    };
    const sizeOf = (value: object) => JSON.stringify(value, resolved).length;
    for (const { Properties } of Object.values(template.findResources("AWS::Lambda::Function")))
      expect(sizeOf(Properties.Environment ?? {}), Properties.FunctionName).toBeLessThan(4096);
    for (const [type, limit] of [
      ["AWS::IAM::Policy", 10_240],
      ["AWS::IAM::ManagedPolicy", 6144],
    ] as const)
      for (const [id, { Properties }] of Object.entries(template.findResources(type)))
        expect(sizeOf(Properties.PolicyDocument), id).toBeLessThan(limit);
    const managed = Object.values(template.findResources("AWS::IAM::ManagedPolicy"));
    for (const role of Object.keys(template.findResources("AWS::IAM::Role")))
      expect(
        managed.filter(({ Properties }) => Properties.Roles?.some(({ Ref }) => Ref === role)).length,
      ).toBeLessThanOrEqual(10);
    expect(JSON.stringify(template.toJSON(), null, 1).length).toBeLessThan(1_000_000);
    const [{ Properties }] = mainFunctions(template);
    expect(unpackNamespaces(Properties.Environment.Variables.HASHGATE_NAMESPACES)).toMatchObject(teams(60, 9));
  });

  test("more are refused with the limit that they pass", () => {
    expect(() => templateWith(() => teams(100, 5))).toThrow("CloudFormation allows 500 in a stack");
    expect(() => templateWith(() => teams(10, 100))).toThrow("an IAM role's policies have room for");
    const tokens = Array.from({ length: 70 }, (_, index) => Fn.importValue(`cluster-${index}`));
    expect(() => templateWith(() => ({ shop: { clusterArns: tokens } }))).toThrow("Lambda's environment has room for");
  });

  test("a repository's own address gives the right to pull from it, and a rule for its pushes", () => {
    const template = templateWith((stack) => ({
      shop: { urls: [`oci://${new Repository(stack, "Charts").repositoryUri}`] },
    }));
    expect(JSON.stringify(template.findResources("AWS::IAM::Policy"))).toContain("ecr:BatchGetImage");
    template.hasResourceProperties("AWS::Events::Rule", { EventPattern: { source: ["aws.ecr"] } });
  });
});

test.each([...FUNCTION_NAMES, ...TOOL_NAMES])("the built %s bundle loads and exports a handler", (name) => {
  expect(createRequire(import.meta.url)(bundlePath(name)).handler).toBeTypeOf("function");
});

test("has a gateway for agents only when asked, throttles it, and lets its function read no key", () => {
  plain.resourceCountIs("AWS::ApiGatewayV2::Api", 0);
  const throttle = { ThrottlingRateLimit: Match.anyValue(), ThrottlingBurstLimit: Match.anyValue() };
  full.hasResourceProperties("AWS::ApiGatewayV2::Stage", {
    DefaultRouteSettings: throttle,
    RouteSettings: { $connect: throttle },
  });
  const [, policy] = Object.entries(full.findResources("AWS::IAM::Policy")).find(([id]) => /relay/i.test(id));
  const actions = policy.Properties.PolicyDocument.Statement.flatMap(({ Action }) => Action);
  expect(actions.filter((action) => !action.startsWith("logs:")).sort()).toEqual([
    "dynamodb:GetItem",
    "dynamodb:PutItem",
    "events:PutEvents",
    "execute-api:ManageConnections",
    "kms:Decrypt",
  ]);
});
