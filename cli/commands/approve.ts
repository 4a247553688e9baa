import pMap from "p-map";
import { errorMessage } from "../../shared/api/error-message.ts";
import { type Fleet, type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import { inquire } from "../fleet/inquire.ts";
import { steer } from "../fleet/outlook.ts";
import { asSetName, type SetName } from "../input/set-name.ts";
import { abbreviateList, table } from "../output/layout.ts";
import { fail, print, tell } from "../output/terminal.ts";

type ApproveOptions = FleetOptions & { revision?: number; wave?: string; commit?: string; dryRun?: boolean };

interface Waiting {
  bundle: string;
  revision: number;
  spokes: string[];
  sourceRef?: string;
}

async function waitingAt(fleet: Fleet, wave: string): Promise<Waiting[]> {
  const { bundles } = await inquire(fleet, "pulse", { name: "" });
  const read = async ({ name, sourceRefs }: (typeof bundles)[number]): Promise<Waiting[]> => {
    const { approval } = await inquire(fleet, "board", { name });
    return approval?.wave === wave ? [{ ...approval, bundle: name, sourceRef: sourceRefs[approval.revision] }] : [];
  };
  const unready = bundles.filter(({ state }) => state !== "Ready");
  return (await pMap(unready, read, { concurrency: 4 })).flat();
}

/** Each approval names the revision that was listed, so a commit that arrives meanwhile is not approved with it. */
async function approveCommit(options: ApproveOptions, commit: string, wave: string): Promise<number> {
  const waiting = await waitingAt(await openFleet(options), wave);
  const hasCommit = ({ sourceRef = "" }: Waiting): boolean =>
    sourceRef.split(/[^0-9a-f]+/).some((id) => id.length >= 7 && (id.startsWith(commit) || commit.startsWith(id)));
  const [chosen, others] = [waiting.filter(hasCommit), waiting.filter((each) => !hasCommit(each))];
  for (const { bundle, revision, sourceRef } of others)
    tell(
      `Not approved: ${bundle} waits there with revision ${revision}${sourceRef ? `, which is from ${sourceRef}` : ""}.`,
    );
  if (chosen.length === 0) throw new Error(`No Bundle waits for approval of wave ${wave} with the commit ${commit}.`);

  const rows = chosen.map(({ bundle, revision, spokes }) => [bundle, revision, abbreviateList(spokes)]);
  print(`${table([["BUNDLE", "REVISION", "SPOKES"], ...rows])}\n`);
  let code = 0;
  for (const { bundle, revision } of chosen) {
    try {
      await steer(options, { action: "approve", bundle, revision, wave });
    } catch (error) {
      fail(errorMessage(error));
      code = 2;
    }
  }
  return code;
}

async function describeSetDeletions(options: ApproveOptions, { kind, name }: SetName): Promise<string> {
  const sets = await inquire(await openFleet(options), "sets", { name: "" });
  const names = sets.find((set) => set.kind === kind && set.name === name)?.awaitingDeletion ?? [];
  if (names.length === 0) throw new Error(`nothing of the ${kind} ${name} is waiting for approval`);
  return `Nothing was changed. This would delete ${names.join(", ")}`;
}

export async function run(name: string | undefined, options: ApproveOptions): Promise<number> {
  const { revision, wave, commit } = options;
  if (commit !== undefined) {
    if (name !== undefined || wave === undefined) throw new Error("--commit needs --wave, and takes no name.");
    return approveCommit(options, commit, wave);
  }
  if (name === undefined) throw new Error("Name a Bundle, or give --commit and --wave.");
  const set = asSetName(name);
  if (set && (revision ?? wave) !== undefined)
    throw new Error("A set has no revisions or waves. Leave out --revision and --wave.");
  if (!set) return steer(options, { action: "approve", bundle: name, revision, wave });
  print(
    options.dryRun
      ? await describeSetDeletions(options, set)
      : (await control(options, { action: "approveSet", ...set })).message,
  );
  return 0;
}
