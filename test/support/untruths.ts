import { possibleIds } from "../../shared/apply/attempt/order.ts";
import { isIgnored, isOwnedBy } from "../../shared/model/marks.ts";
import { readImages } from "../../shared/report/images.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { isCertain, readWanted, readWritten } from "../../shared/report/written.ts";

// Promise 10: whatever the status, the history and `images` claim of a spoke is compared with the spoke itself.

/** The object cannot be held against a report: a person has touched it since, or its spoke does not answer. */
export const EXCUSED = Symbol("excused");

/** Reads an object straight from a spoke's API server. Undefined if there is none. */
export type LiveReader = (spoke: string, ref: object) => Promise<object | undefined | typeof EXCUSED>;

/** Of the built-in workloads alone, so that this does not rely on the product's own search for images. */
function imagesIn({ kind, spec }): string[] {
  const pod = kind === "Pod" ? spec : (spec?.jobTemplate?.spec ?? spec)?.template?.spec;
  return [pod?.initContainers ?? [], pod?.containers ?? []].flat().map(({ image }) => image);
}

const annotationsOf = (object) => object.metadata.annotations ?? {};
const leavesByItself = ({ kind, spec }): boolean => kind === "Job" && spec.ttlSecondsAfterFinished !== undefined;
const isHook = (manifest): boolean => Object.keys(annotationsOf(manifest)).some((key) => key.endsWith("/hook"));
/** Such a hook stays as its last run left it. One that runs nothing has to be current wherever it exists. */
const runsOnce = (manifest): boolean => isHook(manifest) && ["Job", "Pod"].includes(manifest.kind);

/** How the live object differs from the manifest, in its hash, its images and its data. */
function difference({ manifest, hash, isSecret, ignoredPaths }, live): string | undefined {
  if (!live) return "does not exist";
  const shownHash = annotationsOf(live)["hashgate.dev/hash"];
  if (!isSecret && shownHash !== undefined && shownHash !== hash) return "has the hash of another manifest";
  if (ignoredPaths.length > 0) return undefined;
  const lacking = imagesIn(manifest).find((image) => !imagesIn(live).includes(image));
  if (lacking) return `runs ${imagesIn(live)}, and not ${lacking}`;
  const hasPlainData = manifest.kind === "Secret" || (manifest.kind === "ConfigMap" && isSecret);
  const key = Object.keys((hasPlainData && manifest.data) || {}).find(
    (key) => (live.data?.[key] ?? null) !== manifest.data[key],
  );
  if (key) return `has another value for ${key}`;
  const argsOf = (object): string => JSON.stringify(object.spec?.template?.spec?.containers?.[0]?.args);
  return argsOf(manifest) !== undefined && argsOf(manifest) !== argsOf(live) ? "has other arguments" : undefined;
}

/** Why the spokes of one Bundle are claimed to have all that they should, by spoke. */
function claimsOfCompleteness({ snapshot: { bundle }, selected, status }): Map<string, string> {
  const claims = new Map<string, string>();
  const isReady = status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
  for (const { spoke, state } of selected) {
    if (state === "ready" || isReady) claims.set(spoke.name, isReady ? "the Bundle is Ready" : "it is ready");
  }
  const rotation = bundle.operations.find(({ kind }) => kind === "Rotation");
  for (const { spoke, change } of rotation?.outcome === "Succeeded" ? selected : []) {
    if (!change || change.cause === "Rotation")
      claims.set(spoke.name, claims.get(spoke.name) ?? "the rotation has succeeded");
  }
  return claims;
}

async function spokeUntruths(scope, view, spoke, { images, whyComplete, readLive }): Promise<string[]> {
  const { bundle, deliveries } = view.snapshot;
  const delivery = deliveries.get(spoke.name);
  const wanted = await readWanted(scope, bundle, spoke, delivery);
  const written = (await readWritten(scope, spoke, delivery, wanted))?.objects ?? [];
  const listed = images.filter(({ spokes }) => spokes.includes(spoke.name));
  const untruths: string[] = [];
  const running = new Set<string>();
  let hasSeenAll = true;

  for (const each of written) {
    const { id, entry, written: version } = each;
    const live = await readLive(spoke.name, entry);
    const isTaken = live !== EXCUSED && each.mayHaveMoved && !(live && isOwnedBy(live.metadata, bundle));
    const mayBeGone = !live && (entry.state !== "Applied" || entry.mayBeAbsent);
    if (live === EXCUSED || isTaken || mayBeGone) {
      hasSeenAll = false;
      continue;
    }
    for (const image of live ? imagesIn(live) : []) running.add(image);
    if (entry.state !== "Applied") continue;
    const fault = isCertain(each) && difference(version.object, live);
    if (fault) untruths.push(`${id} is said to be written from revision ${version.revision}, but ${fault}`);
    const isListed = (image: string) =>
      listed.some((use) => use.image === image || /^(\(unknown|\*\*\*)/.test(use.image));
    const hidden =
      live && version?.object.ignoredPaths.length === 0 && imagesIn(live).find((image) => !isListed(image));
    if (hidden) untruths.push(`${id} runs ${hidden}, and images lists only ${listed.map(({ image }) => image)}`);
  }

  const isOfPods = (image: string) =>
    written.some((each) => imagesIn(each.written?.object.manifest ?? {}).includes(image));
  const hasIgnored = written.some((each) => each.written?.object.ignoredPaths.length > 0);
  for (const { image, isExact } of hasSeenAll && !hasIgnored ? listed : []) {
    const isWanted = wanted?.objects.some(({ manifest }) => imagesIn(manifest).includes(image));
    if (isExact && (isWanted || isOfPods(image)) && !running.has(image))
      untruths.push(`images lists ${image}, which nothing runs`);
  }

  for (const object of whyComplete ? (wanted?.objects ?? []) : []) {
    const { id, ref, manifest } = object;
    const state = written.find((each) => possibleIds([ref]).has(each.id))?.entry.state;
    if (runsOnce(manifest) || ["Ignored", "NotServed", "Shared", "HandedOver"].includes(state)) continue;
    const live = await readLive(spoke.name, ref);
    if (live === EXCUSED || (live ? isIgnored(live.metadata) : isHook(manifest) || leavesByItself(manifest))) continue;
    // Another tool's hook stays as that tool left it until it is first made by us.
    if (live && isHook(manifest) && !isOwnedBy(live.metadata, bundle)) continue;
    const fault = difference(object, live);
    if (fault) untruths.push(`${whyComplete}, but ${id} ${fault}`);
  }
  return untruths.map((untruth) => `${bundle.name} on ${spoke.name}: ${untruth}`);
}

/** Everything that hashgate says of a hub namespace's spokes and that is not so. No worker may be running. */
export async function findUntruths(scope, now: () => number, readLive: LiveReader): Promise<string[]> {
  const untruths: string[] = [];
  for (const bundle of await scope.store.bundles(scope.namespace)) {
    if (bundle.lifecycle !== "Live" || bundle.history.length === 0) continue;
    const view = await readBundleView(scope, bundle, now);
    const { images } = await readImages(scope, { name: bundle.name });
    const claims = claimsOfCompleteness(view);
    for (const spoke of view.snapshot.spokes) {
      untruths.push(
        ...(await spokeUntruths(scope, view, spoke, { images, readLive, whyComplete: claims.get(spoke.name) })),
      );
    }
  }
  return untruths;
}
