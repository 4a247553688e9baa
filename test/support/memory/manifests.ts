// Small manifests for the fleet in memory. Its controllers go by the words in an image's tag.

export const configMap = (name: string, data: object = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});

export const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

const pod = (name: string, image: string) => ({ template: { spec: { containers: [{ name, image }] } } });

/** One whose image contains "bad" or "slow" does not become ready by itself. With "broken" it fails at once. */
export const deployment = (name: string, image: string) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: pod(name, image),
});

/** One whose image contains "bad" fails. With "slow" it runs until the test ends it. */
export const hookJob = (name: string, image: string, moment = "before") => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations: { "hashgate.dev/hook": moment } },
  spec: pod(name, image),
});

/** A Bundle as it is written in a repository. */
export const bundleFile = (name: string, spec: object, metadata: object = {}) => ({
  apiVersion: "hashgate.dev/v1alpha1",
  kind: "Bundle",
  metadata: { name, ...metadata },
  spec,
});

export const asText = (objects: object[]): string => objects.map((object) => JSON.stringify(object)).join("\n---\n");

export const wave = (name: string, fields: object = {}) => ({
  name,
  spokeSelector: { matchLabels: { env: name } },
  ...fields,
});

/** Prod waits for an approval. */
export const DEV_THEN_PROD = { waves: [wave("dev"), wave("prod", { approval: true })] };

/** The waves dev, staging and prod, with settings for the last two and for the whole rollout. */
export const threeWaves = ({ staging = {}, prod = {}, ...rollout }: Record<string, object | string> = {}) => ({
  rollout: { waves: [wave("dev"), wave("staging", staging), wave("prod", prod)], ...rollout },
});

/** The wave canary, and then the wave rest with every other spoke. */
export const canaryFirst = (canary: object = {}, rest: object = {}, rollout: object = {}) => ({
  rollout: { waves: [wave("canary", canary), { name: "rest", ...rest }], ...rollout },
});
