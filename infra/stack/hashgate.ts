import { RemovalPolicy } from "aws-cdk-lib";
import type { IAlarm } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { type ISecurityGroup, SecurityGroup } from "aws-cdk-lib/aws-ec2";
import type { IEventBus } from "aws-cdk-lib/aws-events";
import type { IManagedPolicy, IRole } from "aws-cdk-lib/aws-iam";
import { type ILogGroup, LogGroup } from "aws-cdk-lib/aws-logs";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import { Construct } from "constructs";
import { createCommandLineAccess, createForwarderAccess } from "./access.ts";
import { acknowledgeFindings } from "./acknowledgements.ts";
import { createAgentGateway } from "./agents.ts";
import { createFunctions } from "./functions.ts";
import { createLoop } from "./machine.ts";
import { createAlarms, createDashboard } from "./monitoring.ts";
import type { NamespacePolicies } from "./namespace-access.ts";
import { resolveOptions } from "./options.ts";
import type { HashgateProps } from "./props.ts";
import { createEcrRule, createWebhook } from "./pushes.ts";
import { createRoles } from "./roles.ts";
import { createStorage } from "./storage.ts";
import { createToolFunctions } from "./tool-functions.ts";
import { createIntake, createSchedules } from "./triggers.ts";

/** One deployment of hashgate: everything of it that runs on AWS. */
export class Hashgate extends Construct {
  readonly table: ITable;
  readonly bucket: IBucket;
  readonly bus: IEventBus;
  /** Of all the functions. */
  readonly logGroup: ILogGroup;
  /** Runs the functions that plan, audit and serve commands. The hub and the spokes must trust it. */
  readonly plannerRole: IRole;
  /** Runs `deliver`. The hub and the spokes must trust it. */
  readonly delivererRole: IRole;
  /** For EKS Pod Identity. Only when the hub is an EKS cluster of this account. */
  readonly forwarderRole: IRole | undefined;
  /** What the forwarder needs, for a role of your own. */
  readonly forwarderPolicy: IManagedPolicy;
  /** Allows every command. */
  readonly operatorPolicy: IManagedPolicy;
  /** Allows the commands that only read. It can read the Secret values in revisions, but no kubeconfig. */
  readonly readOnlyPolicy: IManagedPolicy;
  /** Allows `status`, `why`, `history`, `render` and `diff`, with no way to a secret value or a kubeconfig. */
  readonly viewerPolicy: IManagedPolicy;
  /** The same three for each hub namespace alone, by its name. */
  readonly namespacePolicies: Record<string, NamespacePolicies>;
  /** The functions' groups, for clusters to admit. Empty without a VPC. */
  readonly securityGroups: ISecurityGroup[];
  readonly alarms: IAlarm[];
  /** Where GitHub and GitLab are to send pushes. Only with a `webhookSecret`. */
  readonly webhookUrl: string | undefined;

  constructor(scope: Construct, id: string, props: HashgateProps) {
    super(scope, id);
    const options = resolveOptions(props);
    const { deploymentName, batchConcurrency, vpc } = options;
    const storage = createStorage(this, options);
    const logGroup = new LogGroup(this, "Logs", {
      retention: options.logRetention,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const securityGroups = options.securityGroups ?? (vpc && [new SecurityGroup(this, "SecurityGroup", { vpc })]);
    const tools = createToolFunctions(this, options, { logGroup, securityGroups });
    const roles = createRoles(this, options, storage, logGroup, tools);
    const agents = createAgentGateway(this, options, { storage, roles, logGroup });
    const agentUrl = agents?.url;
    const functions = {
      ...createFunctions(this, options, { storage, roles, logGroup, securityGroups, agentUrl }),
      ...tools,
    };
    const rolloutMachine = createLoop(this, "RolloutLoop", {
      stateMachineName: `${deploymentName}-rollout`,
      step: functions.step,
      worker: functions.deliver,
      // The next step sees from the table what a failed batch left undone.
      batchRetries: 0,
      batchConcurrency,
    });
    const auditMachine = createLoop(this, "AuditLoop", {
      stateMachineName: `${deploymentName}-audit`,
      step: functions.audit,
      worker: functions.audit,
      batchRetries: 2,
      batchConcurrency,
    });
    const intake = createIntake(this, options, functions);
    createSchedules(this, options, functions);
    createEcrRule(this, options, intake);
    const webhook = createWebhook(this, options, intake, logGroup);
    const { namespacePolicies, ...commandLine } = createCommandLineAccess(this, options, {
      storage,
      functions,
      agentUrl,
    });
    const forwarder = createForwarderAccess(this, options, intake.bus);
    const watched = { ...intake, functions, rolloutMachine, auditMachine };
    const alarms = createAlarms(this, options, watched);
    if (options.dashboard) createDashboard(this, options, watched, alarms);
    acknowledgeFindings({
      bucket: storage.bucket,
      functions: [
        ...Object.values(functions),
        ...[webhook?.receiver, agents?.relay].filter((each) => each !== undefined),
      ],
      machines: [rolloutMachine, auditMachine],
      roles: [...Object.values(roles), ...[tools.fetch.role, agents?.relay.role].filter((each) => each !== undefined)],
      commandLinePolicies: [commandLine, ...Object.values(namespacePolicies)].flatMap((each) => Object.values(each)),
    });

    this.table = storage.table;
    this.bucket = storage.bucket;
    this.bus = intake.bus;
    this.logGroup = logGroup;
    this.plannerRole = roles.planner;
    this.delivererRole = roles.deliverer;
    this.forwarderRole = forwarder.forwarderRole;
    this.forwarderPolicy = forwarder.forwarderPolicy;
    this.operatorPolicy = commandLine.operatorPolicy;
    this.readOnlyPolicy = commandLine.readOnlyPolicy;
    this.viewerPolicy = commandLine.viewerPolicy;
    this.namespacePolicies = namespacePolicies;
    this.securityGroups = securityGroups ?? [];
    this.alarms = alarms;
    this.webhookUrl = webhook?.url;
  }
}
