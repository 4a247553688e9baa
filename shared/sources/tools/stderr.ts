import type { Tree } from "../../manifest/tree/tree.ts";

const MAX_LENGTH = 700;

/** Reduces a program's stderr to one line, without its boilerplate. */
export function plainError(stderr: string, folder: string): string {
  const start = Math.max(0, stderr.search(/^error: /im));
  const text = stderr
    .slice(start)
    .replace(/^error: |Use --debug flag to render out invalid YAML/gi, "")
    .replaceAll(`${folder}/`, "")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH / 2)} … ${text.slice(-MAX_LENGTH / 2)}` : text;
}

/** Reports only the template and line, since the rest may quote a secret value. It names only files of the chart. */
export function helmPlace(stderr: string, tree: Tree): string {
  const paths = [...tree.keys()].map((path) => `/${path}`);
  const [, chart, file = "", line] =
    /([-\w./]*?)(\/templates\/[-\w./]+)(?::(\d+))?/.exec(stderr.slice(0, MAX_LENGTH)) ?? [];
  const place = file && paths.some((path) => path.endsWith(file)) ? `${chart}${file}${line ? `:${line}` : ""}` : "";
  const cause = /specifications of the schema/.test(stderr) ? "the values do not fit the schema" : "Helm failed";
  return `${place ? `${place}: ` : ""}${cause}. Its message is withheld, because some values come from a Secret.`;
}

/** Kustomize quotes whole objects and literals in its errors. */
export function kustomizePlace(stderr: string, tree: Tree, path: string): string {
  const named = [...tree.keys()].filter((file) => stderr.includes(file.slice(file.lastIndexOf("/") + 1)));
  const line = /yaml: line (\d+)/.exec(stderr)?.[1];
  const place = named.length === 1 ? `${named[0]}${line ? `:${line}` : ""}` : path || ".";
  return `${place}: Kustomize failed. Its message is withheld, because the overlay contains Secrets. Run \`kubectl kustomize\` on it.`;
}
