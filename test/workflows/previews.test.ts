import * as fc from "fast-check";
import { expect, it } from "vitest";
import { compareFleet } from "../../cli/preview/fleet.ts";
import { policy } from "../../shared/api/bundle-policy.ts";
import { loadRenderable } from "../../shared/content/backend.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import { heldReader } from "../../shared/report/held.ts";
import { readImages } from "../../shared/report/images.ts";
import { contentOf } from "../support/bundle-content.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { asText, configMap, DEV_THEN_PROD, deployment } from "../support/memory/manifests.ts";

const SPOKES = ["dev", "prod-1", "prod-2"];
const PROD = { matchLabels: { env: "prod" } };

/** What `hashgate diff` would show for a push of these objects. */
function diff(fleet: MemoryFleet, objects: object[], spec: object) {
  return fleet.call(async (ports) => {
    const bundle = await ports.store.bundle({ namespace: "hashgate", name: "addon" }).read();
    const spokes = await ports.store.spokes("hashgate");
    const newest = await loadRenderable(ports.store, bundle.history[0], undefined);
    const before = {
      policy: bundle.policy,
      revision: bundle.lastRevision,
      render: previewRenderer(ports.renders, newest),
      readHeld: await heldReader(ports, bundle, spokes),
    };
    const render = previewRenderer(ports.renders, { content: contentOf(asText(objects), spec) });
    const after = { policy: policy.parse({ spokeSelector: {}, ...spec }), render };
    return (await compareFleet("addon", spokes, { before, after })).preview;
  });
}

const groupOf = (preview, spoke: string) => preview.groups.find(({ spokes }) => spokes.includes(spoke));
const changedLines = ({ diff }): string[] => diff.filter((line) => /^[-+] {2}\w+: /.test(line));

it("shows prod the upgrade that comes along with a change for prod alone, and that no wave has run that", async () => {
  const addon = (version: string) => [configMap("addon", { version, memory: "${hashgate:values.memory}" })];
  const spec = (memory: string) => ({
    values: { memory: "1Gi" },
    overrides: [{ spokeSelector: PROD, values: { memory } }],
    rollout: DEV_THEN_PROD,
  });
  const fleet = await MemoryFleet.with(...SPOKES);
  await fleet.push("addon", addon("v1"), spec("2Gi"));
  await fleet.approve("addon");
  await fleet.push("addon", addon("v2"), spec("2Gi"));

  const { notes, groups } = await diff(fleet, addon("v2"), spec("4Gi"));
  expect(notes).toEqual([expect.stringMatching(/^Revision 2 has not been written to prod-1, prod-2/)]);
  expect(groups).toMatchObject([{ spokes: ["prod-1", "prod-2"], objects: [{ untriedFields: ["/data/memory"] }] }]);
  expect(changedLines(groups[0].objects[0])).toEqual([
    "-  memory: 2Gi",
    "-  version: v1",
    "+  memory: 4Gi",
    "+  version: v2",
  ]);
});

it("shows for each spoke exactly what then changes on it, wherever the waves stand", async () => {
  const NAMES = ["a", "b", "c"];
  const word = fc.constantFrom("red", "blue");
  const value = fc.constantFrom("red", "blue", "${hashgate:values.colour}", undefined);
  const release = fc.record({ values: fc.tuple(value, value, value), inProd: word, isApproved: fc.boolean() });
  const objectsOf = ({ values }) => [
    configMap("kept"),
    ...NAMES.flatMap((name, at) => (values[at] ? [configMap(name, { v: values[at] })] : [])),
  ];
  const specOf = ({ inProd }) => ({
    values: { colour: "red" },
    overrides: [{ spokeSelector: PROD, values: { colour: inProd } }],
    rollout: DEV_THEN_PROD,
  });

  const property = fc.asyncProperty(
    fc.array(release, { minLength: 1, maxLength: 3 }),
    release,
    async (earlier, last) => {
      const fleet = await MemoryFleet.with(...SPOKES);
      const approve = async () => fleet.status("addon").reason === "AwaitingApproval" && fleet.approve("addon");
      for (const [index, each] of earlier.entries()) {
        await fleet.push("addon", objectsOf(each), specOf(each));
        if (index === 0 || each.isApproved) await approve();
      }
      const held = (spoke: string) => NAMES.map((name) => fleet.data(spoke, name)?.v);
      const [before, revision] = [SPOKES.map(held), fleet.status("addon").revision];
      const preview = await diff(fleet, objectsOf(last), specOf(last));
      await fleet.push("addon", objectsOf(last), specOf(last));
      expect(preview.hasChanges).toBe(fleet.status("addon").revision > revision);
      if (preview.hasChanges) await approve();

      for (const [index, spoke] of SPOKES.entries()) {
        const happened = NAMES.flatMap((name, at) => {
          const [old, fresh] = [before[index][at], held(spoke)[at]];
          if (old === fresh) return [];
          return fresh ? `${name} ${[old && `-  v: ${old}`, `+  v: ${fresh}`].filter(Boolean)}` : `${name} pruned`;
        });
        const shown = (groupOf(preview, spoke)?.objects ?? []).map((change) => {
          const lines = changedLines(change).filter((line) => line.includes(" v: "));
          return `${change.id.split("/").at(-1)} ${change.action === "pruned" ? "pruned" : lines}`;
        });
        expect(shown.sort(), spoke).toEqual(happened);
      }
    },
  );
  await fc.assert(property, { seed: 30, numRuns: 60 });
});

it("lists the image that a paused spoke runs, and not the one that its edited value would give it", async () => {
  const fleet = await MemoryFleet.with("dev");
  const images = () => fleet.call((ports) => readImages({ ...ports, namespace: "hashgate" }, { name: "web" }));
  fleet.putSpoke("dev", { values: { tag: "1" } });
  await fleet.push("web", [deployment("web", "web:${hashgate:spoke.values.tag}")]);
  await fleet.pause("spoke", "dev");
  fleet.putSpoke("dev", { values: { tag: "2" } });
  await fleet.rest();
  expect(await images()).toMatchObject({
    images: [{ image: "web:1", isExact: true }],
    pending: [{ image: "web:2" }],
  });

  await fleet.resume("spoke", "dev");
  expect(await images()).toMatchObject({ images: [{ image: "web:2", isExact: true }], pending: [] });
});
