import { setTimeout as sleep } from "node:timers/promises";
import { readFromHub } from "../../shared/kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../../shared/kubernetes/resources.ts";
import { commitIn } from "../../shared/model/commits.ts";
import { type BundleSetState, memberBundles, type SpokeSetState } from "../../shared/model/sets.ts";
import { parseBundleSet } from "../../shared/sets/bundle-set-spec.ts";
import { refLookupFor } from "../../shared/sources/remote-refs.ts";
import type { SetName } from "../input/set-name.ts";
import { wrapped } from "../output/layout.ts";
import { ProgressLine } from "../output/progress.ts";
import { tell } from "../output/terminal.ts";
import { isDenied } from "./denial.ts";
import { followAll, type WaitRequest } from "./follow.ts";

type SetWait = Omit<WaitRequest, "name">;

const POLL_MS = 500;

/** What the set's branch is at now. Undefined if this user cannot ask, or the host does not say. */
async function newestCommit({ backend, hub }: SetWait, object: LiveObject): Promise<string | undefined> {
  const parsed = parseBundleSet(object);
  if ("stall" in parsed) return undefined;
  const { git } = parsed.spec;
  try {
    const secret = git.secretName
      ? await readFromHub(hub.api, "Secret", { namespace: hub.namespace, name: git.secretName })
      : undefined;
    const { source, credentials } = refLookupFor({ git }, secret);
    const [answer] = await backend.tools.resolve(hub.namespace, [{ source, credentials }]);
    return answer && "label" in answer ? commitIn(answer.label) : undefined;
  } catch (error) {
    if (hasStatus(error, 403) || isDenied(error)) return undefined;
    throw error;
  }
}

/** Waits until the set has acted on its spec and on the commit that its branch was at, and then for each Bundle that it has. */
export async function followSet({ kind, name }: SetName, request: SetWait): Promise<boolean> {
  const { backend, hub, deadlineMs } = request;
  const hubName = { namespace: hub.namespace, name };
  const object = await readFromHub(hub.api, kind, hubName);
  if (!object) throw new Error(`There is no ${kind} ${name} in ${hub.namespace}.`);
  const [startMs, wanted] = [Date.now(), kind === "BundleSet" ? await newestCommit(request, object) : undefined];

  function whyBehind(set: BundleSetState | SpokeSetState | undefined): string | undefined {
    if (set?.uid !== object?.metadata.uid || !set || set.generation < (object?.metadata.generation ?? 0))
      return "the hub's last edit has not been planned yet";
    if (set.stall) return undefined;
    if (set.writer) return "its objects are being written to the hub";
    if (!("members" in set)) return undefined;
    const hasRead = !wanted || set.applied?.commit === wanted || (set.remote?.answeredMs ?? 0) > startMs;
    return hasRead ? undefined : `the commit ${wanted} has not been read yet. \`hashgate backfill\` reads it now`;
  }

  const line = new ProgressLine();
  for (;;) {
    const set = await backend.store.sets.row(kind, hubName).read();
    const why = whyBehind(set);
    if (set && !why) {
      line.clear();
      const bundles = "members" in set ? memberBundles(set) : [];
      return followAll(
        bundles.map((member) => member.name),
        request,
      );
    }
    if (Date.now() >= deadlineMs) {
      line.clear();
      tell(wrapped("", `Timed out. ${name}: ${why}.`, 2));
      return false;
    }
    line.show(`${name}: ${why}`);
    await sleep(POLL_MS);
  }
}
