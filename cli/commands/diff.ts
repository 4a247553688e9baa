import { policy } from "../../shared/api/bundle-policy.ts";
import { loadRenderable } from "../../shared/content/backend.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import { previewFiles } from "../../shared/content/remote-files.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import type { LiveObject } from "../../shared/kubernetes/resources.ts";
import type { Content } from "../../shared/render/content.ts";
import { withSecrecyChanges } from "../../shared/render/secrecy.ts";
import type { FollowedValues } from "../../shared/render/values.ts";
import { heldReader } from "../../shared/report/held.ts";
import { activeRollback } from "../../shared/rollout/releases/rollback.ts";
import { readFollowedValues, withFollowedFiles } from "../../shared/sources/followed-values.ts";
import { type HubInputs, readHubInputs } from "../../shared/sources/hub-inputs.ts";
import { type Elsewhere, type Fetched, readSources } from "../../shared/sources/read-sources.ts";
import { isDenied } from "../fleet/denial.ts";
import { type FleetOptions, openBackend, openFleet } from "../fleet/deployment.ts";
import { type HubSession, withHub } from "../hub/requests.ts";
import { printJson, warn } from "../output/terminal.ts";
import { type Comparison, compareFleet } from "../preview/fleet.ts";
import { printMarkdown, printText } from "../preview/print.ts";
import { compareRevisions } from "../preview/revisions.ts";
import { checkOnServers } from "../preview/server.ts";
import {
  namespaceFor,
  type Proposal,
  type ProposalOptions,
  type Proposed,
  proposed,
  readProposal,
} from "../proposal/proposal.ts";
import { chunkManifest } from "../proposal/stored-chunks.ts";

type DiffOptions = ProposalOptions & FleetOptions & { from?: number; to?: number; server?: boolean };

/** What the planner would build after the push: the same code, given the chunks that would be stored. */
async function buildProposedContent(
  { api, namespace }: HubSession,
  { name, chunks }: Proposal,
  { spec, otherSources }: Proposed,
  { lastGood, tools, fetch }: Pick<Elsewhere, "lastGood" | "tools"> & { fetch(inputs: HubInputs): Promise<Fetched> },
): Promise<{ content: Content; warnings: string[]; followed: FollowedValues }> {
  const inputs = await readHubInputs(api, { namespace, name }, { ...spec, sources: otherSources });
  if ("stall" in inputs) throw new Error(inputs.stall.message);
  const objects = new Map(inputs.objects);
  for (const chunk of chunks) {
    const manifest = chunkManifest(chunk);
    objects.set(`${manifest.kind}/${chunk.name}`, manifest as unknown as LiveObject);
  }
  const all = { ...inputs, spec, objects };
  const sources = await readSources(all, { lastGood, tools, fetched: await fetch(all) });
  if ("stall" in sources) throw new Error(sources.stall.message);
  return { ...sources, followed: withFollowedFiles(readFollowedValues(all, lastGood), sources.looseFiles) };
}

async function compareWithFleet(
  hub: HubSession,
  proposal: Proposal,
  { deployment, server }: DiffOptions,
): Promise<Comparison> {
  const hubName = { namespace: hub.namespace, name: proposal.name };
  const [backend, existing] = await Promise.all([
    openBackend(deployment, hub.namespace),
    readFromHub(hub.api, "Bundle", hubName),
  ]);
  const { store, renders } = backend;
  const plan = proposed(proposal, existing as unknown as JsonObject | undefined);
  // Read this first, by itself: a denial means a viewer, whose preview must not request the hub's Secrets.
  const bundle = await store
    .bundle(hubName)
    .read()
    .catch((error: unknown) => {
      if (isDenied(error)) return "Denied" as const;
      throw error;
    });
  if (bundle === "Denied") {
    if (server) throw new Error("--server sends real values to the spokes, so it needs the operator's AWS policy.");
    const { previewAsViewer } = await import("../preview/as-viewer.ts");
    return previewAsViewer(hub, { name: proposal.name, deployment, plan }, (masked) =>
      buildProposedContent(masked, proposal, plan, { fetch: async () => [] }),
    );
  }
  const [spokes, lastGood] = await Promise.all([
    store.spokes(hub.namespace),
    store.followedValues(bundle?.followed?.key),
  ]);
  const fetch = (inputs: HubInputs): Promise<Fetched> => previewFiles(backend, bundle, inputs, { isPolling: true });
  const { content, warnings, followed } = await buildProposedContent(hub, proposal, plan, {
    lastGood,
    fetch,
    tools: backend.tools,
  });
  const newest = existing && bundle?.lifecycle === "Live" ? bundle.history[0] : undefined;
  const stored = newest && (await loadRenderable(store, newest, bundle?.followed?.key));
  const before = stored &&
    bundle?.policy && {
      policy: bundle.policy,
      render: previewRenderer(renders, stored),
      revision: stored.number,
      readHeld: await heldReader(backend, bundle, spokes),
    };
  const isRolledBack = newest && bundle && activeRollback(bundle) && content.hash === bundle.hubContentHash;
  if (bundle?.pin) warn(`${proposal.name} is pinned, so this would wait for \`hashgate resume\`.`);
  else if (isRolledBack) warn("This is the content that was rolled back. Pushing it again delivers nothing.");
  // Using the newest revision's number reuses that revision's renders where the inputs are the same.
  const renderable =
    stored && isRolledBack && !bundle?.pin
      ? stored
      : {
          bundle: hubName,
          number: stored?.number ?? 0,
          content: withSecrecyChanges(stored?.content, content),
          followed,
        };
  const after = { policy: policy.parse(plan.spec), render: previewRenderer(renders, renderable) };
  return compareFleet(proposal.name, spokes, { before, after, warnings });
}

async function previewPush(name: string, options: DiffOptions): Promise<Comparison & { namespace: string }> {
  if (!options.filename && options.bundle === undefined)
    throw new Error("Give what to compare with -f or --bundle, or two revisions with --from and --to.");
  const proposal = await readProposal(name, options);
  const where = { context: options.context, namespace: namespaceFor(proposal, options.namespace) };
  return withHub(where, async (hub) => ({
    ...(await compareWithFleet(hub, proposal, options)),
    namespace: hub.namespace,
  }));
}

export async function run(name: string, options: DiffOptions): Promise<number> {
  const { from, to } = options;
  if (from === undefined && to !== undefined) throw new Error("--to needs --from.");
  const { namespace, ...comparison } =
    from === undefined
      ? await previewPush(name, options)
      : { ...(await compareRevisions(await openFleet(options), name, from, to)), namespace: options.namespace };
  const { preview } = comparison;
  const server = options.server ? await checkOnServers({ ...options, namespace }, comparison) : undefined;
  for (const warning of preview.warnings) warn(warning);
  if (options.output === "json") printJson({ ...preview, server });
  else if (options.output === "markdown") printMarkdown(preview, server);
  else printText(preview, server);
  if (server?.findings.some(({ outcome }) => outcome === "Refused")) return 3;
  return preview.hasChanges ? 1 : 0;
}
