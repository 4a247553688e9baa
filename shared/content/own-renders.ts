import type { HubName } from "../api/names.ts";
import type { ToolOutput } from "../api/tools.ts";
import { OWN_RELEASES_FORMAT, OWN_RENDER_FORMAT, type OwnRender } from "../model/renders.ts";
import type { Blobs } from "../store/blobs.ts";
import { ownReleasesKey, ownRenderKey } from "../store/keys.ts";
import type { OwnChart } from "./assemble.ts";

/** Undefined if it is missing, or its slot has been taken by a later render. */
export async function readOwnRender(
  blobs: Blobs,
  { bundle, spoke, release }: { bundle: HubName; spoke: string; release: string },
  { slot, inputsId }: OwnRender,
): Promise<ToolOutput | undefined> {
  const stored = await blobs.get(ownRenderKey(bundle, spoke, release, slot), OWN_RENDER_FORMAT);
  return stored?.inputsId === inputsId ? stored.output : undefined;
}

/** By the id of their job. Undefined unless a worker has rendered each of the charts for this spoke. */
export async function readOwnRenders(
  blobs: Blobs,
  bundle: HubName,
  spoke: string,
  charts: OwnChart[],
): Promise<Map<string, ToolOutput> | undefined> {
  const { releases = {} } = (await blobs.get(ownReleasesKey(bundle, spoke), OWN_RELEASES_FORMAT)) ?? {};
  const outputs = new Map<string, ToolOutput>();
  for (const { release, inputsId, job } of charts) {
    const render = releases[release]?.renders.find((each) => each.inputsId === inputsId);
    const output = render && (await readOwnRender(blobs, { bundle, spoke, release }, render));
    if (!output) return undefined;
    outputs.set(job.id, output);
  }
  return outputs;
}
