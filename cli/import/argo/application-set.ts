import { getField, type Json, type JsonObject } from "../../../shared/json/json.ts";
import { valueAt } from "../../../shared/json/pointer.ts";
import { asName, compact, type Draft } from "../draft.ts";
import { Fields, Notes } from "../fields.ts";
import { type Input, type KnownCluster, textsIn } from "../inputs.ts";
import { noteUnread } from "../nearest-ways.ts";
import { readApplication } from "./application.ts";
import { layered, type Target, targetsOf } from "./generators.ts";
import { isSame, overrideFor, withSourceNames } from "./overrides.ts";
import { type Parameters, Templates } from "./templates.ts";

export function importApplication({ name, manifest }: Input, clusters: KnownCluster[]): Draft {
  const [notes, fields] = [new Notes(), new Fields(manifest.spec, "spec")];
  const releaseName = asName(name) === name ? undefined : name;
  const read = readApplication(
    fields,
    { templates: new Templates(false, clusters, notes), notes, releaseName },
    clusters,
  );
  noteUnread(fields, notes);
  const deletes = String(valueAt(manifest, ["metadata", "finalizers"])).includes("resources-finalizer");
  const spec = { ...withReleaseNames(read, name, notes), ...(deletes && { deletionPolicy: "Delete" }) };
  return { name: asName(name), spec, notes };
}

/** Several charts are named after their sources here, and all after the Application there. */
function withReleaseNames(spec: JsonObject, applicationName: string, notes: Notes): JsonObject {
  const charts = (Array.isArray(spec.sources) ? spec.sources : []).filter((source) => getField(source, "chart"));
  const releases = charts.map((source) => valueAt(source, ["helm", "releaseName"]) ?? applicationName);
  if (new Set(releases).size < releases.length)
    notes.gaps.add(
      "Several charts have one release name, which a Bundle refuses. Make a Bundle of each, or give each a helm.releaseName.",
    );
  return charts.length > 1 ? { ...withSourceNames(spec), helm: { releaseName: applicationName } } : spec;
}

/** The steps select by the Applications' labels, which count if they are copies of the clusters' own. */
function wavesOf(strategy: Fields, labels: Record<string, string>, templates: Templates, notes: Notes): Json[] {
  if (strategy.text("type") !== "RollingSync") return [];
  return strategy
    .child("rollingSync")
    .children("steps")
    .map((step, index) => {
      const matchExpressions = step.children("matchExpressions").map((expression) => {
        const written = expression.text("key") ?? "";
        const key = /^spoke\.labels\.(.+)$/.exec(templates.placeholderIn(labels[written] ?? "") ?? "")?.[1];
        if (!key)
          notes.gaps.add(
            `${step.path} selects by ${written}, which is not a label of the clusters. Give the Spokes that label.`,
          );
        return {
          key: key ?? written,
          operator: expression.text("operator") ?? "In",
          values: expression.texts("values"),
        };
      });
      const maxUpdate = step.take("maxUpdate");
      const isByHand = maxUpdate === 0 || maxUpdate === "0%";
      const [{ operator = "", values = [] } = {}] = matchExpressions;
      const name =
        operator === "In" && values.length === 1 && matchExpressions.length === 1
          ? asName(values.join())
          : `step-${index + 1}`;
      return compact({
        name,
        spokeSelector: { matchExpressions },
        ...(isByHand ? { approval: true } : { maxConcurrency: maxUpdate }),
      });
    });
}

/** Applications that differ only in their cluster are one Bundle. */
function joinedByCluster(drafts: Draft[], name: string): Draft[] {
  const [first] = drafts;
  const values = drafts.flatMap(({ spec }) => valueAt(spec, ["spokeSelector", "matchLabels", "cluster"]) ?? []);
  const areAlike = drafts.every(({ spec }) =>
    isSame({ ...spec, spokeSelector: {} }, { ...first?.spec, spokeSelector: {} }),
  );
  if (!first || drafts.length === 1 || values.length < drafts.length || !areAlike) return drafts;
  return [
    {
      ...first,
      name,
      spec: { ...first.spec, spokeSelector: { matchExpressions: [{ key: "cluster", operator: "In", values }] } },
    },
  ];
}

/** One Bundle for all the clusters of a cluster generator, and one for each element of a list. */
export function importApplicationSet(
  { name: setName, manifest }: Input,
  clusters: KnownCluster[],
): { drafts: Draft[]; notes: Notes } {
  const [notes, set] = [new Notes(), new Fields(manifest.spec, "spec")];
  const templates = new Templates(set.isTrue("goTemplate"), clusters, notes);
  set.skip("goTemplateOptions", "ignoreApplicationDifferences", "preservedFields", "applyNestedSelectors");
  const template = set.map("template");
  const deletionPolicy = set.child("syncPolicy").isTrue("preserveResourcesOnDeletion") ? undefined : "Delete";
  const targets = set
    .children("generators")
    .flatMap((entry) => targetsOf(entry, { templates, notes, outer: () => undefined }));
  const strategy = set.child("strategy");

  function draftFor(target: Target): Draft {
    const metadata = templates.fill(template.metadata ?? {}, target.parameters);
    const applicationName = String(getField(metadata, "name") ?? setName);
    const name = asName(targets.length === 1 ? setName : templates.withoutWords(applicationName)) || asName(setName);
    const read = (parameters: Parameters): JsonObject => {
      const fields = new Fields(templates.fill(template.spec ?? {}, parameters), "spec.template.spec");
      const releaseName = applicationName === name ? undefined : applicationName;
      const spec = readApplication(fields, { templates, notes, releaseName }, clusters, target.selector);
      noteUnread(fields, notes);
      return spec;
    };
    const base = read(target.parameters);
    const overrides = target.overrides.flatMap(
      ({ selector, parameters }) =>
        overrideFor(withSourceNames(base), read(layered(target.parameters, parameters)), selector, notes) ?? [],
    );
    const waves = wavesOf(strategy, textsIn(getField(metadata, "labels")), templates, notes);
    const spec = {
      ...withReleaseNames(overrides.length > 0 ? withSourceNames(base) : base, applicationName, notes),
      ...compact({ overrides, deletionPolicy, rollout: waves.length > 0 ? { waves } : undefined }),
    };
    return { name, spec: templates.withPlaceholders(spec) as JsonObject, notes };
  }

  const drafts = joinedByCluster(targets.map(draftFor), asName(setName));
  noteUnread(set, notes);
  return { drafts, notes };
}
