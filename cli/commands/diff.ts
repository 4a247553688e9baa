import type { JsonObject } from "../../shared/json/json.ts";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import type { LiveObject } from "../../shared/kubernetes/resources.ts";
import { readHubInputs, type ValidInputs } from "../../shared/sources/hub-inputs.ts";
import { isDenied } from "../fleet/denial.ts";
import { type FleetOptions, openBackend, openFleet } from "../fleet/deployment.ts";
import { type HubSession, withHub } from "../hub/requests.ts";
import { print, printJson, warn } from "../output/terminal.ts";
import { bundleComment } from "../preview/comment.ts";
import type { Comparison } from "../preview/fleet.ts";
import { printText } from "../preview/print.ts";
import { buildContent, compareSpec } from "../preview/proposed-spec.ts";
import type { RepositoryOptions } from "../preview/repository/readers.ts";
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

type DiffOptions = ProposalOptions &
  FleetOptions &
  RepositoryOptions & { from?: number; to?: number; server?: boolean };

/** What the planner would read after the push, with the chunks that would be stored. */
async function proposedInputs(
  { api, namespace }: HubSession,
  { name, chunks }: Proposal,
  { spec, otherSources }: Proposed,
): Promise<ValidInputs> {
  const inputs = await readHubInputs(api, { namespace, name }, { ...spec, sources: otherSources });
  if ("stall" in inputs) throw new Error(inputs.stall.message);
  const objects = new Map(inputs.objects);
  for (const chunk of chunks) {
    const manifest = chunkManifest(chunk);
    objects.set(`${manifest.kind}/${chunk.name}`, manifest as unknown as LiveObject);
  }
  return { ...inputs, spec, objects };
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
  const plan = proposed(proposal, existing as unknown as JsonObject | undefined);
  // Read this first, by itself: a denial means a viewer, whose preview must not request the hub's Secrets.
  const bundle = await backend.store
    .bundle(hubName)
    .read()
    .catch((error: unknown) => {
      if (isDenied(error)) return "Denied" as const;
      throw error;
    });
  if (bundle === "Denied") {
    if (server) throw new Error("--server sends real values to the spokes, so it needs the operator's AWS policy.");
    const { previewAsViewer } = await import("../preview/as-viewer.ts");
    return previewAsViewer(hub, { name: proposal.name, deployment, plan }, async (masked) =>
      buildContent(await proposedInputs(masked, proposal, plan), {}),
    );
  }
  const [spokes, inputs] = await Promise.all([
    backend.store.spokes(hub.namespace),
    proposedInputs(hub, proposal, plan),
  ]);
  return compareSpec(backend, { inputs, bundle, isOnHub: existing !== undefined }, spokes);
}

async function previewPush(name: string, options: DiffOptions): Promise<Comparison & { namespace: string }> {
  if (!options.filename && options.bundle === undefined)
    throw new Error(
      "Give what to compare with -f, --bundle, --ref or --checkout, or two revisions with --from and --to.",
    );
  const proposal = await readProposal(name, options);
  const where = { context: options.context, namespace: namespaceFor(proposal, options.namespace) };
  return withHub(where, async (hub) => ({
    ...(await compareWithFleet(hub, proposal, options)),
    namespace: hub.namespace,
  }));
}

export async function run(name: string | undefined, options: DiffOptions): Promise<number> {
  const { from, to, ref, checkout, repository, base } = options;
  if ((ref ?? checkout) !== undefined) return (await import("./diff-repository.ts")).run(name, options);
  if ((repository ?? base) !== undefined) throw new Error("--repository and --base need --ref or --checkout.");
  if (name === undefined) throw new Error("Name a Bundle, or give --ref or --checkout.");
  if (from === undefined && to !== undefined) throw new Error("--to needs --from.");
  const { namespace, ...comparison } =
    from === undefined
      ? await previewPush(name, options)
      : { ...(await compareRevisions(await openFleet(options), name, from, to)), namespace: options.namespace };
  const { preview } = comparison;
  const server = options.server ? await checkOnServers({ ...options, namespace }, comparison) : undefined;
  for (const warning of preview.warnings) warn(warning);
  if (options.output === "json") printJson({ ...preview, server });
  else if (options.output === "markdown") print(bundleComment(preview, server));
  else printText(preview, server);
  if (server?.findings.some(({ outcome }) => outcome === "Refused")) return 3;
  return preview.hasChanges ? 1 : 0;
}
