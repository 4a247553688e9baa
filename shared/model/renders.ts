import * as z from "zod";
import { anyJson } from "../api/common.ts";
import { type ToolOutput, toolOutput } from "../api/tools.ts";
import type { PrivateValues } from "../render/private-values.ts";
import type { Format } from "./format.ts";

// What the bucket holds for Bundles whose sources are fetched, or are rendered by Helm or Kustomize.

/** The files that a source uses, as a packed tree in base64. */
export const FILES_FORMAT: Format<string> = { name: "source files", schema: z.string(), migrations: [] };

export const RENDER_FORMAT: Format<ToolOutput> = {
  name: "render",
  schema: toolOutput,
  // Version 2 adds `secretKeys`. A chart with secret values has had another key in the bucket since, and is run again.
  migrations: [(output) => output],
};

/** For one revision: each spoke's name, a hash of what was known of the spoke, and the hash of its manifests. */
export const SPOKE_HASHES_FORMAT: Format<[spoke: string, facts: string, hash: string][]> = {
  name: "spoke hashes",
  schema: z.array(z.tuple([z.string(), z.string(), z.string()])),
  migrations: [],
};

export const PRIVATE_VALUES_FORMAT: Format<PrivateValues> = {
  name: "private values",
  schema: z.record(z.string(), anyJson),
  migrations: [],
};

/** What a cluster serves, as Helm takes it: `apps/v1`, `apps/v1/Deployment` and so on. */
export const APIS_FORMAT: Format<string[]> = { name: "API list", schema: z.array(z.string()), migrations: [] };

const ownRenderSchema = z.object({
  /** `OwnChart.inputsId`. */
  inputsId: z.string(),
  /** Where it is among the release's objects in the bucket. Those are overwritten in turn. */
  slot: z.int(),
  /** A digest of what its lookups found, apart from its own objects. */
  answersDigest: z.string(),
  /** The manifests' hash and the backfill for which the lookups were last made. */
  checkedFor: z.object({ hash: z.string(), backfillId: z.string().optional() }),
});

const ownReleasesSchema = z.object({
  clusterUID: z.string(),
  /** By namespace and release name. `revision` is Helm's number, and `renders` has the current one first. */
  releases: z.record(z.string(), z.object({ revision: z.int(), renders: z.array(ownRenderSchema) })),
});

export type OwnRender = z.infer<typeof ownRenderSchema>;
export type OwnReleases = z.infer<typeof ownReleasesSchema>;

/** The charts that one Bundle renders for one spoke alone. Only a worker that has the delivery's lease writes it. */
export const OWN_RELEASES_FORMAT: Format<OwnReleases> = {
  name: "releases of a spoke",
  schema: ownReleasesSchema,
  migrations: [],
};

export const OWN_RENDER_FORMAT: Format<{ inputsId: string; output: ToolOutput }> = {
  name: "render of a spoke",
  schema: z.object({ inputsId: z.string(), output: toolOutput }),
  migrations: [],
};
