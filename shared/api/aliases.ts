// IAM cannot inspect a payload, but it can allow a single alias of a function. So each function that people call has an
// alias for each hub namespace, and a call through that alias is limited to that namespace.

const PREFIX = "namespace-";

export const aliasFor = (namespace: string): string => `${PREFIX}${namespace}`;

/** Limits the request to the namespace of the invoked alias, if any. @throws if it names another namespace */
export function withinAlias<T extends { namespace?: string }>(request: T, invokedArn: string): T {
  const qualifier = invokedArn.split(":")[7];
  if (!qualifier?.startsWith(PREFIX)) return request;
  const namespace = qualifier.slice(PREFIX.length);
  if ((request.namespace ?? namespace) === namespace) return { ...request, namespace };
  throw new Error(`the alias ${qualifier} serves only the namespace ${namespace}, and not ${request.namespace}`);
}
