import { STSClient } from "@aws-sdk/client-sts";
import { expect, it, onTestFinished } from "vitest";
import { REQUEST_HEADER, stsOrigin, verifiedCaller, withProof } from "../../shared/aws/caller.ts";
import { presignIdentity } from "../../shared/aws/presigned-identity.ts";
import { sendJson, serveHttp } from "../support/loopback.ts";

const ACCOUNT = "111122223333";
const FUNCTION_ARN = `arn:aws:lambda:eu-west-1:${ACCOUNT}:function:fleet-control:namespace-shop`;
const COMMAND = { action: "audit", namespace: "shop" };
const stsIn = (region: string) => new STSClient({ region, credentials: { accessKeyId: "a", secretAccessKey: "b" } });
const proven = await withProof(stsIn("eu-west-1"), "fleet-control", COMMAND);

const identity = (Account: string, name: string) => (response) =>
  sendJson(response, {
    GetCallerIdentityResponse: { GetCallerIdentityResult: { Account, Arn: `arn:aws:sts::${Account}:${name}` } },
  });

/** An STS that gives these answers in turn, and then the last one again. */
async function fakeSts(...answers) {
  const requests = [];
  const server = await serveHttp((request, response) =>
    answers[Math.min(requests.push(request), answers.length) - 1](response),
  );
  onTestFinished(() => server.close());
  return { requests, verify: (input: object, arn = FUNCTION_ARN) => verifiedCaller(server.url, arn, input) };
}

it.each([
  ["eu-west-1", undefined, "https://sts.eu-west-1.amazonaws.com"],
  ["cn-north-1", undefined, "https://sts.cn-north-1.amazonaws.com.cn"],
  ["eu-west-1", "http://127.0.0.1:4566/", "http://127.0.0.1:4566"],
  ["eu-west-1", "https://sts.example.test", "https://sts.eu-west-1.amazonaws.com"],
  ["eu-west-1", "http://127.0.0.1@example.test", "https://sts.eu-west-1.amazonaws.com"],
  ["eu-west-1", "http://127.0.0.1.example.test", "https://sts.eu-west-1.amazonaws.com"],
])("in %s with the endpoint %s, checks proofs at %s", async (region, endpoint, origin) => {
  expect(await stsOrigin(stsIn(region), endpoint)).toBe(origin);
});

it.each([
  [ACCOUNT, "assumed-role/Operator/ada"],
  ["444455556666", "arn:aws:sts::444455556666:assumed-role/Operator/ada"],
])("names a caller from the account %s as %s", async (account, name) => {
  const { verify } = await fakeSts(identity(account, "assumed-role/Operator/ada"));
  expect(await verify(proven)).toEqual({ name });
});

it("asks only for the caller's identity, under a header that differs with the command and the deployment", async () => {
  const { verify, requests } = await fakeSts(identity(ACCOUNT, "user/ada"));
  await verify({ ...proven, proof: { ...proven.proof, Action: "AssumeRole", RoleArn: "other" } });
  await verify({ ...proven, action: "doctor" });
  await verify(proven, FUNCTION_ARN.replace("fleet-", "other-"));
  expect(requests[0].url).toMatch(/^\/\?Action=GetCallerIdentity&Version=2011-06-15(&X-Amz-[\w-]+=[^&]+)+$/);
  expect(new Set(requests.map(({ headers }) => headers[REQUEST_HEADER])).size).toBe(3);
});

it("does not take an EKS token's signature for a proof", async () => {
  const { verify, requests } = await fakeSts(identity(ACCOUNT, "user/ada"));
  const proof = await presignIdentity(stsIn("eu-west-1"), { "x-k8s-aws-id": "eu-1" }, { expiresIn: 60 });
  expect(await verify({ ...COMMAND, proof })).toEqual({ refusal: expect.stringContaining("no proof") });
  expect(requests).toEqual([]);
});

it("follows no redirect", async () => {
  const redirect = (response) => response.writeHead(302, { location: "/elsewhere" }).end();
  const { verify } = await fakeSts(redirect, identity(ACCOUNT, "user/ada"));
  expect(await verify(proven)).toHaveProperty("refusal");
});

it("tries a failing STS again, and does not blame the caller if it stays down", async () => {
  const failing = (response) => sendJson(response, {}, 503);
  expect(await (await fakeSts(failing, identity(ACCOUNT, "user/ada"))).verify(proven)).toEqual({ name: "user/ada" });
  await expect((await fakeSts(failing)).verify(proven)).rejects.toThrow("STS could not be asked");
});
