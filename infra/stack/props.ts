import type { Duration } from "aws-cdk-lib";
import type { ISecurityGroup, IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import type { ITopic } from "aws-cdk-lib/aws-sns";

export interface EksHub {
  /** The cluster's name in EKS. */
  readonly name: string;
  /** @default the stack's region */
  readonly region?: string;
  /**
   * A role to assume first, such as one in the cluster's own account.
   * @default the functions sign in as themselves
   */
  readonly roleArn?: string;
  /** @default none */
  readonly externalId?: string;
}

/** What the Spokes and Bundles of one hub namespace may use. An ARN may contain `*`. */
export interface NamespaceGrant {
  /**
   * The roles that a Spoke may name in `spec.eks.roleArn`.
   * @default none
   */
  readonly roleArns?: string[];
  /**
   * The EKS clusters that a Spoke may name.
   * @default none: only Spokes with a kubeconfig work
   */
  readonly clusterArns?: string[];
  /**
   * The address prefixes that its Bundles may use, redirects included, such as `https://github.com/acme`,
   * `ssh://github.com/acme` or `oci://ghcr.io/acme`. A host may be `*` or begin with `*.`, and a port may be `*`.
   * @default none
   */
  readonly urls?: string[];
  /**
   * The KMS keys with which its Bundles may decrypt SOPS files.
   * @default none
   */
  readonly kmsKeyArns?: string[];
  /**
   * The hub namespaces whose SpokeGrants it accepts. Whoever can grant it a Spoke can receive its Bundles' content.
   * @default the first of `namespaces`
   */
  readonly spokesFrom?: string[];
}

export interface HashgateProps {
  /** An EKS cluster, or a secret whose text is a kubeconfig with embedded credentials. */
  readonly hub: { readonly eks: EksHub } | { readonly kubeconfigSecret: ISecret };
  /**
   * Names the functions, the event bus and the roles. The command line takes it as `--deployment`.
   * Changing it replaces the roles that clusters trust.
   * @default "hashgate"
   */
  readonly deploymentName?: string;
  /**
   * The hub namespaces to serve.
   * @default { hashgate: {} }
   */
  readonly namespaces?: Record<string, NamespaceGrant>;
  /**
   * For clusters with private endpoints.
   * @default the functions run outside any VPC
   */
  readonly vpc?: IVpc;
  /** @default the private subnets of `vpc` */
  readonly vpcSubnets?: SubnetSelection;
  /** @default one new group that allows all outbound traffic, if there is a `vpc` */
  readonly securityGroups?: ISecurityGroup[];
  /**
   * Encrypts the table and the bucket.
   * @default keys that AWS manages
   */
  readonly encryptionKey?: IKey;
  /**
   * Is notified when an alarm goes off and when it clears.
   * @default alarms notify nobody
   */
  readonly alarmTopic?: ITopic;
  /**
   * Is notified of every Bundle's transitions, in the form that Amazon Q's chat integration shows.
   * @default they go to the event bus, the hub and each Bundle's own `notifications`
   */
  readonly notificationTopic?: ITopic;
  /**
   * Makes a public address for GitHub's and GitLab's webhooks. The secret's text is what they sign with.
   * @default no address: the sweep finds new commits
   */
  readonly webhookSecret?: ISecret;
  /**
   * Reserves this much of the account's Lambda concurrency for the webhook, and holds it to that, so that a flood of
   * requests cannot starve the other functions. Lambda refuses it in an account whose limit is 100 or less.
   * @default it shares the account's concurrency
   */
  readonly webhookConcurrency?: number;
  /**
   * Makes a public WebSocket address, which agents on clusters that the functions cannot reach dial out to.
   * @default false
   */
  readonly agents?: boolean;
  /**
   * How often to look for new commits and versions, lost events, due retries and dead executions. Whole minutes, an hour at most.
   * @default 5 minutes
   */
  readonly sweepInterval?: Duration;
  /**
   * How often to look for drift on the spokes. Whole minutes.
   * @default 1 hour
   */
  readonly auditInterval?: Duration;
  /**
   * How long the record of revisions, approvals, pauses and the like is kept. Whole days.
   * @default 400 days
   */
  readonly historyRetention?: Duration;
  /**
   * How many batches of spokes one rollout or audit works on at once, from 1 to 40.
   * @default 6, which fits an account whose Lambda concurrency is 10
   */
  readonly batchConcurrency?: number;
  /**
   * How long one batch may take, from 1 to 15 minutes. A batch that is killed keeps its spokes leased for this long and 90 s more.
   * @default 2 minutes
   */
  readonly deliverTimeout?: Duration;
  /**
   * The memory of each function but `fetch`, `render`, `webhook` and `relay`. Lambda gives processor time in proportion.
   * @default 1024 for `deliver` and `audit`, 512 for `notify`, and 1769, which is one core, for the others
   */
  readonly memorySizeMb?: number;
  /** @default one month */
  readonly logRetention?: RetentionDays;
  /**
   * Whether to make a CloudWatch dashboard.
   * @default true
   */
  readonly dashboard?: boolean;
}
