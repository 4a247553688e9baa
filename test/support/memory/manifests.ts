// Small manifests for the fleet in memory. Its controllers go by the words in an image's tag.

export const configMap = (name: string, data: object = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});

const pod = (name: string, image: string) => ({ template: { spec: { containers: [{ name, image }] } } });

/** One whose image contains "bad" never becomes ready. */
export const deployment = (name: string, image: string) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: pod(name, image),
});

/** One whose image contains "bad" fails. */
export const hookJob = (name: string, image: string, moment = "before") => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations: { "hashgate.dev/hook": moment } },
  spec: pod(name, image),
});

export const asText = (objects: object[]): string => objects.map((object) => JSON.stringify(object)).join("\n---\n");

export const wave = (name: string, fields: object = {}) => ({
  name,
  spokeSelector: { matchLabels: { env: name } },
  ...fields,
});

/** Prod waits for an approval. */
export const DEV_THEN_PROD = { waves: [wave("dev"), wave("prod", { approval: true })] };
