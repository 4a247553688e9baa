import * as z from "zod";
import { contentFields } from "../api/bundle-content.ts";
import { anyJson } from "../api/common.ts";
import { labelSelector } from "../api/selector.ts";
import { helm } from "../api/sources.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import type { Content } from "../render/content.ts";
import { valuesFilesSchema } from "../render/values-files.ts";
import type { Format } from "./format.ts";
import { contentFromV2, unchanged } from "./migrations/from-v2.ts";

/** Not walked: a manifest may be any JSON, and megabytes of it. */
const manifestSchema = z.custom<JsonObject>((value) => isJsonObject(value as Json));

const sourceFields = { manifest: manifestSchema, origin: z.string(), isSecret: z.boolean() };
const when = labelSelector.optional();
const { patches, images, ignoreFields, embeddedDocuments, generatedNames } = contentFields;

export const renderedObjectSchema = z.object({
  ...sourceFields,
  id: z.string(),
  ref: z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  hash: z.string(),
  secretPaths: z.array(z.string()).optional(),
  secretKeyPaths: z.array(z.string()).optional(),
  ignoredPaths: z.array(z.string()),
  generatedNames: z.array(z.object({ path: z.string(), basedOn: z.string() })),
});

const templateSchema = z.object({
  ...sourceFields,
  identity: manifestSchema,
  patches: z.array(z.object({ ...patches.unwrap().element.shape, field: z.string(), when })),
  images: z.array(z.object({ ...images.unwrap().element.shape, when })),
  rewritesVolumes: z.boolean().optional(),
});

const sourceSettings = {
  when,
  name: z.string().optional(),
  namespace: z.string().optional(),
  phase: z.int().optional(),
};

const recipeSchema = z.object({
  sources: z.array(
    z.union([
      z.object({ ...sourceSettings, objects: z.array(z.object(sourceFields)) }),
      z.object({
        ...sourceSettings,
        archive: z.string(),
        digest: z.string(),
        path: z.string(),
        secretFiles: z.array(z.string()).optional(),
        secretValues: valuesFilesSchema.optional(),
      }),
    ]),
  ),
  valuesSources: z.array(z.object({ when, name: z.string(), path: z.string(), files: valuesFilesSchema })).optional(),
  helm: z.array(z.object({ ...helm.shape, when, source: z.string().optional() })),
  patches: templateSchema.shape.patches,
  images: z.array(z.object({ field: z.string(), rule: templateSchema.shape.images.element })),
  createNamespace: z.boolean().optional(),
  allowEmpty: z.boolean(),
  foreignAnnotations: z.enum(["Honor", "Ignore"]).optional(),
  needsCapabilities: z.boolean(),
  earlier: z.int().optional(),
});

/** A revision's content in the bucket. `Content` documents the fields. */
export const CONTENT_FORMAT: Format<Content> = {
  name: "revision",
  schema: z.object({
    hash: z.string(),
    scope: z.object({ defaultNamespace: z.string(), clusterKinds: z.array(z.string()) }),
    rules: z.object({ ignoreFields, embeddedDocuments, generatedNames }),
    objects: z.array(z.union([renderedObjectSchema, templateSchema])),
    definitions: z.record(
      z.string(),
      z.array(z.object({ value: anyJson, isSecret: z.boolean(), when, follows: z.string().optional() })),
    ),
    /** How often objects of this Bundle have become secret. It is part of every spoke's hash. */
    secrecyChanges: z.int().optional(),
    /** Whether hook and phase annotations count. They do not in a revision that was made before those were supported. */
    hasRoles: z.boolean(),
    recipe: recipeSchema.optional(),
  }),
  migrations: [unchanged, contentFromV2],
};
