import { readFile } from "node:fs/promises";
import { EventBridgeClient } from "@aws-sdk/client-eventbridge";
import * as z from "zod";
import { bundlePath } from "../../infra/bundles.ts";
import { hubManifests } from "../../infra/hub/manifests.ts";
import { describeIssues, namespaceName } from "../../shared/api/common.ts";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import { eksCluster } from "../../shared/api/spoke.ts";
import { printManifests } from "../output/manifests.ts";

interface InstallOptions {
  namespace: string[];
  team?: string[];
  discover?: string[];
  deployment: string;
  region?: string;
  roleArn?: string;
  image?: string;
}

const flags = z.object({
  namespace: z.array(namespaceName),
  team: z.array(namespaceName).optional(),
  discover: z.array(namespaceName).optional(),
  deployment: z.string().regex(/^[\w.-]{1,256}$/, "expected letters, digits, '.', '-' and '_'"),
  region: eksCluster.shape.region,
  roleArn: eksCluster.shape.roleArn,
  image: z.string().regex(/^\S+$/, "expected an image such as node:24-slim").optional(),
});

async function configuredRegion(): Promise<string> {
  try {
    return await new EventBridgeClient().config.region();
  } catch {
    throw new Error("The forwarder must know the stack's region. Give --region, or set AWS_REGION.");
  }
}

/** Prints the hub's manifests. It contacts no cluster and calls no AWS API. */
export async function run(options: InstallOptions): Promise<number> {
  const parsed = flags.safeParse({ ...options, region: options.region ?? (await configuredRegion()) });
  if (!parsed.success) throw new Error(describeIssues(parsed.error, "install"));
  const { namespace, team: teams, deployment, ...forwarder } = parsed.data;
  const manifests = hubManifests({
    ...forwarder,
    namespaces: namespace.length > 0 ? namespace : [DEFAULT_HUB_NAMESPACE],
    teams,
    busName: deployment,
    forwarderCode: await readFile(bundlePath("forwarder"), "utf8"),
  });
  printManifests(manifests);
  return 0;
}
