import type { JsonObject } from "../../../shared/json/json.ts";
import { toPointer } from "../../../shared/json/pointer.ts";
import { compact, selectingCluster } from "../draft.ts";
import type { Fields, Notes } from "../fields.ts";
import type { KnownCluster } from "../inputs.ts";
import { type Reading, readSources } from "./sources.ts";
import { SERVER } from "./templates.ts";

/** hashgate does these anyway, or has no need of them. */
const NEEDLESS_OPTION =
  /^(ServerSideApply|ApplyOutOfSyncOnly|PruneLast|Validate|RespectIgnoreDifferences|SkipDryRunOnMissingResource|FailOnSharedResource|CreateNamespace)=|^(Replace|Force)=false$/;
const IN_CLUSTER = "https://kubernetes.default.svc";
const JQ_STEP =
  /\.([\w-]+)|\.?\["([^"]+)"\]|\."([^"]+)"|\[\]\?? ?\| ?select\(\.name ?== ?"([^"]+)"\)(?: ?\| ?)?|\[(\d*)\]\??/gy;

/** Undefined for jq that is more than a path. */
function pointerFromJq(expression: string): string | undefined {
  const steps = [...expression.matchAll(JQ_STEP)];
  if (steps.map(([text]) => text).join("") !== expression) return undefined;
  return toPointer(
    steps.map(
      ([, bare, indexed, quoted, name, index]) => bare ?? indexed ?? quoted ?? (name ? `[name=${name}]` : index || "*"),
    ),
  );
}

function ignoredFields(application: Fields, notes: Notes): JsonObject[] {
  return application.children("ignoreDifferences").flatMap((entry) => {
    const given = ["group", "kind", "namespace", "name"].map((field) => [field, entry.text(field)]);
    const fromJq = entry.texts("jqPathExpressions").flatMap((expression) => {
      const pointer = pointerFromJq(expression.trim());
      if (!pointer)
        notes.gaps.add(
          `${entry.path}: ${expression} is more than a path. Write it in ignoreFields, with * or [name=x].`,
        );
      return pointer ?? [];
    });
    const paths = [...entry.texts("jsonPointers"), ...fromJq];
    return paths.length > 0
      ? [{ target: compact(Object.fromEntries(given.filter(([, text]) => text !== "*"))), paths }]
      : [];
  });
}

function policyOf(policy: Fields, notes: Notes): JsonObject {
  policy.skip("retry");
  const options = policy.texts("syncOptions").map((option) => option.trim());
  for (const option of options.filter((each) => !NEEDLESS_OPTION.test(each)))
    notes.gaps.add(`The sync option ${option} has no equal for a whole Bundle. Annotate the objects that need it.`);
  const automated = policy.child("automated");
  const isAutomated = policy.has("automated") && automated.take("enabled") !== false;
  return compact({
    createNamespace: options.includes("CreateNamespace=true") || undefined,
    prune: automated.isTrue("prune") ? undefined : false,
    allowEmpty: automated.isTrue("allowEmpty") || undefined,
    drift: automated.isTrue("selfHeal") && isAutomated ? "Correct" : undefined,
    rollout: isAutomated ? undefined : { waves: [{ name: "all", approval: true }] },
  });
}

/** `ofGenerator` counts if the destination is each cluster of a generator. */
function selectorOf(
  destination: Fields,
  { templates, notes }: Reading,
  clusters: KnownCluster[],
  ofGenerator?: JsonObject,
): JsonObject {
  const [name, server] = [destination.text("name"), destination.text("server")];
  const placeholder = templates.placeholderIn(name ?? server ?? "");
  if (ofGenerator && (placeholder === "spoke.name" || placeholder === SERVER)) return ofGenerator;
  if (ofGenerator)
    notes.gaps.add("Each cluster's Application goes to another cluster than itself. Write a Bundle for each.");
  const known = server === IN_CLUSTER ? "in-cluster" : clusters.find((cluster) => cluster.server === server)?.name;
  if (!name && !known)
    notes.gaps.add(
      `The cluster at ${server} has no name here. Correct spokeSelector, or give Argo CD's cluster Secrets with -f.`,
    );
  return selectingCluster(templates.withoutWords(name ?? known ?? "") || "unknown", notes);
}

/** An Application's `spec` as a Bundle's. */
export function readApplication(
  application: Fields,
  reading: Reading,
  clusters: KnownCluster[],
  ofGenerator?: JsonObject,
): JsonObject {
  application.skip("project", "info", "revisionHistoryLimit");
  const destination = application.child("destination");
  return {
    spokeSelector: selectorOf(destination, reading, clusters, ofGenerator),
    ...compact({
      defaultNamespace: destination.text("namespace"),
      ...readSources(application, reading),
      ignoreFields: ignoredFields(application, reading.notes),
      ...policyOf(application.child("syncPolicy"), reading.notes),
    }),
  };
}
