import { asRemote } from "../../shared/api/sources.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { ApiStatusError } from "../../shared/kubernetes/resources.ts";
import { ManifestError } from "../../shared/manifest/error.ts";
import { type SourceFile, unpackAll } from "../../shared/manifest/parse.ts";
import { pushedName } from "../../shared/manifest/tree/pushed.ts";
import { hasPlaceholder } from "../../shared/manifest/tree/used-files.ts";
import { isEncryptedWithSops } from "../../shared/manifest/unreadable.ts";
import { renderAsWritten } from "../../shared/render/as-written.ts";
import type { Content } from "../../shared/render/content.ts";
import { finish, type RenderedObject } from "../../shared/render/object.ts";
import { isTemplate } from "../../shared/render/template.ts";
import { lacksReplicas, replicaWarnings } from "../../shared/rollout/planning/changes.ts";
import { readHubInputs } from "../../shared/sources/hub-inputs.ts";
import { readSources, type Sources } from "../../shared/sources/read-sources.ts";
import type { HubSession } from "../hub/requests.ts";
import type { Proposal, Proposed } from "./proposal.ts";

/** What the planner would make of a spec. It is not known if a source is fetched, or the user may not read one. */
async function planned(
  { api, namespace }: HubSession,
  name: string,
  spec: unknown,
  localFiles?: SourceFile[],
): Promise<Sources | { unknown: "Fetched" | "Forbidden" }> {
  try {
    const inputs = await readHubInputs(api, { namespace, name }, spec);
    return "spec" in inputs && inputs.spec.sources.some(asRemote)
      ? { unknown: "Fetched" }
      : await readSources(inputs, { localFiles });
  } catch (error) {
    if (error instanceof ApiStatusError) return { unknown: "Forbidden" };
    throw error;
  }
}

/** `push` does not know the spokes, so an object that varies between them is rendered without overrides. */
function commonObjects(content: Content): RenderedObject[] {
  return content.objects.flatMap((object) => {
    try {
      return isTemplate(object) ? finish(object, content).object : object;
    } catch (error) {
      if (error instanceof ManifestError) return [];
      throw error;
    }
  });
}

async function droppedReplicas(
  hub: HubSession,
  name: string,
  existing: JsonObject | undefined,
  content: Content,
): Promise<string[]> {
  const after = commonObjects(content);
  const before = existing && after.some(lacksReplicas) ? await planned(hub, name, existing.spec) : undefined;
  return before && "content" in before ? replicaWarnings(commonObjects(before.content), after) : [];
}

/**
 * Checks a push with the planner's own code. An error in the files is thrown. An error in the rest of the Bundle is
 * only a warning, since a missing ConfigMap or value may be about to be created.
 */
export async function checkProposal(
  hub: HubSession,
  { name, files, chunks }: Proposal,
  { spec, otherSources }: Proposed,
  existing: JsonObject | undefined,
): Promise<{ objectCount: number; warnings: string[] }> {
  const parts = chunks
    .flatMap((chunk) => [...chunk.files])
    .flatMap(([key, bytes]) => (pushedName(key) ? { name: key, bytes, isSecret: true } : []));
  const sources = await planned(hub, name, { ...spec, sources: otherSources }, [...files, ...parts]);
  const plainFiles = unpackAll(files).filter(({ bytes }) => !isEncryptedWithSops(bytes));
  const ownObjects = (): ReturnType<typeof renderAsWritten> =>
    renderAsWritten(plainFiles, hasPlaceholder(spec.defaultNamespace) ? "default" : spec.defaultNamespace);
  if ("content" in sources) {
    const hasOthers = otherSources.length > 0 || spec.createNamespace || sources.content.recipe;
    const { objects } = hasOthers ? ownObjects() : sources.content;
    const warnings = [...sources.warnings, ...(await droppedReplicas(hub, name, existing, sources.content))];
    return { objectCount: objects.length, warnings };
  }
  const { objects, warnings } = ownObjects();
  const isOnlyEncrypted =
    "stall" in sources && sources.stall.reason === "EmptySources" && plainFiles.length < files.length;
  if (isOnlyEncrypted || ("unknown" in sources && sources.unknown === "Fetched"))
    return { objectCount: objects.length, warnings };
  const note =
    "stall" in sources
      ? `The Bundle will be stalled: ${sources.stall.message}`
      : "The Bundle's other sources or values could not be read, so only the files were checked.";
  return { objectCount: objects.length, warnings: [...warnings, note] };
}
