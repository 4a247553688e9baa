import type { LabelSelector } from "../../shared/api/selector.ts";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

const KEY = "((?:[a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9][-\\w.]*)";
const COMPARISON = new RegExp(`^${KEY}\\s*(==?|!=)\\s*([-\\w.]*)$`);
const MEMBERSHIP = new RegExp(`^${KEY}\\s+(in|notin)\\s*\\(([-\\w.,\\s]+)\\)$`);
const PRESENCE = new RegExp(`^(!?)\\s*${KEY}$`);

function parseRequirement(term: string): Requirement {
  const [, key, operator, list] = COMPARISON.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  if (key && list !== undefined) {
    const values = list.split(",").map((value) => value.trim());
    return { key, operator: operator === "!=" || operator === "notin" ? "NotIn" : "In", values };
  }
  const [, negation, presentKey] = PRESENCE.exec(term) ?? [];
  if (presentKey) return { key: presentKey, operator: negation ? "DoesNotExist" : "Exists" };
  throw new Error(
    `--selector cannot read ${JSON.stringify(term)}. Write it as for kubectl: env=prod, env!=dev, 'ring in (a,b)', ` +
      "gpu or '!gpu'. For every spoke, use --all.",
  );
}

/** Parses kubectl's syntax. An empty selector is refused, because it is usually an unset shell variable. */
export function parseSelector(text: string): LabelSelector {
  const labels = new Map<string, string>();
  const matchExpressions: Requirement[] = [];
  for (const term of text.split(/,(?![^(]*\))/)) {
    const requirement = parseRequirement(term.trim());
    const { key, operator, values: [value, ...others] = [] } = requirement;
    if (operator === "In" && value !== undefined && others.length === 0 && !labels.has(key)) labels.set(key, value);
    else matchExpressions.push(requirement);
  }
  return {
    ...(labels.size > 0 && { matchLabels: Object.fromEntries(labels) }),
    ...(matchExpressions.length > 0 && { matchExpressions }),
  };
}
