import { randomUUID } from "node:crypto";
import type { HelmRun, Lookup, ReleaseFacts, ToolOutput } from "../../api/tools.ts";
import type { JsonObject } from "../../json/json.ts";
import { finds, lookupId } from "../../kubernetes/lookups.ts";
import { definedApis, isFromCrdsFolder } from "../../manifest/defined-apis.ts";
import type { Tree } from "../../manifest/tree/tree.ts";
import { helmObjects, readOutput } from "./helm-output.ts";
import { type Chart, helmTemplate, type TemplateInputs, type TemplateResult } from "./helm-template.ts";
import { asAdopted, compareWithUpgrade } from "./helm-upgrade.ts";
import { helmPlace, plainError } from "./stderr.ts";

// Helm is run several times for one render, to tell which of its fields are generated, secret or particular to a spoke.

const READS_RELEASE = /\b(IsUpgrade|IsInstall|Revision)\b/;
const findNothing = (): JsonObject[] => [];
const textOf = (result: TemplateResult): string | undefined => ("text" in result ? result.text : undefined);

/** The runs of one request. */
export class HelmRuns {
  readonly #chart: Chart;
  readonly #tree: Tree;
  readonly #run: HelmRun;
  #apis: string[];

  constructor(chart: Chart, tree: Tree, run: HelmRun) {
    this.#chart = chart;
    this.#tree = tree;
    this.#run = run;
    this.#apis = run.apiVersions;
  }

  /** An install on a cluster where lookups find nothing. `isOnce` skips the runs that only compare. */
  async shared(isOnce: boolean): Promise<ToolOutput> {
    const install = { revision: 1, isUpgrade: false, find: findNothing };
    const first = await this.#first(install);
    const { lookups } = first;
    const looksUp = lookups.length > 0 || first.hasMissedApi;
    const aboutLookups = looksUp ? { lookups, needsOwnRender: true } : {};
    if ("stderr" in first) return { error: this.#errorIn(first.stderr, false), ...aboutLookups };
    if (isOnce) return { ...helmObjects({ first: first.text }), ...aboutLookups };

    const second = await this.#template(install);
    if ("stderr" in second) return { error: this.#errorIn(second.stderr, false), ...aboutLookups };
    const made = helmObjects({ first: first.text, second: second.text, ...(await this.#decoys(install)) });
    const generates = made.objects.some(({ again }) => again);
    if (!generates && (looksUp || !this.#mentions(READS_RELEASE))) return { ...made, ...aboutLookups };

    const installed = made.objects.map(({ manifest }) => manifest);
    const find = (lookup: Lookup): JsonObject[] => installed.filter((each) => finds(lookup, each, this.#run.namespace));
    const upgrade = await this.#template({ revision: 2, isUpgrade: true, find });
    const { objects, isSame } = compareWithUpgrade(made.objects, textOf(upgrade));
    return { ...made, objects, runId: randomUUID(), needsOwnRender: !isSame || undefined, ...aboutLookups };
  }

  /** For one spoke. If the chart makes a lookup that has no answer yet, only the lookups count. */
  async own({ answers, adopted, ...release }: ReleaseFacts): Promise<ToolOutput> {
    const found = new Map(answers.map((answer) => [lookupId(answer.lookup), answer.found]));
    const facts = { ...release, find: (lookup: Lookup) => found.get(lookupId(lookup)) ?? [] };
    const hasFoundAny = answers.some((answer) => answer.found.length > 0);
    const first = await this.#first(facts);
    const { lookups } = first;
    if (lookups.some((lookup) => !found.has(lookupId(lookup)))) return { error: "a lookup has no answer", lookups };
    if ("stderr" in first) return { error: this.#errorIn(first.stderr, hasFoundAny), lookups };

    // Whatever differs without the answers was either looked up or generated, and is secret.
    const second = textOf(await this.#template({ ...facts, find: findNothing })) ?? "";
    const made = helmObjects({ first: first.text, second, isOwn: true, ...(await this.#decoys(facts)) });
    if (adopted === undefined) return { ...made, lookups };
    const again = textOf(await this.#template(facts)) ?? "";
    return { ...made, lookups, ...asAdopted(made.objects, again, adopted) };
  }

  #template(inputs: Omit<TemplateInputs, "apis" | "values">, values = this.#run.values): Promise<TemplateResult> {
    return helmTemplate(this.#chart, { ...inputs, values, apis: this.#apis });
  }

  /** Helm installs `crds/` before it renders, so the chart sees those kinds from the start. */
  async #first(inputs: Omit<TemplateInputs, "apis" | "values">): Promise<TemplateResult> {
    const result = await this.#template(inputs);
    if (this.#apis.length === 0 || "stderr" in result) return result;
    const crds = readOutput(result.text).objects.filter(isFromCrdsFolder);
    const apis = new Set([...this.#apis, ...crds.flatMap(({ manifest }) => definedApis(manifest))]);
    if (apis.size === this.#apis.length) return result;
    this.#apis = [...apis];
    return this.#template(inputs);
  }

  async #decoys(
    inputs: Omit<TemplateInputs, "apis" | "values">,
  ): Promise<{ decoys?: string[]; publicTexts: (string | Buffer)[] }> {
    const { releaseName, namespace, values, decoyValues, paddedDecoyValues } = this.#run;
    const sets = [decoyValues, paddedDecoyValues].filter((texts) => texts !== undefined);
    const outputs: string[] = [];
    for (const texts of sets) {
      const text = textOf(await this.#template(inputs, texts));
      if (text !== undefined) outputs.push(text);
    }
    const publicTexts = [releaseName, namespace, ...this.#tree.values(), ...(sets.length > 0 ? sets.flat() : values)];
    return { decoys: sets.length > 0 ? outputs : undefined, publicTexts };
  }

  /** A value may be a template too. */
  #mentions(pattern: RegExp): boolean {
    return [...this.#tree.values(), ...this.#run.values].some((text) => pattern.test(String(text)));
  }

  #errorIn(stderr: string, hasAnswers: boolean): string {
    const mayQuoteSecret = hasAnswers || this.#run.decoyValues !== undefined;
    return mayQuoteSecret ? helmPlace(stderr, this.#tree) : plainError(stderr, this.#chart.workplace.folder);
  }
}
