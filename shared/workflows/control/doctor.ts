import pMap from "p-map";
import { errorMessage } from "../../api/error-message.ts";
import type { LinkCheck } from "../../api/requests.ts";
import type { EksCluster } from "../../api/spoke.ts";
import { userName } from "../../api/spoke-grant.ts";
import { MINUTE_MS } from "../../api/units.ts";
import { listOnHub } from "../../kubernetes/hub.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { UnreachableReason } from "../../model/reasons.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { readSets } from "../../report/sets.ts";
import { withCluster } from "../contact.ts";
import { planSpokes } from "../plan/plan-spoke.ts";
import { resyncSpokes } from "../plan/resync.ts";
import type { Ports } from "../ports.ts";
import { requeueForSpokes } from "../reconcile/requeue.ts";
import { checkPlanning } from "./check-planning.ts";
import { missingRights } from "./rights.ts";

/** Two heartbeats may be missed. */
const LONGEST_SILENCE_MS = 16 * MINUTE_MS;
const MIN_TIME_LEFT_MS = 20_000;
const MAX_RIGHTS_SHOWN = 20;

async function checkForwarder({ store, now }: Ports): Promise<LinkCheck> {
  const heardMs = (await store.heartbeat().read())?.heardMs;
  const message = heardMs ? `last heard from ${Math.round((now() - heardMs) / MINUTE_MS)}m ago` : "never heard from";
  if (heardMs && now() - heardMs < LONGEST_SILENCE_MS) return { link: "forwarder", isWorking: true, message };
  const remedy =
    "Read `kubectl logs deploy/hashgate-forwarder` on the hub. If there is none, apply what `hashgate install` prints. " +
    "It needs AWS credentials that may put events on this deployment's bus, in this region. " +
    "A pod gets them only as it starts: `kubectl rollout restart deploy/hashgate-forwarder`.";
  return { link: "forwarder", isWorking: false, message, remedy };
}

function hubRemedy(error: unknown): string {
  const code = error instanceof ApiStatusError ? error.code : undefined;
  if (code === 401)
    return "Give the functions' role an access entry on the hub, in the Kubernetes group hashgate:functions.";
  if (code === 403 || code === 404) {
    return "Apply what `hashgate install` prints, with this namespace beside any flags that it had before, and check that the functions are in the group hashgate:functions.";
  }
  return "Check the stack's hub setting. A private endpoint needs the stack's vpc, and a security group that the hub admits.";
}

async function checkHub({ hub }: Ports, namespace: string): Promise<LinkCheck> {
  try {
    const [bundles] = await Promise.all(
      (["Bundle", "BundleSet", "Spoke", "SpokeSet", "DeliveryWindow", "SpokeGrant", "Secret"] as const).map((kind) =>
        listOnHub(hub, kind, namespace),
      ),
    );
    return { link: "hub", isWorking: true, message: `Bundles in ${namespace}: ${bundles?.length}` };
  } catch (error) {
    return { link: "hub", isWorking: false, message: errorMessage(error), remedy: hubRemedy(error) };
  }
}

function identityOf({ access }: SpokeState): string {
  if ("grant" in access) return userName(access.grant.serviceAccount);
  if ("agent" in access) return "the agent's ServiceAccount";
  return "eks" in access ? (access.eks.roleArn ?? "the functions' role") : "the kubeconfig's user";
}

function accessEntryRemedy({ name, region, roleArn }: EksCluster, ownRoleArns: string[]): string {
  const commands = (roleArn ? [roleArn] : ownRoleArns).map(
    (principal) =>
      `\`aws eks create-access-entry --region ${region} --cluster-name ${name} --principal-arn ${principal}\``,
  );
  return `The cluster lacks an access entry. In its account, run ${commands.join(" and ")}, and associate an access policy.`;
}

