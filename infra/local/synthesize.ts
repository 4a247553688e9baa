import { App } from "aws-cdk-lib";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { type AppContext, stackFromContext } from "../context.ts";
import { ACCOUNT, localArn, REGION } from "./aws/account.ts";
import { Template } from "./aws/template.ts";

export const HUB_SECRET_ARN = localArn("secretsmanager", "secret:hub-kubeconfig-abcdef");

export type StackContext = Omit<AppContext, "hub">;

/** The same app that `cdk deploy` runs, with a hub that is reached by kubeconfig. A namespace without `urls` gets loopback. */
export function synthesize(context: StackContext, outdir: string, webSocketPort?: number): Template {
  const grants = Object.entries(context.namespaces ?? { [DEFAULT_HUB_NAMESPACE]: {} });
  const namespaces = Object.fromEntries(grants.map(([name, grant]) => [name, { urls: LOOPBACK_URLS, ...grant }]));
  const hashgate: AppContext = { ...context, namespaces, hub: { kubeconfigSecretArn: HUB_SECRET_ARN } };
  // Validation takes most of a synthesis, and the runner refuses whatever it does not model.
  const lean = { analyticsReporting: false, stackTraces: false, builtinCloudFormationValidation: false };
  const app = new App({ outdir, context: { hashgate }, ...lean });
  const { artifactId } = stackFromContext(app, { account: ACCOUNT, region: REGION });
  return new Template(app.synth().getStackArtifact(artifactId).template, webSocketPort);
}
