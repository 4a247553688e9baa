import { Duration, Token } from "aws-cdk-lib";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import { namespaceName } from "../../shared/api/common.ts";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import type { Settings } from "../../shared/api/settings.ts";
import { eksCluster } from "../../shared/api/spoke.ts";
import { isUrlPrefix } from "../../shared/api/urls.ts";
import type { EksHub, HashgateProps } from "./props.ts";

type Undefaulted =
  | "hub"
  | "vpc"
  | "vpcSubnets"
  | "securityGroups"
  | "encryptionKey"
  | "alarmTopic"
  | "notificationTopic"
  | "webhookSecret"
  | "webhookConcurrency"
  | "memorySizeMb";

/** The props, checked and with their defaults. */
export type Options = Pick<HashgateProps, Undefaulted> &
  Required<Omit<HashgateProps, Undefaulted | "namespaces">> &
  Pick<Settings, "namespaces">;

export function resolveOptions(props: HashgateProps): Options {
  const grants = Object.entries(props.namespaces ?? { [DEFAULT_HUB_NAMESPACE]: {} });
  const options = {
    ...props,
    deploymentName: props.deploymentName ?? "hashgate",
    namespaces: Object.fromEntries(
      grants.map(([name, { roleArns = [], clusterArns = [], ...lists }]) => [
        name,
        { roleArns, clusterArns, ...lists },
      ]),
    ),
    sweepInterval: props.sweepInterval ?? Duration.minutes(5),
    auditInterval: props.auditInterval ?? Duration.hours(1),
    historyRetention: props.historyRetention ?? Duration.days(400),
    batchConcurrency: props.batchConcurrency ?? 6,
    deliverTimeout: props.deliverTimeout ?? Duration.minutes(2),
    logRetention: props.logRetention ?? RetentionDays.ONE_MONTH,
    dashboard: props.dashboard ?? true,
    agents: props.agents ?? false,
  };
  checkNamespaces(options.namespaces);
  checkDeploymentName(options.deploymentName);
  checkLimits(options);
  if ("eks" in options.hub) checkEksHub(options.hub.eks);
  return options;
}

export function checkDeploymentName(deploymentName: string): void {
  // A role's name, which also includes the region, has at most 64 characters.
  if (!/^[a-z][a-z0-9-]{0,31}$/.test(deploymentName) || deploymentName === "default") {
    throw new Error(
      `deploymentName is "${deploymentName}". Use at most 32 lower-case letters, digits and hyphens, and not "default".`,
    );
  }
}

function checkLimits(options: Options): void {
  const { batchConcurrency, vpc, vpcSubnets, securityGroups } = options;
  checkRange("batchConcurrency", batchConcurrency, 1, 40);
  if (options.memorySizeMb !== undefined) checkRange("memorySizeMb", options.memorySizeMb, 128, 10_240);
  checkRange("sweepInterval in minutes", options.sweepInterval.toMinutes({ integral: false }), 1, 60);
  checkRange("historyRetention in days", options.historyRetention.toDays({ integral: false }), 1, 7300);
  checkRange("auditInterval in minutes", options.auditInterval.toMinutes({ integral: false }), 1, 525_600);
  // deliver starts no spoke in its last 45 seconds, so a shorter timeout would deliver nothing.
  checkRange("deliverTimeout in seconds", options.deliverTimeout.toSeconds({ integral: false }), 60, 900);
  if (options.webhookConcurrency !== undefined) checkRange("webhookConcurrency", options.webhookConcurrency, 1, 1000);
  if (options.webhookConcurrency && !options.webhookSecret)
    throw new Error("webhookConcurrency needs a webhookSecret. Give one.");
  if (!vpc && (vpcSubnets || securityGroups)) throw new Error("vpcSubnets and securityGroups need a vpc. Give one.");
}

function checkRange(name: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  throw new Error(`${name} is ${value}. Use a whole number from ${min} to ${max}.`);
}

function checkNamespaces(namespaces: Options["namespaces"]): void {
  if (Object.keys(namespaces).length === 0) throw new Error("namespaces is empty. Name one, or leave the prop out.");
  for (const [name, { roleArns, clusterArns, kmsKeyArns = [], urls = [], spokesFrom = [] }] of Object.entries(
    namespaces,
  )) {
    const owner = spokesFrom.find((other) => !Object.hasOwn(namespaces, other));
    if (owner !== undefined) throw new Error(`namespaces.${name}.spokesFrom contains "${owner}", which is not served.`);
    if (!namespaceName.safeParse(name).success) throw new Error(`namespaces: "${name}" is not a namespace's name.`);
    checkArns(`namespaces.${name}.roleArns`, roleArns, /^arn:[^:]+:iam::[^:]+:role\/./, "iam::ACCOUNT:role/NAME");
    const clusterArn = /^arn:[^:]+:eks:[^:]+:[^:]+:cluster\/./;
    checkArns(`namespaces.${name}.clusterArns`, clusterArns, clusterArn, "eks:REGION:ACCOUNT:cluster/NAME");
    checkArns(
      `namespaces.${name}.kmsKeyArns`,
      kmsKeyArns,
      /^arn:[^:]+:kms:[^:]+:[^:]+:key\/./,
      "kms:REGION:ACCOUNT:key/ID",
    );
    const wrong = urls.find((url) => !Token.isUnresolved(url) && !isUrlPrefix(url));
    if (wrong !== undefined) {
      throw new Error(
        `namespaces.${name}.urls contains "${wrong}". Write it as https://HOST/PATH, ssh://HOST/PATH or oci://HOST/PATH.`,
      );
    }
  }
}

function checkArns(prop: string, arns: string[], shape: RegExp, example: string): void {
  const wrong = arns.find((arn) => !Token.isUnresolved(arn) && !shape.test(arn));
  if (wrong !== undefined) throw new Error(`${prop} contains "${wrong}". Write it as arn:aws:${example}.`);
}

/** The functions check this too, but only once they are deployed. */
function checkEksHub(hub: EksHub): void {
  for (const field of ["name", "region", "roleArn"] as const) {
    const value = hub[field];
    if (value === undefined || Token.isUnresolved(value) || eksCluster.shape[field].safeParse(value).success) continue;
    throw new Error(`hub.eks.${field} is "${value}", which is not a valid ${field}.`);
  }
}
