import { setTimeout as sleep } from "node:timers/promises";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { REPOSITORY_ANNOTATION } from "../../shared/api/names.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { Json, JsonObject } from "../../shared/json/json.ts";
import { valueAt } from "../../shared/json/pointer.ts";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../../shared/kubernetes/resources.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import { activeRollback } from "../../shared/rollout/releases/rollback.ts";
import { fileOf, setOf } from "../../shared/sets/member-objects.ts";
import { ask, type HubOptions, type HubSession, withHub } from "../hub/requests.ts";
import { counted, print, tell, warn } from "../output/terminal.ts";
import { checkProposal } from "../proposal/check.ts";
import {
  namespaceFor,
  type Proposal,
  type ProposalOptions,
  proposed,
  readProposal,
  sourceNames,
} from "../proposal/proposal.ts";
import { StoredChunks } from "../proposal/stored-chunks.ts";

export interface PushOptions extends ProposalOptions, HubOptions {
  deployment: string;
  wait?: boolean;
  timeout: number;
}

interface Switch {
  outcome: "created" | "configured" | "unchanged";
  before: JsonObject | undefined;
  after: JsonObject;
}

const MAX_ATTEMPTS = 20;

async function readBundle(hub: HubSession, name: string): Promise<JsonObject | undefined> {
  const { status, body } = await ask(hub, { method: "GET", resource: "bundles", name }, [404]);
  if (status === 404) return undefined;
  if (valueAt(body, ["metadata", "deletionTimestamp"]))
    throw new Error(`Bundle ${name} is being deleted. Push when it is gone.`);
  return body as JsonObject;
}

/** Its BundleSet would put the push back. One that has been deleted leaves its label behind. */
async function refuseIfInSet({ api, namespace }: HubSession, bundle: LiveObject): Promise<void> {
  const name = setOf(bundle);
  if (!name) return;
  const mayExist = await readFromHub(api, "BundleSet", { namespace, name }).catch((error: unknown) => {
    if (hasStatus(error, 403)) return true;
    throw error;
  });
  const repository = bundle.metadata.annotations?.[REPOSITORY_ANNOTATION];
  if (mayExist)
    throw new Error(
      `Bundle ${bundle.metadata.name} belongs to the BundleSet ${name}. Change ${fileOf(bundle)} in ${repository} instead.`,
    );
}

/** Returns what is pushed, such as "3 objects". Adds the warnings that it prints to `shownWarnings`. */
async function check(
  hub: HubSession,
  proposal: Proposal,
  existing: JsonObject | undefined,
  shownWarnings: string[],
): Promise<string> {
  const { trees, keepsChunks } = proposal;
  const plan = proposed(proposal, existing);
  const { objectCount, warnings } = await checkProposal(hub, proposal, plan, existing);
  if ((keepsChunks ? plan.otherSources.length : objectCount + trees.length) === 0 && !plan.spec.allowEmpty) {
    throw new Error("The input contains no objects, so nothing was pushed. If that is meant, set spec.allowEmpty.");
  }
  for (const warning of warnings) warn(warning);
  shownWarnings.push(...warnings);
  if (keepsChunks) return counted(plan.otherSources.length, "source");
  if (plan.otherSources.length > 0)
    tell(`Keeping ${counted(plan.otherSources.length, "source")} that push did not make.`);
  const ofTrees = [...Map.groupBy(trees, ({ kind }) => kind)].map(([kind, { length }]) => counted(length, kind));
  return [...ofTrees, ...(objectCount > 0 || trees.length === 0 ? [counted(objectCount, "object")] : [])].join(", ");
}

function comparableHash(bundle: JsonObject): string {
  const [labels, annotations] = ["labels", "annotations"].map((field) => valueAt(bundle, ["metadata", field]) ?? {});
  return hashJson({ labels, annotations, spec: bundleSpec.safeParse(bundle.spec).data });
}

