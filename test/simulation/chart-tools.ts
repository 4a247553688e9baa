import type { Tools } from "../../shared/api/tools.ts";
import { packTree, unpackTree } from "../../shared/manifest/tree/tree.ts";
import { helmObjects } from "../../shared/sources/tools/helm-output.ts";

/** What a chart generates begins with "own" only in a spoke's own render. */
export const GENERATED = "<generated>";
let generatedCount = 0;

const PLACEHOLDER = /\$\{hashgate:([^}]+)\}/g;

/** The ring schedule's release as a chart. Each spoke has values, and so a render, of its own. */
export const chartSpec = (release: number) => ({
  sources: [{ chart: { url: "https://charts.example.test", name: "app", version: `${release}` } }],
  helm: {
    values: Object.fromEntries(
      ["values.password", "spoke.values.size", "spoke.name"].map((name) => [name, `\${hashgate:${name}}`]),
    ),
  },
});

/** The charts that a simulated repository serves, and how rendering them goes. */
export interface Charts {
  /** The chart's one template. `${hashgate:NAME}` in it stands for the Helm value of that name, and `GENERATED` for a new value. */
  template(name: string, version: string): string;
  /** Returns Helm's complaint, or throws as the render function does when it cannot run. */
  onRender?(template: string, values: Record<string, string>): string | undefined;
  isHostDown?: boolean;
}

/** Stands in for the fetch and render functions. `call` makes each invocation slow, or fails it. */
export function chartTools(call: <T>(label: string, effect: () => Promise<T>) => Promise<T>, charts: Charts): Tools {
  return {
    resolve: (_, remotes) =>
      call("tools resolve", async () =>
        remotes.map(({ source: { chart } }) =>
          charts.isHostDown ? { error: "the host did not answer" } : { pin: chart.version, label: chart.version },
        ),
      ),
    download: ({ remote, resolved }) =>
      call("tools download", async () => {
        const template = charts.template(remote.source.chart.name, resolved.pin);
        const files = { "Chart.yaml": "name: app", "templates/app.yaml": template };
        const tree = new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]));
        return { archive: packTree(tree).toString("base64") };
      }),
    async render({ archive, helm }) {
      await call("tools render", async () => {});
      const template = String(unpackTree(Buffer.from(archive, "base64"), "").get("templates/app.yaml"));
      const error = charts.onRender?.(template, JSON.parse(helm.values[0] ?? "{}"));
      if (error) return { error };
      const run = ([values]: string[]) =>
        template
          .replaceAll(GENERATED, `${helm.release ? "own" : "shared"}-${++generatedCount}`)
          .replace(PLACEHOLDER, (_, name) => JSON.parse(values)[name]);
      const decoys = helm.decoyValues && [run(helm.decoyValues)];
      return helmObjects({ first: run(helm.values), second: run(helm.values), decoys });
    },
  };
}
