import { chartFiles, packaged, serveCharts } from "../support/hosts.ts";
import { newCertificate, serveHttps } from "../support/loopback.ts";

const TEMPLATE = `
apiVersion: v1
kind: Secret
metadata: {name: vault}
data:
  password: {{ randAlphaNum 20 | b64enc }}
  size: {{ .Values.size | b64enc }}
  hasJobs: {{ .Capabilities.APIVersions.Has "batch/v1/Job" | toString | b64enc }}
`;

/** A chart repository whose one chart has a random field, and asks what the cluster serves. */
export async function serveVault() {
  const host = await serveCharts();
  await host.publish(await packaged(chartFiles("vault", "1.0.0", { "secret.yaml": TEMPLATE })));
  return Object.assign(host, { address: new URL(host.url).host });
}

/** For a spoke that no Bundle selects: all that it has to say is which cluster it is. */
export async function serveIdleCluster() {
  const tls = newCertificate();
  const identity = { kind: "Namespace", metadata: { name: "kube-system", uid: "far" } };
  const server = await serveHttps(tls, (_request, response) => {
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(identity));
  });
  return Object.assign(server, { ca: tls.cert });
}
