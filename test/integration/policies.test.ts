import { afterAll, describe, expect, it } from "vitest";
import { isAllowed, principalOfPolicy, principalOfRole } from "../../infra/local/aws/iam.ts";
import { synthesize } from "../../infra/local/synthesize.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { apisKey, auditId, auditKey, blobKey, credentialsKey } from "../../shared/store/keys.ts";

const dir = temporaryFolder();
afterAll(() => removeFolder(dir));

const template = synthesize({ namespaces: { hashgate: {}, credentials: {} } }, dir);
const bucket = template.find("AWS::S3::Bucket").arn;
const NAMESPACES = ["hashgate", "credentials"];
const KUBECONFIGS = NAMESPACES.map((namespace) => credentialsKey({ namespace, name: "prod" }, 1, "nonce"));

function roleOf(name: string) {
  const { Role } = template.find("AWS::Lambda::Function", `hashgate-${name}`).properties;
  return principalOfRole(template, name, Role);
}

const may = (principal, action: string, key: string) => isAllowed(principal, { action, resource: `${bucket}/${key}` });
const mayList = (principal, prefix: string) =>
  isAllowed(principal, { action: "s3:ListBucket", resource: bucket, context: { "s3:prefix": prefix } });
const actionsOf = ({ statements }) => new Set(statements.flatMap(({ Action }) => Action));

describe.each(template.all("AWS::IAM::ManagedPolicy").map(({ logicalId }) => logicalId))("the policy %s", (id) => {
  const holder = principalOfPolicy(template, id, id);

  it("neither reads nor lists a kubeconfig, in any version", () => {
    expect(KUBECONFIGS.filter((key) => may(holder, "s3:GetObject", key))).toEqual([]);
    const prefixes = KUBECONFIGS.flatMap((key) => Array.from(key, (_, length) => key.slice(0, length)));
    expect(prefixes.filter((prefix) => mayList(holder, prefix))).toEqual([]);
    expect([...actionsOf(holder)].join()).not.toMatch(/Version|secretsmanager|sts:|logs:|states:|lambda:(?!Invoke)/);
  });
});

it.each(["OperatorPolicy", "ReadOnlyPolicy"])("%s reads what the commands need, in every namespace", (id) => {
  const holder = principalOfPolicy(template, id, id);
  for (const namespace of NAMESPACES) {
    const render = blobKey({ namespace, name: "shop" }, "renders", 1, "v1:0");
    for (const key of [render, apisKey(namespace, "v1:0"), auditKey(auditId(namespace, "nonce"), "done")])
      expect(may(holder, "s3:GetObject", key), key).toBe(true);
    expect(mayList(holder, render)).toBe(true);
  }
});

it("runs `view` under a role that only reads, and reaches no kubeconfig and no cluster", () => {
  const role = roleOf("view");
  expect([...actionsOf(role)].sort()).toEqual([
    ...["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Query"],
    ...["lambda:InvokeFunction", "logs:CreateLogStream", "logs:PutLogEvents", "s3:GetObject", "s3:ListBucket"],
  ]);
  expect(KUBECONFIGS.filter((key) => may(role, "s3:GetObject", key))).toEqual([]);
  const invoked = role.statements.filter(({ Action }) => Action.includes("lambda:InvokeFunction"));
  expect(invoked.flatMap(({ Resource }) => Resource)).toEqual(
    ["render", "keys"].map((name) => expect.stringMatching(`:hashgate-${name}$`)),
  );
});

it("does not let `deliver` replace a kubeconfig", () => {
  expect(KUBECONFIGS.filter((key) => may(roleOf("deliver"), "s3:PutObject", key))).toEqual([]);
});
