import { CLUSTER_API_GROUP, GROUP } from "../../shared/api/names.ts";
import type { JsonObject } from "../../shared/json/json.ts";

export const FUNCTIONS_GROUP = "hashgate:functions";
export const FORWARDER_NAME = "hashgate-forwarder";

const FUNCTIONS_ROLE = "hashgate-functions";
const RBAC_GROUP = "rbac.authorization.k8s.io";
const FUNCTIONS: JsonObject = { apiGroup: RBAC_GROUP, kind: "Group", name: FUNCTIONS_GROUP };

export function roleAndBinding(
  metadata: { name: string; namespace?: string },
  subject: JsonObject,
  rules: JsonObject[],
): JsonObject[] {
  const apiVersion = `${RBAC_GROUP}/v1`;
  const kind = metadata.namespace ? "Role" : "ClusterRole";
  const roleRef = { apiGroup: RBAC_GROUP, kind, name: metadata.name };
  return [
    { apiVersion, kind, metadata, rules },
    { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects: [subject] },
  ];
}

function forwarderAccess(namespace: string, forwarderNamespace: string): JsonObject[] {
  const subject = { kind: "ServiceAccount", name: FORWARDER_NAME, namespace: forwarderNamespace };
  return roleAndBinding({ name: FORWARDER_NAME, namespace }, subject, [
    {
      apiGroups: [GROUP],
      resources: ["bundles", "bundlesets", "spokes", "spokesets", "deliverywindows", "spokegrants"],
      verbs: ["list", "watch"],
    },
    { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["list", "watch"] },
  ]);
}

/** A set writes with these rights, so in a team's namespace they stop where those of the team's editors do. */
function functionsAccess(namespace: string, isTeam: boolean): JsonObject[] {
  const written = isTeam ? ["bundles"] : ["bundles", "deliverywindows", "spokes"];
  // A SpokeSet copies a cluster's credentials to where its Spoke can name them.
  const copies = isTeam ? [] : [{ apiGroups: [""], resources: ["secrets"], verbs: ["create", "update", "delete"] }];
  return roleAndBinding({ name: FUNCTIONS_ROLE, namespace }, FUNCTIONS, [
    {
      apiGroups: [GROUP],
      resources: ["bundles", "bundlesets", "spokes", "spokesets", "deliverywindows"],
      verbs: ["get", "list"],
    },
    { apiGroups: [GROUP], resources: ["spokegrants"], verbs: ["list"] },
    { apiGroups: [GROUP], resources: written, verbs: ["create", "update", "patch", "delete"] },
    {
      apiGroups: [GROUP],
      resources: ["bundles/status", "bundlesets/status", "spokes/status", "spokesets/status", "spokegrants/status"],
      verbs: ["patch"],
    },
    { apiGroups: [""], resources: ["events"], verbs: ["create"] },
    { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["get", "list"] },
    ...copies,
    // A Bundle that is deleted along with its namespace must delete nothing on the spokes.
    { apiGroups: [""], resources: ["namespaces"], resourceNames: [namespace], verbs: ["get"] },
  ]);
}

/** The only permission that is not in a namespace. It shows whether a Bundle is being deleted along with its CRD. */
function definitionAccess(): JsonObject[] {
  return roleAndBinding({ name: FUNCTIONS_ROLE }, FUNCTIONS, [
    {
      apiGroups: ["apiextensions.k8s.io"],
      resources: ["customresourcedefinitions"],
      resourceNames: [`bundles.${GROUP}`],
      verbs: ["get"],
    },
  ]);
}

/** What it takes to find Cluster API's clusters and Argo CD's in one namespace. */
function discoveryAccess(namespace: string, forwarderNamespace: string): JsonObject[] {
  const rules = (verbs: string[]): JsonObject[] => [
    { apiGroups: [""], resources: ["secrets"], verbs },
    { apiGroups: [CLUSTER_API_GROUP], resources: ["clusters"], verbs },
  ];
  const forwarder = { kind: "ServiceAccount", name: FORWARDER_NAME, namespace: forwarderNamespace };
  return [
    ...roleAndBinding({ name: `${FUNCTIONS_ROLE}-discovery`, namespace }, FUNCTIONS, rules(["get", "list"])),
    ...roleAndBinding({ name: `${FORWARDER_NAME}-discovery`, namespace }, forwarder, rules(["list", "watch"])),
  ];
}

/** `discover` are the namespaces in which SpokeSets may look, beside those that are served and are no team's. */
export function accessRules(
  namespaces: string[],
  forwarderNamespace: string,
  { teams, discover }: { teams: string[]; discover: string[] },
): JsonObject[] {
  const searched = new Set([...namespaces.filter((each) => !teams.includes(each)), ...discover]);
  return [
    ...definitionAccess(),
    ...namespaces.flatMap((served) => [
      ...functionsAccess(served, teams.includes(served)),
      ...forwarderAccess(served, forwarderNamespace),
    ]),
    ...[...searched].flatMap((each) => discoveryAccess(each, forwarderNamespace)),
  ];
}

/**
 * Roles for one team's namespace, bound to the groups `hashgate:NAMESPACE:editors` and `…:viewers`. Neither may write a
 * Spoke, a SpokeSet or a SpokeGrant, so only the Spokes' owner decides where a team's Bundles go and with which ServiceAccount.
 */
export function teamAccess(namespace: string): JsonObject[] {
  const [read, write] = [
    ["get", "list", "watch"],
    ["create", "update", "patch", "delete"],
  ];
  const role = (name: string, rules: JsonObject[]): JsonObject[] =>
    roleAndBinding(
      { name: `hashgate-${name}`, namespace },
      { apiGroup: RBAC_GROUP, kind: "Group", name: `hashgate:${namespace}:${name}s` },
      [
        { apiGroups: [GROUP], resources: ["bundles", "bundlesets", "spokes"], verbs: read },
        { apiGroups: [""], resources: ["configmaps", "events"], verbs: read },
        ...rules,
      ],
    );
  return [
    ...role("viewer", []),
    ...role("editor", [
      { apiGroups: [GROUP], resources: ["bundles", "bundlesets"], verbs: write },
      { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: [...read, ...write] },
    ]),
  ];
}
