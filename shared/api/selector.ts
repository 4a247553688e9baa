import * as z from "zod";

const requirement = z.strictObject({
  key: z.string().min(1).describe("The label's key."),
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How the label is tested."),
  values: z.array(z.string()).optional().describe("The values for In and NotIn."),
});

export const labelSelector = z.strictObject({
  matchLabels: z
    .record(z.string(), z.string())
    .optional()
    .describe("Labels that must all be present, with these values."),
  matchExpressions: z
    .array(
      requirement.refine(
        ({ operator, values }) => (operator === "In" || operator === "NotIn") === Boolean(values?.length),
        "In and NotIn need values; Exists and DoesNotExist take none",
      ),
    )
    .optional()
    .describe("Requirements that must all be met."),
});

export type LabelSelector = z.infer<typeof labelSelector>;
export type Labels = Record<string, string>;

function isMet({ key, operator, values = [] }: z.infer<typeof requirement>, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (operator === "Exists") return value !== undefined;
  if (operator === "DoesNotExist") return value === undefined;
  return (value !== undefined && values.includes(value)) === (operator === "In");
}

export function selects(selector: LabelSelector, labels: Labels): boolean {
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every((expression) => isMet(expression, labels))
  );
}

/** The selector for what all of these select. */
export function allOf(selectors: LabelSelector[]): LabelSelector {
  const matchExpressions = selectors.flatMap(({ matchLabels = {}, matchExpressions: own = [] }) => [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In" as const, values: [value] })),
    ...own,
  ]);
  return { matchExpressions };
}
