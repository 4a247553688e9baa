import * as z from "zod";
import type { Json, JsonObject } from "../../shared/json/json.ts";

type Schema = z.core.JSONSchema.JSONSchema;

const KEPT_KEYWORDS = ["type", "enum", "pattern", "minLength", "maxLength", "minItems", "maxItems", "required"];

function oneOf(...fields: string[]): JsonObject {
  const rule = `${fields.map((field) => `(has(self.${field}) ? 1 : 0)`).join(" + ")} == 1`;
  const message = `give exactly one of ${fields.slice(0, -1).join(", ")} and ${fields.at(-1)}`;
  return { "x-kubernetes-validations": [{ rule, message }] };
}

/** JSON Schema cannot carry zod's refinements. These are the same rules, by the end of the field's path. */
const REFINEMENTS: Record<string, JsonObject> = {
  "Spoke.spec": oneOf("eks", "kubeconfig", "agent"),
  "SpokeSet.spec": oneOf("eks", "clusterAPI", "argoCD"),
  ".selector": { "x-kubernetes-map-type": "atomic" },
  "DeliveryWindow.spec": {
    "x-kubernetes-validations": [
      {
        rule: "has(self.schedule) == has(self.duration) && has(self.from) == has(self.until) && has(self.schedule) != has(self.from)",
        message: "give either schedule and duration, or from and until",
      },
    ],
  },
  ".bundleSelector": { "x-kubernetes-map-type": "atomic" },
  ".spec.sources[]": oneOf("configMap", "secret", "inline", "git", "oci", "chart"),
  ".valuesFrom[]": oneOf("configMap", "secret"),
  ".patches[]": oneOf("mergePatch", "jsonPatch", "delete"),
  ".spec.health": {
    "x-kubernetes-validations": [
      {
        rule: "!has(self.enabled) || self.enabled || !has(self.monitor) || !self.monitor",
        message: "audits do not read health while enabled is false. Remove monitor, or enable health",
      },
    ],
  },
  ".health.checks[]": {
    "x-kubernetes-validations": [
      {
        rule: "has(self.condition) || has(self.ready) || has(self.failed)",
        message: "give condition, ready or failed",
      },
    ],
  },
  ".rollout.waves": { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
  // Merged field by field, a selector that a server-side apply empties would become null.
  ".spokeSelector": { "x-kubernetes-map-type": "atomic" },
  ".matchExpressions[]": {
    "x-kubernetes-validations": [
      {
        rule: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
        message: "In and NotIn need values; Exists and DoesNotExist take none",
      },
    ],
  },
};

/** A default goes into the description only. As a CRD default it would be stored in users' objects, and could never change. */
function describedDefault({ description, default: value }: Schema): JsonObject {
  if (description === undefined) return {};
  const isWorthTelling = value !== undefined && typeof value !== "object";
  return { description: isWorthTelling ? `${description} Default: ${value}.` : description };
}

function numericBounds({ minimum, maximum }: Schema): JsonObject {
  // zod gives every integer the bounds of a safe one, which say nothing to a reader.
  const bounds = Object.entries({ minimum, maximum }).filter(([, n]) => Math.abs(n ?? Infinity) < 2 ** 53 - 1);
  return Object.fromEntries(bounds) as JsonObject;
}

const isAnything = (schema: Schema): boolean => !schema.type && !schema.anyOf;

function intOrString(options: Schema[], path: string): JsonObject {
  const [integer, text] = options;
  if (options.length !== 2 || integer?.type !== "integer" || !text?.pattern) {
    throw new Error(`${path}: the only union that a CRD supports is an integer or a string.`);
  }
  return { "x-kubernetes-int-or-string": true, ...numericBounds(integer), pattern: text.pattern };
}

function childSchemas(schema: Schema, path: string): JsonObject {
  const { anyOf, properties, items, additionalProperties } = schema;
  // A structural schema cannot say "a string or an object", so the planner checks those.
  if (anyOf?.some(({ type }) => type === "object")) return { "x-kubernetes-preserve-unknown-fields": true };
  if (anyOf) return intOrString(anyOf, path);
  if (isAnything(schema)) return { "x-kubernetes-preserve-unknown-fields": true, nullable: true };
  if (items) return { items: convert(items as Schema, `${path}[]`) };
  if (properties) {
    const fields = Object.entries(properties).map(([name, field]) => [
      name,
      convert(field as Schema, `${path}.${name}`),
    ]);
    return { properties: Object.fromEntries(fields) };
  }
  if (typeof additionalProperties !== "object") return {};
  // No schema at all, so that the API server keeps the nulls of a merge patch.
  if (isAnything(additionalProperties)) return { "x-kubernetes-preserve-unknown-fields": true };
  return { additionalProperties: convert(additionalProperties, `${path}.*`) };
}

function convert(schema: Schema, path: string): JsonObject {
  const kept = Object.entries(schema).filter(([keyword]) => KEPT_KEYWORDS.includes(keyword)) as [string, Json][];
  const refinement = Object.entries(REFINEMENTS).find(([ending]) => path.endsWith(ending))?.[1];
  return {
    ...describedDefault(schema),
    ...Object.fromEntries(kept),
    ...numericBounds(schema),
    ...childSchemas(schema, path),
    ...refinement,
  };
}

/** The schema as a CRD takes it. `path` is the kind and the field, such as `Spoke.spec`. */
export function structuralSchema(schema: z.ZodType, path: string): JsonObject {
  return convert(z.toJSONSchema(schema, { io: "input" }), path);
}