/** One conditional write. A status update or another push makes it start over from what is there now. */
async function switchBundle(hub: HubSession, proposal: Proposal, first: JsonObject | undefined): Promise<Switch> {
  const { name } = proposal;
  let before = first;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const { bundle } = proposed(proposal, before);
    if (before && comparableHash(before) === comparableHash(bundle))
      return { outcome: "unchanged", before, after: before };
    const write = before ? ({ method: "PUT", name } as const) : ({ method: "POST" } as const);
    const query = { fieldManager: "hashgate-push" };
    const { status, body } = await ask(hub, { ...write, resource: "bundles", query, body: bundle }, [409]);
    if (status !== 409) return { outcome: before ? "configured" : "created", before, after: body as JsonObject };
    await sleep(Math.random() * 20 * attempt);
    before = await readBundle(hub, name);
  }
  throw new Error(`Bundle ${name} kept changing while it was pushed. Try again.`);
}

async function push(hub: HubSession, given: Proposal, shownWarnings: string[]): Promise<JsonObject> {
  const { name } = given;
  const storedChunks = new StoredChunks(hub, name);
  const [existing] = await Promise.all([readBundle(hub, name), storedChunks.list()]);
  if (existing) await refuseIfInSet(hub, existing as LiveObject);
  const chunks = storedChunks.named(given.chunks, existing);
  const proposal = { ...given, chunks };
  const summary = await check(hub, proposal, existing, shownWarnings);
  const made = await storedChunks.store(chunks, existing);
  const { outcome, before, after } = await switchBundle(hub, proposal, existing);
  const previous = sourceNames(before);
  // If the Bundle changed meanwhile, other pushes may have used a chunk that this one made, and removed it again.
  // The chunks of a new Bundle are claimed too, since they have no owner yet.
  const safe = before === existing ? [...made, ...previous] : previous;
  await storedChunks.claim(existing ? chunks.filter((chunk) => !safe.includes(chunk.name)) : chunks, after);
  print(`bundle/${name} ${outcome} (${summary})`);
  await storedChunks
    .removeUnused(chunks, previous, async () => sourceNames(await readBundle(hub, name)))
    .catch((error: Error) => warn(`Old chunks are left for a later push to remove. ${error.message}`));
  await storedChunks
    .adopt(after)
    .catch((error: Error) => warn(`Some chunks will not be deleted with the Bundle. ${error.message}`));
  return after;
}

/** Why the pushed content will not be delivered. Undefined if it will be. */
function whyNotDelivered(pushed: JsonObject, bundle: LiveObject, stored: BundleState): string | undefined {
  const [pin, rollback] = [stored.pin, activeRollback(stored)];
  const chunksIn = (object: Json): string => sourceNames(object).join();
  if (chunksIn({ spec: bundle.spec ?? null }) !== chunksIn(pushed)) return "a later push has superseded this one";
  if (pin) return `it was pinned by ${pin.by}, so this push waits for \`hashgate resume\``;
  return (
    rollback && `this content was rolled back to revision ${rollback.to}. See \`hashgate why ${bundle.metadata.name}\`.`
  );
}

export async function run(name: string, options: PushOptions): Promise<number> {
  if (!options.filename && options.bundle === undefined) throw new Error("Give what to push with -f or --bundle.");
  const proposal = await readProposal(name, options);
  return withHub({ context: options.context, namespace: namespaceFor(proposal, options.namespace) }, async (hub) => {
    const shownWarnings: string[] = [];
    const pushed = await push(hub, proposal, shownWarnings);
    if (!options.wait) return 0;
    // A plain push needs neither AWS access nor the time that its SDK takes to load.
    const [{ openBackend }, { follow }] = await Promise.all([
      import("../fleet/deployment.ts"),
      import("../fleet/follow.ts"),
    ]);
    const request = {
      backend: await openBackend(options.deployment, hub.namespace),
      hub,
      name,
      deadlineMs: Date.now() + options.timeout,
      shownWarnings,
    };
    return (await follow({ ...request, whyGiveUp: (bundle, stored) => whyNotDelivered(pushed, bundle, stored) }))
      ? 0
      : 1;
  });
}
