import type { JsonObject } from "../../shared/json/json.ts";
import { customResourceDefinitions } from "./crds.ts";
import { type ForwarderProps, forwarderObjects } from "./forwarder.ts";
import { accessRules, teamAccess } from "./rbac.ts";

/** All that the hub needs, in an order in which it can be applied. */
export function hubManifests({
  teams = [],
  discover = [],
  ...props
}: ForwarderProps & { teams?: string[]; discover?: string[] }): JsonObject[] {
  const namespaces = [...new Set([...props.namespaces, ...teams])];
  if (!namespaces[0]) throw new Error("Give at least one namespace to serve.");
  const home = props.forwarderNamespace ?? namespaces[0];
  if (teams.includes(home)) {
    throw new Error(
      `The forwarder runs in ${home}, whose editors could replace its code. Give a team another namespace.`,
    );
  }
  return [
    ...customResourceDefinitions(),
    ...[...new Set([home, ...namespaces])].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    ...accessRules(namespaces, home, { teams, discover }),
    ...[...new Set(teams)].flatMap(teamAccess),
    ...forwarderObjects({ ...props, namespaces }, home),
  ];
}
