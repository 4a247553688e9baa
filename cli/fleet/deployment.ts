import { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { errorMessage } from "../../shared/api/error-message.ts";
import { clientConfig } from "../../shared/aws/client-config.ts";
import { lazyTools } from "../../shared/aws/lazy-tools.ts";
import { dynamoTable } from "../../shared/aws/table.ts";
import { type Backend, backendOf } from "../../shared/content/backend.ts";
import { type Bucket, withoutWrites } from "../../shared/store/storage.ts";
import { Store } from "../../shared/store/store.ts";
import type { HubOptions } from "../hub/requests.ts";
import { isDenied } from "./denial.ts";

export interface FleetOptions extends HubOptions {
  deployment: string;
  output: string;
}

/** One namespace of one deployment, as its table and bucket show it. */
export interface Fleet extends Backend {
  namespace: string;
  deployment: string;
  /** For a team: the namespaces that can grant it Spokes. */
  owners: string[];
  /** Set once IAM has denied the caller a read of the table or the bucket. */
  isViewer?: boolean;
}

async function readParameter(deployment: string): Promise<string> {
  const name = `/hashgate/${deployment}`;
  try {
    const { Parameter } = await new SSMClient(clientConfig()).send(new GetParameterCommand({ Name: name }));
    return Parameter?.Value ?? "{}";
  } catch (error) {
    const { name: kind, message, code } = error as NodeJS.ErrnoException;
    const cause = kind === "ParameterNotFound" ? `there is no parameter ${name}` : message || code;
    throw new Error(
      `Cannot find the deployment ${deployment} in AWS (${cause}). Check --deployment, AWS_REGION and AWS_PROFILE.`,
    );
  }
}

/** Many commands read only the table, so S3's client is loaded on first use. */
function lazyBucket(name: string): Bucket {
  let loading: Promise<Bucket> | undefined;
  const bucket = (): Promise<Bucket> =>
    (loading ??= import("../../shared/aws/bucket.ts").then(({ s3Bucket }) => s3Bucket(name)));
  return withoutWrites({
    get: async (key) => (await bucket()).get(key),
    list: async (key) => (await bucket()).list(key),
  });
}

/** S3 answers a read of a missing key with a refusal, unless the reader may list the whole bucket. */
function tellingAbsence(bucket: Bucket): Bucket {
  const get: Bucket["get"] = (key) =>
    bucket.get(key).catch(async (error: unknown) => {
      if (!isDenied(error) || (await bucket.list(key)).includes(key)) throw error;
      return undefined;
    });
  return { ...bucket, get };
}

export async function readAgentUrl(deployment: string): Promise<string> {
  const { agentUrl } = JSON.parse(await readParameter(deployment));
  if (!agentUrl)
    throw new Error(`The deployment ${deployment} has no gateway for agents. Deploy it with agents: true.`);
  return agentUrl;
}

export async function openBackend(deployment: string, namespace: string): Promise<Backend & Pick<Fleet, "owners">> {
  const { format, tableName, bucketName, namespaces, spokesFrom = {} } = JSON.parse(await readParameter(deployment));
  if (format !== 1) throw new Error(`The deployment ${deployment} was made by a later hashgate. Upgrade this one.`);
  if (!namespaces.includes(namespace))
    throw new Error(`The namespace ${namespace} is not served. This deployment serves ${namespaces.join(", ")}.`);
  // A command may have a chart rendered, but only the functions keep the result.
  const store = new Store(dynamoTable(tableName), tellingAbsence(lazyBucket(bucketName)));
  const owners: string[] = spokesFrom[namespace] ?? namespaces.slice(0, 1);
  return { ...backendOf(store, lazyTools(deployment)), owners: owners.filter((owner) => owner !== namespace) };
}

/** Asks only the kubeconfig, and can do without one: most commands have to work while the hub is down. */
export async function resolveNamespace(options: HubOptions): Promise<string> {
  const known = options.namespace || (await import("../hub/context-namespace.ts")).contextNamespace(options.context);
  if (known) return known;
  const { withHub } = await import("../hub/requests.ts");
  try {
    return await withHub(options, async ({ namespace }) => namespace);
  } catch (error) {
    // Assuming the default here could pause or roll back another namespace's Bundle of the same name.
    throw new Error(`Cannot tell the namespace from your kubeconfig, so give it with -n. ${errorMessage(error)}`);
  }
}

export async function openFleet(options: HubOptions & { deployment: string }): Promise<Fleet> {
  const namespace = await resolveNamespace(options);
  return { ...(await openBackend(options.deployment, namespace)), namespace, deployment: options.deployment };
}
