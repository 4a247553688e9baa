import type { Json } from "../../../shared/json/json.ts";
import { mapTexts } from "../draft.ts";
import type { Notes } from "../fields.ts";
import type { KnownCluster } from "../inputs.ts";

// An ApplicationSet's template is filled in as text, and may hold YAML in its strings. What differs from cluster to cluster
// is therefore filled in as a plain word first, and becomes a placeholder only once the Bundle has been put together.

/** A generator's parameters by their dotted names, such as `values.version`. */
export type Parameters = (name: string) => string | undefined;

const WORD = /hashgatevariable(\d+)x/g;
const GO_NAME = String.raw`(?:\.([\w.]+)|\(?index \.([\w.]+) "([^"]+)"\)?)`;
const GO_PLAIN = new RegExp(`^${GO_NAME}$`);
const GO_DEFAULT_FIRST = /^default "([^"{}]*)" (.+)$/;
const GO_DEFAULT_LAST = /^(.+?) ?\| ?default "([^"{}]*)"$/;

/** Stands for a cluster's address, which only a destination may use. */
export const SERVER = "spoke.server";

export class Templates {
  readonly #placeholders: string[] = [];
  readonly #isGo: boolean;
  readonly #clusters: KnownCluster[];
  readonly #notes: Notes;

  constructor(isGo: boolean, clusters: KnownCluster[], notes: Notes) {
    this.#isGo = isGo;
    this.#clusters = clusters;
    this.#notes = notes;
  }

  /** The word for a placeholder such as `spoke.name`. */
  wordFor(placeholder: string): string {
    if (!this.#placeholders.includes(placeholder)) this.#placeholders.push(placeholder);
    return `hashgatevariable${this.#placeholders.indexOf(placeholder)}x`;
  }

  /** Undefined unless the text is one such word. */
  placeholderIn(text: string): string | undefined {
    return this.#placeholders.find((placeholder) => this.wordFor(placeholder) === text);
  }

  fill(value: Json, parameters: Parameters): Json {
    return mapTexts(value, (text) =>
      text.replace(/\{\{([^{}]*)\}\}/g, (whole, expression: string) => {
        const filled = this.#isGo ? this.#evaluate(expression.trim(), parameters) : parameters(expression.trim());
        if (filled !== undefined) return filled;
        // Without goTemplate, Argo CD too leaves what it does not know, which may be meant for the chart.
        if (this.#isGo)
          this.#notes.gaps.add(
            `${whole} is not a parameter or its default. Write its result, with overrides where spokes differ.`,
          );
        return whole;
      }),
    );
  }

  /** For a field that takes no placeholder. It takes what the clusters' Secrets agree on. */
  fixed(text: string, field: string): string {
    return text.replace(WORD, (word) => this.#agreed(word) ?? this.#unresolved(word, field));
  }

  /** In a path a placeholder stands for one name or a part of one, so a value that holds folders has to be fixed. */
  inPath(path: string, field: string): string {
    return path.replace(WORD, (word, _, offset: number) => {
      const values = this.#valuesOf(word);
      const mayHoldFolders =
        values.length > 0
          ? values.some((value) => value === "" || value.includes("/"))
          : this.placeholderIn(word)?.startsWith("spoke.values.") && /^[a-z]/i.test(path.slice(offset + word.length));
      return mayHoldFolders ? this.fixed(word, field) : word;
    });
  }

  withoutWords(text: string): string {
    return text.replace(WORD, "");
  }

  withPlaceholders(value: Json): Json {
    return mapTexts(value, (text) =>
      text.replace(WORD, (word) => {
        const placeholder = this.placeholderIn(word) ?? "";
        if (placeholder === SERVER)
          this.#notes.gaps.add("A cluster's server is not known to a Bundle. Give each Spoke the value server.");
        if (placeholder.startsWith("spoke.values."))
          this.#notes.steps.add("Give each Spoke its cluster's annotations as values.");
        return `\${hashgate:${placeholder === SERVER ? "spoke.values.server" : placeholder}}`;
      }),
    );
  }

  #evaluate(expression: string, parameters: Parameters): string | undefined {
    const [first, last] = [GO_DEFAULT_FIRST.exec(expression), GO_DEFAULT_LAST.exec(expression)];
    const [fallback, inner = expression] = first ? [first[1], first[2]] : [last?.[2], last?.[1]];
    const [, dotted, map, key] = GO_PLAIN.exec(inner) ?? [];
    if (!dotted && !map) return undefined;
    const value = parameters(dotted ?? `${map}.${key}`);
    const placeholder = value && this.placeholderIn(value);
    if (fallback === undefined) return value;
    return placeholder ? this.wordFor(`${placeholder}:-${fallback}`) : value || fallback;
  }

  #valuesOf(word: string): string[] {
    const [, kind, key = "", fallback] =
      /^spoke\.(labels|values)\.(.*?)(?::-(.*))?$/.exec(this.placeholderIn(word) ?? "") ?? [];
    const values = this.#clusters.map(
      (cluster) => (kind === "labels" ? cluster.labels : cluster.annotations)[key] ?? fallback,
    );
    return [...new Set(values.filter((value) => value !== undefined))];
  }

  #agreed(word: string): string | undefined {
    const values = this.#valuesOf(word);
    return values.length === 1 ? values[0] : undefined;
  }

  #unresolved(word: string, field: string): string {
    const way =
      this.#valuesOf(word).length > 1
        ? "The clusters differ in it, so write it with overrides."
        : "Write it, or give Argo CD's cluster Secrets with -f.";
    this.#notes.gaps.add(`${field} cannot be taken from ${this.placeholderIn(word)}. ${way}`);
    return word;
  }
}
