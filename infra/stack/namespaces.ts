import { Token } from "aws-cdk-lib";
import { NAMESPACES_VARIABLE, packNamespaces, type Settings } from "../../shared/api/settings.ts";

/** Lambda allows 4,096 bytes of environment. The rest is room for the other settings. */
const MAX_VARIABLE_BYTES = 3200;
/** What an ARN or an address is taken to need if only CloudFormation knows it. */
const UNRESOLVED_BYTES = 110;
/** A role has one inline policy of 10,240 characters and ten managed ones of 6,144, and needs some for other things. */
const MAX_POLICY_BYTES = 50_000;

/** Each has four aliases and three policies, and the rest of the stack has up to 80 resources. */
const MAX_NAMESPACES = 60;

export const sizeOnceResolved = (text: string): number => (Token.isUnresolved(text) ? UNRESOLVED_BYTES : text.length);

const totalSize = (texts: string[], separatorBytes: number): number =>
  texts.reduce((sum, text) => sum + sizeOnceResolved(text) + separatorBytes, 0);

/** The functions' environment variable for `namespaces`. @throws if the stack could not be deployed with so many */
export function namespacesVariable(namespaces: Settings["namespaces"]): Record<string, string> {
  const count = Object.keys(namespaces).length;
  if (count > MAX_NAMESPACES) {
    throw new Error(
      `namespaces has ${count} entries, and at most ${MAX_NAMESPACES} fit: each takes 7 resources, and CloudFormation allows 500 in a stack. ` +
        "Let teams share a namespace, or serve the others from a second deployment.",
    );
  }
  const parts = packNamespaces(namespaces, Token.isUnresolved);
  const variableBytes = totalSize(parts, 1);
  if (variableBytes > MAX_VARIABLE_BYTES) {
    throw new Error(
      `namespaces takes ${variableBytes} bytes when compressed, and Lambda's environment has room for ${MAX_VARIABLE_BYTES}. ` +
        `Each ARN that is a CDK token counts as ${UNRESOLVED_BYTES}. Write ARNs as text, or use * in them.`,
    );
  }
  const arns = new Set(Object.values(namespaces).flatMap(({ roleArns, clusterArns }) => [...roleArns, ...clusterArns]));
  const policyBytes = totalSize([...arns], 3);
  if (policyBytes > MAX_POLICY_BYTES) {
    throw new Error(
      `The ARNs in namespaces take ${policyBytes} characters, and an IAM role's policies have room for ${MAX_POLICY_BYTES}. Use * in them.`,
    );
  }
  return { [NAMESPACES_VARIABLE]: parts.join(" ") };
}
