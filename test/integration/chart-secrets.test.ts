import { expect, it } from "vitest";
import { localPrograms } from "../../infra/local/programs.ts";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import { Renders } from "../../shared/content/renders.ts";
import { buildRevision } from "../../shared/render/build-recipe.ts";
import { masked } from "../../shared/render/mask.ts";
import { imagesOf } from "../../shared/report/images.ts";
import { runTool } from "../../shared/sources/tools/render.ts";
import { Blobs } from "../../shared/store/blobs.ts";
import { withoutWrites } from "../../shared/store/storage.ts";
import { spoke } from "../support/bundle-content.ts";
import { chartFiles } from "../support/hosts.ts";

// What is shown of a chart that the real Helm renders with a secret value.

async function render(password: string, template: string, more: object = {}) {
  const files = Object.entries(chartFiles("app", "1.0.0", { "a.yaml": `{{ $p := .Values.password }}\n${template}` }));
  const tree = new Map(
    files.map(([name, text]) => [name, Buffer.from(typeof text === "string" ? text : JSON.stringify(text))]),
  );
  const helm = { values: { password: "${hashgate:values.password}" } };
  const spec = bundleSpec.parse({ spokeSelector: {}, sources: [], helm, ...more });
  const { content } = buildRevision("app", spec, [{ tree, path: "" }], [{ isSecret: true, values: { password } }]);
  const blobs = new Blobs(withoutWrites({ get: async () => undefined, list: async () => [] }));
  const renders = new Renders(blobs, { render: (request) => runTool(localPrograms(), request) });
  return previewRenderer(renders, { bundle: { namespace: "hashgate", name: "app" }, number: 1, content })(spoke());
}

const thing = (spec: string, name = "thing") =>
  `apiVersion: lab.example.test/v1\nkind: Blob\nmetadata:\n  name: ${name}\nspec: { ${spec} }`;

it.each([
  ["a key", "zebra", "m: { {{ $p }}: v }", "zebra"],
  ["an encoded key", "zebra", "m: { {{ b32enc $p }}: v }", "PJSWE4TB"],
  ["a key in a list", "zebra", "l: [{ {{ $p }}: v }]", "zebra"],
  [
    "keys in a list whose length depends on it",
    "zebra",
    'l: [{{ range splitList "b" $p }}{ k{{ . }}: v },{{ end }}]',
    "kze",
  ],
  [
    "a key, where the chart takes no decoy",
    "zebra",
    '{{ if ne (sha1sum $p | trunc 4) "38aa" }}{{ fail "no" }}{{ end }}m: { {{ $p }}: v }',
    "zebra",
  ],
  ["a piece in Cyrillic", "user:пароль", 'v: {{ splitList ":" $p | last }}', "пароль"],
  ["a piece in Chinese", "user:密码", 'v: {{ splitList ":" $p | last }}', "密码"],
  ["a piece that is an emoji", "user:🔑", 'v: {{ splitList ":" $p | last }}', "🔑"],
  ["a piece in another case", "user:Ä", 'v: {{ splitList ":" $p | last | lower }}', "ä"],
  ["a piece that is only punctuation", "user:%^&", 'v: {{ splitList ":" $p | last | quote }}', "%^&"],
  ["its length", "z".repeat(321), "v: {{ len $p }}", "321"],
])("masks a secret value as %s", async (_title, password, spec, trace) => {
  const { objects, error } = await render(password, thing(spec));
  expect(JSON.stringify(objects[0]?.manifest), error).toContain(trace);
  expect(JSON.stringify(masked(objects[0]))).not.toContain(trace);
});

it("masks only the map that has the key, wherever a patch has put it", async () => {
  const patches = [{ target: { kind: "Blob" }, jsonPatch: [{ op: "move", from: "/spec/m", path: "/spec/moved" }] }];
  const { objects } = await render("zebra", thing("m: { {{ $p }}: v }, other: { k: v }"), { patches });
  expect(masked(objects[0]).spec).toEqual({ moved: "***", other: { k: "***" } });
});

it("still counts an image inside a masked map", async () => {
  const { objects } = await render("zebra", thing("{{ $p }}: v, containers: [{ image: app }]"));
  expect(imagesOf(objects[0])).toEqual(["***"]);
});

it("refuses a name that is made from a piece of it, without showing the name", async () => {
  const { error } = await render("zebra:pass", thing("", 'app-{{ splitList ":" $p | first }}'));
  expect(error).toBe(
    "app/templates/a.yaml: an object's name is made from a secret value. Move that value to a ConfigMap.",
  );
});

it.each([
  ["has a checksum of it", "job-{{ sha256sum $p | trunc 8 }}"],
  ["it only chooses", '{{ if hasPrefix "z" $p }}left{{ else }}right{{ end }}'],
])("takes a name that %s", async (_title, name) => {
  expect(await render("zebra", thing("k: v", name))).toMatchObject({ objects: [{ isSecret: true }] });
});
