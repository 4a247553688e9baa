import * as z from "zod";
import { anyJson, objectName, values } from "./common.ts";
import { labelSelector } from "./selector.ts";
import { chartFields, chartSource, gitFields, gitSource, helm, ociFields, ociSource, sourceName } from "./sources.ts";

export const target = z
  .strictObject({
    group: z.string().optional().describe('The API group; "" is the core group.'),
    kind: z.string().optional().describe("The kind, such as Deployment."),
    namespace: z.string().optional().describe("The namespace."),
    name: z.string().optional().describe("The name."),
  })
  .describe("The objects to match. Every field that is given must match.");

export type Target = z.infer<typeof target>;

const pointer = z.string().regex(/^\//, "expected a JSON Pointer such as /spec/replicas");

const named = (what: string) =>
  z
    .strictObject({ name: objectName.describe(`The ${what}'s name.`) })
    .optional()
    .describe(`A ${what} in the Bundle's namespace. Every key is read.`);

const namespace = z
  .string()
  .max(500)
  .regex(
    /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?|.*\$\{hashgate:.*)$/,
    "expected lower-case letters, digits and '-', or a placeholder",
  );

const sourceSettings = {
  namespace: namespace.optional().describe("The namespace of its objects that name none. Default: defaultNamespace."),
  phase: z
    .int()
    .min(-1000)
    .max(1000)
    .optional()
    .describe("Orders it, hooks and all, against the other sources. Default: 0."),
  helm: helm.optional(),
};

export const SOURCE_KINDS = ["configMap", "secret", "inline", "git", "oci", "chart"] as const;

const source = z
  .strictObject({
    name: sourceName.optional().describe("By this name, values files and overrides refer to it."),
    configMap: named("ConfigMap"),
    secret: named("Secret"),
    inline: z.string().optional().describe("Manifests as YAML or JSON text."),
    git: gitSource.optional(),
    oci: ociSource.optional(),
    chart: chartSource.optional(),
    spokeSelector: labelSelector.optional().describe("The spokes that get this source. Default: all of the Bundle's."),
    valuesOnly: z.boolean().optional().describe("Whether it has only values files for charts, and nothing to deliver."),
    ...sourceSettings,
  })
  .refine(
    (given) => SOURCE_KINDS.filter((kind) => kind in given).length === 1,
    "give exactly one of configMap, secret, inline, git, oci and chart",
  );

const valuesSource = z
  .strictObject({
    configMap: named("ConfigMap"),
    secret: named("Secret"),
    follow: z
      .boolean()
      .optional()
      .describe("Whether a change to its values makes no revision, and goes to the revision that each wave has."),
  })
  .refine(({ configMap, secret }) => !configMap !== !secret, "give exactly one of configMap and secret");

const images = z
  .array(
    z.strictObject({
      name: z.string().min(1).describe("The image to replace, without tag or digest."),
      newName: z.string().optional().describe("The new name."),
      newTag: z.string().optional().describe("The new tag."),
      digest: z.string().optional().describe("The new digest, such as sha256:…"),
    }),
  )
  .describe("Container images to replace.");

const operation = z.strictObject({
  op: z.enum(["add", "remove", "replace", "move", "copy", "test"]).describe("The operation."),
  path: pointer.describe("Where it applies."),
  from: pointer.optional().describe("The origin, for move and copy."),
  value: anyJson.optional().describe("The value, for add, replace and test."),
});

const patches = z
  .array(
    z
      .strictObject({
        target,
        mergePatch: values.optional().describe("A JSON merge patch (RFC 7386)."),
        jsonPatch: z.array(operation).optional().describe("A JSON patch (RFC 6902)."),
        delete: z.boolean().optional().describe("Whether to leave the object out."),
      })
      .refine(
        (patch) => [patch.mergePatch, patch.jsonPatch, patch.delete].filter(Boolean).length === 1,
        "give one of mergePatch and jsonPatch, or delete: true",
      ),
  )
  .describe("Edits to the manifests, applied in order.");

const sourceOverride = z.strictObject({
  name: sourceName.describe("The source that this is merged into."),
  git: gitFields.partial().optional().describe("Fields that replace those of a Git source."),
  oci: ociFields.partial().optional().describe("Fields that replace those of an OCI source."),
  chart: chartFields.partial().optional().describe("Fields that replace those of a chart source."),
  ...sourceSettings,
});

export type Source = z.infer<typeof source>;
export type SourceOverride = z.infer<typeof sourceOverride>;

const override = z.strictObject({
  spokeSelector: labelSelector.describe("The spokes that the override applies to."),
  values: values.optional().describe("Values that replace the Bundle's."),
  images: images.optional(),
  patches: patches.optional(),
  helm: helm.optional(),
  sources: z.array(sourceOverride).max(100).optional().describe("Changes to named sources, such as another version."),
});

const pathRules = z.array(
  z.strictObject({
    target,
    paths: z.array(pointer).min(1).describe("JSON Pointers. A segment may be * or [name=x]."),
  }),
);

const generatedName = z.strictObject({
  target,
  path: pointer
    .refine((path) => !path.startsWith("/metadata"), "an object's own metadata cannot be generated")
    .describe("The path of the name."),
  basedOn: pointer.describe("A new name is generated when this part changes."),
});

/** The fields of a Bundle that decide which manifests spokes get. A revision is a snapshot of them. */
export const contentFields = {
  sources: z.array(source).max(1000).describe("Where the manifests are."),
  decryption: z
    .strictObject({ secretName: objectName.describe("A Secret whose keys that end in .agekey hold age identities.") })
    .optional()
    .describe("For files that are encrypted with SOPS and age."),
  helm: helm.optional(),
  defaultNamespace: namespace.default("default").describe("The namespace of namespaced objects that name none."),
  createNamespace: z
    .boolean()
    .optional()
    .describe("Whether to add defaultNamespace and each source's namespace to the objects, if they lack them."),
  valuesFrom: z.array(valuesSource).default([]).describe("Values for placeholders, one per key. Later ones win."),
  values: values.default({}).describe("Values for ${hashgate:values.KEY}. They win over valuesFrom."),
  images: images.default([]),
  patches: patches.default([]),
  overrides: z.array(override).default([]).describe("Differences for some spokes. Later ones win."),
  ignoreFields: pathRules.default([]).describe("Fields that are sent on create and then left to others."),
  embeddedDocuments: pathRules.default([]).describe("Strings that contain YAML or JSON, compared after parsing."),
  generatedNames: z.array(generatedName).default([]).describe("Names that are kept until a related part changes."),
};

export type ContentSpec = z.infer<z.ZodObject<typeof contentFields>>;
