import { dump } from "js-yaml";

interface Shop {
  webTag: string;
  hasBanner: boolean;
}

const SERVICES = ["web", "cart", "catalog", "checkout", "payments"];

/** The application that `demo --ui` releases. */
export function shopManifests(shop: Shop): string {
  return shopObjects(shop)
    .map((object) => dump(object, { noRefs: true }))
    .join("---\n");
}

function shopObjects({ webTag, hasBanner }: Shop): object[] {
  const banner = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "banner" }, data: { text: "Winter sale" } };
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
    ...SERVICES.flatMap((name) => [
      deployment(name, `example.test/shop/${name}:${name === "web" ? webTag : "1.0.0"}`),
      service(name),
    ]),
    ...(hasBanner ? [banner] : []),
  ];
}

export function deployment(name: string, image: string): object {
  const labels = { app: name };
  const containers = [{ name, image, ports: [{ containerPort: 8080 }] }];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

function service(name: string): object {
  const spec = { selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }] };
  return { apiVersion: "v1", kind: "Service", metadata: { name }, spec };
}
