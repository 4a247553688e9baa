import { createHmac, hash } from "node:crypto";
import type { ServerResponse } from "node:http";
import { ACCOUNT, AwsError, NotModelled, REGION } from "./account.ts";
import { type AwsRequest, type Service, sendJson } from "./gateway.ts";
import { type Credentials, type Principal, SECRET_ACCESS_KEY } from "./iam.ts";

const PUBLIC_HOST = `sts.${REGION}.amazonaws.com`;

/** Signature Version 4 of a presigned GET, worked out as if the request had come to the public address. */
function expectedSignature({ url, incoming }: AwsRequest): string {
  const { "X-Amz-Signature": _signature, ...query } = Object.fromEntries(url.searchParams);
  const signedHeaders = query["X-Amz-SignedHeaders"] ?? "";
  const headers: Record<string, unknown> = { ...incoming.headers, host: PUBLIC_HOST };
  const parameters = Object.keys(query)
    .sort()
    .map((key) => `${key}=${encodeURIComponent(query[key] ?? "")}`);
  const headerLines = signedHeaders.split(";").map((name) => `${name}:${headers[name]}\n`);
  const request = [
    incoming.method,
    url.pathname,
    parameters.join("&"),
    headerLines.join(""),
    signedHeaders,
    hash("sha256", ""),
  ];
  const scope = query["X-Amz-Credential"]?.split("/").slice(1) ?? [];
  const text = ["AWS4-HMAC-SHA256", query["X-Amz-Date"], scope.join("/"), hash("sha256", request.join("\n"))].join(
    "\n",
  );
  const sign = (key: Buffer, part: string): Buffer => createHmac("sha256", key).update(part).digest();
  return [...scope, text].reduce(sign, Buffer.from(`AWS4${SECRET_ACCESS_KEY}`)).toString("hex");
}

function checkPresigned(request: AwsRequest): void {
  const parameter = (name: string): string => request.url.searchParams.get(`X-Amz-${name}`) ?? "";
  if (parameter("Signature") !== expectedSignature(request))
    throw new AwsError("SignatureDoesNotMatch", "The signature is not that of this request.", 403);
  const signedMs = Date.parse(parameter("Date").replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  if (Date.now() > signedMs + Number(parameter("Expires")) * 1000)
    throw new AwsError("SignatureDoesNotMatch", "The signature has expired.", 403);
}

function sendXml(response: ServerResponse, name: string, result: string): void {
  response.writeHead(200, { "content-type": "text/xml" });
  response.end(`<${name}Response><${name}Result>${result}</${name}Result></${name}Response>`);
}

const asXml = (fields: object): string =>
  Object.entries(fields)
    .map(([key, value]) => `<${key}>${value}</${key}>`)
    .join("");

/** A role outside the stack, which trusts the stack's account. */
export interface ForeignRole {
  statements: Principal["statements"];
  externalId?: string;
}

/** `roles` are by their ARNs. */
export function stsService(roles: Map<string, ForeignRole>, credentials: Credentials): Service {
  return (request) => {
    const form = new URLSearchParams(request.body.toString());
    if (form.get("Action") !== "AssumeRole") return identityService(request);
    const arn = form.get("RoleArn") ?? "";
    return {
      name: "AssumeRole",
      needs: [{ action: "sts:AssumeRole", resource: arn }],
      answer(response) {
        const role = roles.get(arn);
        if (!role || (role.externalId && role.externalId !== form.get("ExternalId")))
          throw new AwsError("AccessDenied", `${request.principal.name} is not authorized to assume ${arn}`, 403);
        // What another account's role may not do is no fault of the template.
        const session = credentials.environmentFor({
          name: arn,
          statements: role.statements,
          account: arn.split(":")[4],
          isRestricted: true,
        });
        const keys = {
          AccessKeyId: session.AWS_ACCESS_KEY_ID,
          SecretAccessKey: SECRET_ACCESS_KEY,
          SessionToken: "local",
        };
        sendXml(response, "AssumeRole", asXml({ Credentials: asXml(keys) }));
      },
    };
  };
}

/** GetCallerIdentity. A presigned call is a proof of identity, so its signature is checked. */
const identityService: Service = (request) => {
  const { body, url, incoming, principal } = request;
  const isPresigned = url.searchParams.has("X-Amz-Credential");
  const name = (isPresigned ? url.searchParams : new URLSearchParams(body.toString())).get("Action");
  if (name !== "GetCallerIdentity") throw new NotModelled(`sts:${name}`);
  if (isPresigned) checkPresigned(request);
  const identity = { Arn: `arn:aws:iam::${ACCOUNT}:user/${principal.name}`, UserId: principal.name, Account: ACCOUNT };
  return {
    name,
    needs: [],
    answer(response) {
      if (incoming.headers.accept === "application/json")
        return sendJson(response, { [`${name}Response`]: { [`${name}Result`]: identity } });
      sendXml(response, name, asXml(identity));
    },
  };
};