function spokeRemedy({ eks }: Ports, spoke: SpokeState, reason: UnreachableReason): string | undefined {
  const { access } = spoke;
  if ("grant" in access) return undefined;
  if ("agent" in access && reason === "Unreachable")
    return "Read `kubectl -n hashgate-agent logs deploy/hashgate-agent` on the spoke. If there is none, apply what `hashgate spoke add --agent` prints.";
  const identity = identityOf(spoke);
  const remedies: Partial<Record<UnreachableReason, string>> = {
    Unreachable:
      "Check that the cluster is up. A private endpoint needs the stack's vpc, and a security group that the cluster admits.",
    Unauthorized:
      "eks" in access
        ? accessEntryRemedy(access.eks, eks.ownRoleArns)
        : "Put a current kubeconfig in the Spoke's Secret.",
    Forbidden: `Let ${identity} get the resource namespaces with the name kube-system. A Role in kube-system is enough.`,
    CredentialsMissing: "Create the Secret, or run `hashgate spoke add` again.",
  };
  return remedies[reason];
}

function rightsCheck(link: string, spoke: SpokeState, missing: string[]): LinkCheck {
  const more = missing.length > MAX_RIGHTS_SHOWN ? ` (and ${missing.length - MAX_RIGHTS_SHOWN} more)` : "";
  return {
    link,
    isWorking: false,
    message: `the credentials may not: ${missing.slice(0, MAX_RIGHTS_SHOWN).join("; ")}${more}`,
    remedy: `Its Bundles need these rights. Give them to ${identityOf(spoke)}: by a Role where a namespace is named, and otherwise by a ClusterRole. Then \`hashgate backfill\` tries again at once.`,
  };
}

async function checkSpoke(ports: Ports, spoke: SpokeState, bundles: BundleState[]): Promise<LinkCheck> {
  const link = `spoke/${spoke.name}`;
  if (ports.deadlineMs - ports.now() < MIN_TIME_LEFT_MS) {
    return {
      link,
      isWorking: false,
      message: "there was no time left to check it",
      remedy: "Check it alone, with --spoke.",
    };
  }
  return withCluster(ports, spoke, async (result): Promise<LinkCheck> => {
    if ("error" in result) {
      return {
        link,
        isWorking: false,
        message: result.error.message,
        remedy: spokeRemedy(ports, spoke, result.error.reason),
      };
    }
    const missing = await missingRights(ports, result.cluster, spoke, bundles);
    if (missing.length > 0) return rightsCheck(link, spoke, missing);
    return { link, isWorking: true, message: `cluster ${result.clusterUID}` };
  }).catch((error: unknown) => ({
    link,
    isWorking: false,
    message: `it could not be checked: ${errorMessage(error)}`,
  }));
}

/** By what each set last found. A set that only waits for its Bundles has nothing wrong with it. */
async function checkSets({ store }: Ports, namespace: string): Promise<LinkCheck[]> {
  return (await readSets({ store, namespace })).map(({ kind, name, state, message, waitingFor, members }) => {
    const link = `${kind.toLowerCase()}/${name}`;
    if (state !== "Stalled" || waitingFor) return { link, isWorking: true, message: `members: ${members.length}` };
    return { link, isWorking: false, message, remedy: `\`hashgate status ${link}\` lists its problems.` };
  });
}

/** Tries each link from where the functions run. With `only`, just the hub and that Spoke. */
export async function doctor(ports: Ports, namespace: string, only: string | undefined): Promise<LinkCheck[]> {
  const hub = await checkHub(ports, namespace);
  if (hub.isWorking) await (only ? planSpokes(ports, namespace, [only]) : resyncSpokes(ports, namespace));
  const spokes = (await ports.store.spokes(namespace)).filter(({ name }) => !only || name === only);
  const bundles = await ports.store.existingBundles(namespace);
  const checks = await pMap(spokes, (spoke) => checkSpoke(ports, spoke, bundles), { concurrency: 100 });
  await requeueForSpokes(ports, namespace, await ports.store.spokes(namespace));
  const planning = hub.isWorking && !only ? await checkPlanning(ports, namespace) : [];
  if (!only) return [await checkForwarder(ports), hub, ...planning, ...(await checkSets(ports, namespace)), ...checks];
  const missing = {
    link: `spoke/${only}`,
    isWorking: false,
    message: "there is no such Spoke",
    remedy: "Register it with `hashgate spoke add`.",
  };
  return [hub, checks[0] ?? missing];
}
