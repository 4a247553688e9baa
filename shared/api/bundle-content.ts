import * as z from "zod";
import { anyJson, namespaceName, objectName, values } from "./common.ts";
import { labelSelector } from "./selector.ts";
import { asRemote, chartSource, gitSource, helm, ociSource } from "./sources.ts";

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

/** The Bundle's row stores the resolved commit or digest of each, and a row's size is limited. */
const MAX_REMOTE_SOURCES = 20;

const source = z
  .strictObject({
    configMap: named("ConfigMap"),
    secret: named("Secret"),
    inline: z.string().optional().describe("Manifests as YAML or JSON text."),
    git: gitSource.optional(),
    oci: ociSource.optional(),
    chart: chartSource.optional(),
    spokeSelector: labelSelector.optional().describe("The spokes that get this source. Default: all of the Bundle's."),
  })
  .refine(
    ({ spokeSelector: _selector, ...kinds }) => Object.keys(kinds).length === 1,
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

const override = z.strictObject({
  spokeSelector: labelSelector.describe("The spokes that the override applies to."),
  values: values.optional().describe("Values that replace the Bundle's."),
  images: images.optional(),
  patches: patches.optional(),
  helm: helm.optional(),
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
  sources: z
    .array(source)
    .max(1000)
    .refine(
      (sources) => sources.filter(asRemote).length <= MAX_REMOTE_SOURCES,
      `give at most ${MAX_REMOTE_SOURCES} sources that are fetched`,
    )
    .describe("Where the manifests are."),
  helm: helm.optional(),
  defaultNamespace: namespaceName.default("default").describe("The namespace of namespaced objects that name none."),
  createNamespace: z.boolean().optional().describe("Whether to add defaultNamespace to the objects, if they lack it."),
  valuesFrom: z.array(valuesSource).default([]).describe("Values for placeholders, one per key. Later ones win."),
  values: values.default({}).describe("Values for ${hashgate:values.KEY}. They win over valuesFrom."),
  images: images.default([]),
  patches: patches.default([]),
  overrides: z.array(override).default([]).describe("Differences for some spokes. Later ones win."),
  ignoreFields: pathRules.default([]).describe("Fields that are sent on create and then left to others."),
  embeddedDocuments: pathRules.default([]).describe("Strings that contain YAML or JSON, compared after parsing."),
  generatedNames: z.array(generatedName).default([]).describe("Names that are kept until a related part changes."),
};
