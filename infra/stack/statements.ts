import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { readableKeys } from "../../shared/store/keys.ts";
import { sizeOnceResolved } from "./namespaces.ts";
import type { Options } from "./options.ts";
import type { Storage } from "./storage.ts";

/** A policy has at most 6,144 characters. CDK spreads a role's statements over several, but divides none. */
const MAX_STATEMENT_BYTES = 1800;

/** No statement if there is nothing to allow it on: IAM refuses an empty one. */
export function allow(actions: string[], resources: string[]): PolicyStatement[] {
  let bytes = 0;
  const groups: string[][] = [];
  for (const resource of new Set(resources)) {
    const index = Math.min(Math.floor(bytes / MAX_STATEMENT_BYTES), groups.length);
    groups[index] = [...(groups[index] ?? []), resource];
    bytes += sizeOnceResolved(resource) + 3;
  }
  return groups.map((group) => new PolicyStatement({ actions, resources: group }));
}

/** Lambda checks these against "*" when it attaches a function to a VPC. */
export function attachToVpc({ vpc }: Options): PolicyStatement[] {
  const actions = [
    "ec2:CreateNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:DeleteNetworkInterface",
    "ec2:AssignPrivateIpAddresses",
    "ec2:UnassignPrivateIpAddresses",
  ];
  return allow(actions, vpc ? ["*"] : []);
}

const READ_ROWS = ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query"];

function readObjects({ bucket }: Storage, patterns: string[]): PolicyStatement[] {
  return [
    ...allow(
      ["s3:GetObject"],
      patterns.map((pattern) => bucket.arnForObjects(pattern)),
    ),
    ...allow(["kms:Decrypt"], bucket.encryptionKey ? [bucket.encryptionKey.keyArn] : []),
  ];
}

/** For a function's role. It may list the whole bucket, since S3 otherwise answers 403 for a missing key. */
export function readStorage(storage: Storage, objectPatterns: string[]): PolicyStatement[] {
  return [
    ...allow(READ_ROWS, [storage.table.tableArn]),
    ...readObjects(storage, objectPatterns),
    ...allow(["s3:ListBucket"], [storage.bucket.bucketArn]),
  ];
}

/** What people's commands read of one hub namespace, or of all with "*". No kubeconfig is among it. */
export function readForCommands(storage: Storage, namespace: string): PolicyStatement[] {
  const { partitions, objects, listed } = readableKeys(namespace);
  const ofNamespace = { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": partitions } };
  return [
    new PolicyStatement({
      actions: READ_ROWS,
      resources: [storage.table.tableArn],
      conditions: namespace === "*" ? undefined : ofNamespace,
    }),
    ...readObjects(storage, objects),
    new PolicyStatement({
      actions: ["s3:ListBucket"],
      resources: [storage.bucket.bucketArn],
      conditions: { StringLike: { "s3:prefix": listed } },
    }),
  ];
}

export function writeStorage({ table, bucket }: Storage, objectPatterns: string[]): PolicyStatement[] {
  return [
    ...allow(["dynamodb:PutItem", "dynamodb:DeleteItem"], [table.tableArn]),
    ...allow(
      ["s3:PutObject"],
      objectPatterns.map((pattern) => bucket.arnForObjects(pattern)),
    ),
    ...allow(["kms:GenerateDataKey"], bucket.encryptionKey ? [bucket.encryptionKey.keyArn] : []),
  ];
}
