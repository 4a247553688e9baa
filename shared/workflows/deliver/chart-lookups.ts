import pMap from "p-map";
import { type Lookup, MAX_LOOKUPS, type ReleaseFacts, type ToolOutput } from "../../api/tools.ts";
import type { OwnChart } from "../../content/assemble.ts";
import type { Renders } from "../../content/renders.ts";
import { hashJson } from "../../json/hash.ts";
import { type JsonObject, stringifyJson } from "../../json/json.ts";
import { valueAt, withValue } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { finds, lookupId } from "../../kubernetes/lookups.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MIB } from "../../manifest/limits.ts";

// Answers a chart's lookups from its spoke. Helm is run again until it asks for nothing new.

const MAX_ROUNDS = 8;
/** They go to the `render` function together with the chart. */
const MAX_ANSWER_BYTES = 2 * MIB;
const PARALLEL_LOOKUPS = 8;

type Answer = ReleaseFacts["answers"][number];

const withoutBookkeeping = (object: JsonObject): JsonObject =>
  ["managedFields", "resourceVersion"].reduce((rest, field) => withValue(rest, ["metadata", field], undefined), object);

/** What one chart has been told of one cluster. */
export class Answers {
  readonly #cluster: Cluster;
  readonly #byId = new Map<string, Answer>();
  #bytes = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get all(): Answer[] {
    return [...this.#byId.values()];
  }

  /** Returns whether any of them was new. @throws ManifestError */
  async read(lookups: Lookup[]): Promise<boolean> {
    const missing = lookups.filter((lookup) => !this.#byId.has(lookupId(lookup)));
    if (this.#byId.size + missing.length > MAX_LOOKUPS)
      throw new ManifestError(`the chart passes the limit of ${MAX_LOOKUPS} lookups. Look for a loop.`);
    const readOne = async (lookup: Lookup): Promise<unknown> =>
      this.#byId.set(lookupId(lookup), { lookup, found: await this.#find(lookup) });
    await pMap(missing, readOne, { concurrency: PARALLEL_LOOKUPS });
    return missing.length > 0;
  }

  /** Of what the render's lookups find now. Its own objects and any status are left out, since those change by themselves. */
  digestFor(output: ToolOutput, namespace: string): string {
    const own = "error" in output ? [] : output.objects.map(({ manifest }) => manifest);
    const others = (output.lookups ?? []).map((lookup) => {
      const isOwn = (object: JsonObject): boolean => {
        const [inNamespace, name] = ["namespace", "name"].map(
          (field) => valueAt(object, ["metadata", field]) as string | undefined,
        );
        return own.some((manifest) => finds({ ...lookup, namespace: inNamespace, name }, manifest, namespace));
      };
      const found = this.#byId.get(lookupId(lookup))?.found ?? [];
      return found.filter((object) => !isOwn(object)).map((object) => withValue(object, ["status"], undefined));
    });
    return hashJson(others);
  }

  async #find({ apiVersion, kind, namespace, name }: Lookup): Promise<JsonObject[]> {
    const located = await this.#cluster.discovery.locate({ apiVersion, kind, namespace, name: name ?? "" });
    if (!located || (name && located.namespace && !namespace)) return [];
    const address = { ...located, namespace: located.namespace && namespace };
    const found: JsonObject[] = [];
    try {
      for await (const live of name ? [await this.#cluster.read(address)] : this.#cluster.each(address)) {
        if (live) found.push(this.#counted(withoutBookkeeping({ ...live, apiVersion, kind })));
      }
      return found;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      const right = `${name ? "get" : "list"} ${address.resource} ${address.namespace ? `in ${address.namespace}` : "across the cluster"}`;
      throw new ManifestError(`the chart looks up a ${kind}, and the Bundle's identity may not ${right}. Grant that.`);
    }
  }

  #counted(object: JsonObject): JsonObject {
    this.#bytes += stringifyJson(object).length;
    if (this.#bytes <= MAX_ANSWER_BYTES) return object;
    throw new ManifestError(`what the chart looks up passes the limit of ${MAX_ANSWER_BYTES / MIB} MiB. Look up less.`);
  }
}

/** @throws ManifestError */
export async function renderWithLookups(
  renders: Renders,
  { job, shared }: OwnChart,
  facts: Omit<ReleaseFacts, "answers">,
  answers: Answers,
): Promise<ToolOutput> {
  await answers.read(shared.lookups ?? []);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const output = await renders.run(job, { release: { ...facts, answers: answers.all } });
    if (await answers.read(output.lookups ?? [])) continue;
    if (!("error" in output)) return output;
    throw new ManifestError(output.error);
  }
  throw new ManifestError(
    `the chart still makes new lookups after the limit of ${MAX_ROUNDS} renders. Look for a generated name in one.`,
  );
}
