import { policy } from "../../shared/api/bundle-policy.ts";
import { asRemote } from "../../shared/api/sources.ts";
import { lazyTools } from "../../shared/aws/lazy-tools.ts";
import { type PreviewRenderer, previewRenderer } from "../../shared/content/previewing.ts";
import { Renders } from "../../shared/content/renders.ts";
import type { KubeApi } from "../../shared/kubernetes/api.ts";
import { APIS_FORMAT } from "../../shared/model/renders.ts";
import type { Content } from "../../shared/render/content.ts";
import { withoutDigestsInMessages } from "../../shared/render/digests.ts";
import { maskedForViewer } from "../../shared/render/mask.ts";
import { hashLine, hashObjectList, type RenderedObject } from "../../shared/render/object.ts";
import type { FollowedValues } from "../../shared/render/values.ts";
import type { HeldReader } from "../../shared/report/held.ts";
import type { MaskedFleet } from "../../shared/report/masked-fleet.ts";
import { Blobs } from "../../shared/store/blobs.ts";
import { invokeView } from "../fleet/functions.ts";
import type { HubSession } from "../hub/requests.ts";
import { isChunkName } from "../proposal/pack.ts";
import type { Proposed } from "../proposal/proposal.ts";
import { asIfHeld, type Baseline } from "./effects.ts";
import { type Comparison, compareFleet } from "./fleet.ts";

/** Valid as text, as a name, and as base64 in a Secret's data. */
const STAND_IN = btoa("aaaa");
const STAND_IN_NOTE = "A viewer renders with stand-ins for secret values, so a failure may be due to those.";
const VIEWER_NOTE =
  "You are a viewer, so a change to nothing but a secret value, or a checksum that may be of one, is not shown.";

/** Wraps the hub so that no Secret is read. Each has its real keys with dummy values, and a Secret source is empty. */
function withoutSecretValues(hub: HubSession, { secretKeys }: MaskedFleet, sourceNames: string[]): HubSession {
  const request: KubeApi["request"] = async (asked) => {
    const name = /\/secrets\/([^/]+)$/.exec(asked.path)?.[1];
    if (!name) return hub.api.request(asked);
    const keys = new Map(secretKeys).get(name);
    if (!keys)
      throw new Error(`The Bundle does not read Secret/${name} yet, so a viewer cannot tell what it contains.`);
    const data = Object.fromEntries(sourceNames.includes(name) ? [] : keys.map((key) => [key, STAND_IN]));
    return { status: 200, body: { kind: "Secret", metadata: { name, uid: "", resourceVersion: "" }, data } };
  };
  return { ...hub, api: { request, close: () => hub.api.close() } };
}

const renderingOf = (objects: RenderedObject[], error?: string): Awaited<ReturnType<PreviewRenderer>> => ({
  objects,
  hash: error ?? hashObjectList(objects.map(hashLine)),
  error,
  warnings: [],
});

/** The stored side of a comparison. Undefined for a Bundle that has no revision. */
function maskedBaseline({ policy, revision, objects, renderings, spokes }: MaskedFleet): Baseline | undefined {
  const byName = new Map(spokes.map((spoke) => [spoke.name, spoke]));
  const objectsOf = (rendering: number): RenderedObject[] =>
    renderings[rendering]?.objects.flatMap((index) => objects[index] ?? []) ?? [];
  const render: PreviewRenderer = async ({ name }) => {
    const rendering = byName.get(name)?.rendering ?? -1;
    return renderingOf(objectsOf(rendering), renderings[rendering]?.error);
  };
  const readHeld: HeldReader = async ({ name }) => {
    const held = byName.get(name)?.held;
    return held && { ...held, objects: objectsOf(held.rendering) };
  };
  return policy && { policy, revision, render, readHeld };
}

/** A viewer cannot read the bucket, so what a render needs of it is kept in memory. */
async function rendersFor(deployment: string, { apis }: MaskedFleet): Promise<Renders> {
  const stored = new Map<string, Uint8Array>();
  const blobs = new Blobs({
    get: async (key) => stored.get(key),
    put: async (key, bytes) => void stored.set(key, bytes),
    create: async () => true,
    list: async () => [],
    remove: async () => {},
  });
  for (const [key, list] of apis) await blobs.put(key, APIS_FORMAT, list);
  return new Renders(blobs, lazyTools(deployment));
}

/** `diff` for someone who may not know secret values. Both sides are masked before they are compared. */
export async function previewAsViewer(
  hub: HubSession,
  { name, deployment, plan }: { name: string; deployment: string; plan: Proposed },
  build: (hub: HubSession) => Promise<{ content: Content; warnings: string[]; followed: FollowedValues }>,
): Promise<Comparison> {
  if (plan.spec.sources.some(asRemote))
    throw new Error(
      "A viewer cannot fetch a source, which may contain Secrets. Compare revisions with --from and --to.",
    );
  if (plan.spec.decryption) throw new Error("A viewer cannot decrypt files. Compare revisions with --from and --to.");
  const secretSources = plan.otherSources.flatMap(({ secret }) => secret?.name ?? []);
  if (secretSources.some((source) => isChunkName(source, name)))
    throw new Error("A viewer cannot read what the last push stored in Secrets. Give those files with -f.");
  const { namespace } = hub;
  const fleet = await invokeView<MaskedFleet>(deployment, { namespace, question: "maskedFleet", name });
  const { content, warnings, followed } = await build(withoutSecretValues(hub, fleet, secretSources));
  const before = maskedBaseline(fleet);
  const renderOwn = previewRenderer(await rendersFor(deployment, fleet), {
    bundle: { namespace, name },
    number: 0,
    content,
    followed,
  });
  // Objects from a Secret that is not being pushed are assumed to be unchanged.
  const isUnseen = ({ origin }: RenderedObject): boolean => secretSources.some((each) => origin.startsWith(`${each}/`));
  const hasStandIns = plan.spec.valuesFrom.some(({ secret }) => secret);
  const render: PreviewRenderer = async (spoke) => {
    const [old, own] = [await before?.render(spoke), await renderOwn(spoke)];
    const objects = [...maskedForViewer(own.objects), ...(old?.objects.filter(isUnseen) ?? [])];
    return {
      ...renderingOf(objects, withoutDigestsInMessages(own.error)),
      warnings: own.error && hasStandIns ? [STAND_IN_NOTE] : own.warnings,
    };
  };
  const pinned = fleet.isPinned ? [`${name} is pinned, so this would wait for \`hashgate resume\`.`] : [];
  const after = { policy: policy.parse(plan.spec), render };
  return compareFleet(name, fleet.spokes, { before, after, warnings: [...pinned, VIEWER_NOTE, ...warnings] });
}

/** `diff --from --to` for a viewer. */
export async function compareAsViewer(
  { deployment, namespace }: { deployment: string; namespace: string },
  name: string,
  from: number,
  to: number | undefined,
): Promise<Comparison> {
  const ask = (revision?: number): Promise<MaskedFleet> =>
    invokeView(deployment, { namespace, question: "maskedFleet", name, revision });
  const [old, fresh] = await Promise.all([ask(from), ask(to)]);
  const [before, after] = [maskedBaseline(old), maskedBaseline(fresh)];
  if (!before || !after) throw new Error(`${name} has no revision yet. \`hashgate why ${name}\` says why.`);
  return compareFleet(name, fresh.spokes, { before: asIfHeld(before, from), after, warnings: [VIEWER_NOTE] });
}
