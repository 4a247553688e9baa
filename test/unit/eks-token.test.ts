import { execFileSync, spawnSync } from "node:child_process";
import { STSClient } from "@aws-sdk/client-sts";
import { expect, test } from "vitest";
import { eksToken } from "../../shared/aws/eks-token.ts";
import { clusterRefusal } from "../../shared/aws/grants.ts";

const hasAwsCli = !spawnSync("aws", ["--version"]).error;
const credentials = { accessKeyId: "AKIDEXAMPLE", secretAccessKey: "not/a+secret", sessionToken: "a/session+token==" };

function partsOf(token: string) {
  const [prefix, encoded = ""] = token.split(".");
  const url = new URL(Buffer.from(encoded, "base64url").toString());
  return {
    prefix,
    isPadded: token.endsWith("="),
    at: url.origin + url.pathname,
    ...Object.fromEntries(url.searchParams),
  };
}

test.skipIf(!hasAwsCli).each(["eu-west-1", "cn-north-1"])(
  "the token is `aws eks get-token`'s, in %s",
  async (region) => {
    const env = {
      PATH: process.env.PATH,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_SESSION_TOKEN: credentials.sessionToken,
      AWS_CONFIG_FILE: "/dev/null",
      AWS_EC2_METADATA_DISABLED: "true",
    };
    // It only signs. An endpoint setting would change the address that it signs.
    const output = execFileSync("aws", ["eks", "get-token", "--cluster-name=eu-1", `--region=${region}`], { env });
    const expected: Record<string, unknown> = partsOf(JSON.parse(output.toString()).status.token);
    const date = new Date(`${expected["X-Amz-Date"]}`.replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
    expect(partsOf(await eksToken(new STSClient({ region, credentials }), "eu-1", date))).toEqual(expected);
  },
);

const ROLE = "arn:aws:iam::222222222222:role/deploy";
const settings = {
  rolloutMachineArn: "arn:aws:states:us-east-1:111111111111:stateMachine:rollout",
  namespaces: {
    shop: { roleArns: [ROLE], clusterArns: ["arn:aws:eks:*:222222222222:cluster/shop-*"] },
    lab: { roleArns: [], clusterArns: ["arn:aws:eks:eu-west-1:111111111111:cluster/lab"] },
  },
};

test.each([
  ["shop", { name: "shop-1", roleArn: ROLE }],
  ["lab", { name: "lab" }],
])("namespace %s may use %o", (namespace, cluster) => {
  expect(clusterRefusal(settings, namespace, { region: "eu-west-1", ...cluster })).toBeUndefined();
});

test.each([
  ["lab", { name: "lab", roleArn: ROLE }, "roleArns"],
  ["shop", { name: "shop-1", roleArn: `${ROLE}-admin` }, "roleArns"],
  ["shop", { name: "bank", roleArn: ROLE }, "222222222222:cluster/bank"],
  ["shop", { name: "shop-1" }, "111111111111:cluster/shop-1"],
  ["lab", { name: "lab-2" }, "clusterArns"],
  ["lab", { name: "lab", region: "eu-west-2" }, "clusterArns"],
  ["constructor", { name: "lab" }, "clusterArns"],
])("namespace %s may not use %o", (namespace, cluster, reason) => {
  expect(clusterRefusal(settings, namespace, { region: "eu-west-1", ...cluster })).toContain(reason);
});
