import { hash, randomUUID } from "node:crypto";
import { AwsError, REGION } from "./account.ts";
import type { Statement } from "./resources.ts";
import type { Template } from "./template.ts";

export interface Principal {
  name: string;
  statements: Statement[];
  /** Default: the stack's own. */
  account?: string;
  /** It is a function, whose sockets die while it is frozen. */
  isFunction?: boolean;
  /** Its policy is meant to deny some calls, so a denial is not a bug in the template. */
  isRestricted?: boolean;
}

export interface Need {
  action: string;
  resource: string;
  /** Values of condition keys. */
  context?: Record<string, string | string[]>;
}

export const ADMINISTRATOR: Principal = {
  name: "administrator",
  statements: [{ Effect: "Allow", Action: ["*"], Resource: ["*"] }],
};

function isConditionMet(operator: string, allowed: string[], given: string | string[] | undefined): boolean {
  const isLike = (value: string): boolean => allowed.some((pattern) => matches(pattern, value));
  // As on AWS, this one is true of a request that lacks the key.
  if (operator === "ForAllValues:StringLike") return [given ?? []].flat().every(isLike);
  return typeof given === "string" && (operator === "StringLike" ? isLike(given) : allowed.includes(given));
}

export function isAllowed({ statements }: Principal, { action, resource, context = {} }: Need): boolean {
  return statements.some(
    ({ Action, Resource, Condition }) =>
      Action.some((pattern) => matches(pattern, action)) &&
      Resource.some((pattern) => matches(pattern, resource)) &&
      Object.entries(Condition ?? {}).every(([operator, keys]) =>
        Object.entries(keys).every(([key, allowed]) => isConditionMet(operator, allowed, context[key])),
      ),
  );
}

export function authorize(principal: Principal, need: Need): void {
  if (isAllowed(principal, need)) return;
  const message = `${principal.name} is not authorized to perform: ${need.action} on resource: ${need.resource}`;
  throw new AwsError("AccessDeniedException", message, 403);
}

export function principalOfRole(template: Template, name: string, roleArn: string): Principal {
  const role = template.find("AWS::IAM::Role", roleArn);
  const policies = template.all("AWS::IAM::Policy").filter(({ properties }) => properties.Roles.includes(role.name));
  return { name, statements: policies.flatMap(({ properties }) => properties.PolicyDocument.Statement) };
}

export function principalOfPolicy(template: Template, name: string, policyId: string): Principal {
  return { name, statements: template.find("AWS::IAM::ManagedPolicy", policyId).properties.PolicyDocument.Statement };
}

export const SECRET_ACCESS_KEY = "local";

/** Tells callers apart by access key. Only STS verifies signatures, and only those of presigned calls. */
export class Credentials {
  readonly #principals = new Map<string, Principal>();
  readonly #salt = randomUUID();
  readonly #endpoint: string;

  constructor(endpoint: string) {
    this.#endpoint = endpoint;
  }

  /** The variables that make an AWS SDK call the local runner as `principal`, and nothing else. They are the same each time. */
  environmentFor(principal: Principal): Record<string, string> {
    const digest = hash("sha256", this.#salt + JSON.stringify(principal));
    const accessKey = `LOCAL${digest.slice(0, 16).toUpperCase()}`;
    this.#principals.set(accessKey, principal);
    return {
      AWS_ACCESS_KEY_ID: accessKey,
      AWS_SECRET_ACCESS_KEY: SECRET_ACCESS_KEY,
      AWS_SESSION_TOKEN: "local",
      AWS_REGION: REGION,
      AWS_DEFAULT_REGION: REGION,
      AWS_ENDPOINT_URL: this.#endpoint,
      AWS_EC2_METADATA_DISABLED: "true",
    };
  }

  principalOf(accessKey: string): Principal {
    const principal = this.#principals.get(accessKey);
    if (principal) return principal;
    throw new AwsError("UnrecognizedClientException", "This access key is not one of this local fleet's.", 403);
  }
}

const compiled = new Map<string, RegExp>();

function matches(pattern: string, text: string): boolean {
  const expression =
    compiled.get(pattern) ??
    new RegExp(
      `^${pattern
        .replace(/[.+^${}()|[\]\\]/g, "\\$&")
        .replaceAll("*", ".*")
        .replaceAll("?", ".")}$`,
    );
  compiled.set(pattern, expression);
  return expression.test(text);
}
