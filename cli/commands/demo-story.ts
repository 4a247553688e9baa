import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LocalFleet, SpokeSetup } from "../../infra/local/fleet.ts";
import type { BundleReason } from "../../shared/model/reasons.ts";

// What the demo does to examples/fleet, and what each spoke must see of it.

export const STORY_SPOKES: SpokeSetup[] = [
  { name: "canary", labels: { env: "canary" } },
  { name: "prod-1", labels: { env: "prod" } },
  { name: "prod-2", isRegistered: false },
];

export interface Stage {
  fleet: LocalFleet;
  /** The working tree of the repository that the fleet reads. */
  folder: string;
  git(...args: string[]): string;
  hashgate(args: string[]): Promise<string>;
  /** Runs the command line, and shows the command and what it prints. */
  show(...args: string[]): Promise<void>;
  /** Waits until the newest commit has gone as far as it can. */
  settle(): Promise<void>;
}

export interface Chapter {
  title: string;
  act(stage: Stage): Promise<unknown>;
  /** For each spoke. A chapter with no writes must make no requests either. */
  expectedWrites: number[];
  /** The reason that the status of the Bundle web must have at the end. */
  expectedReason: BundleReason;
}

function commitTag({ folder, git }: Stage, tag: string): void {
  writeFileSync(join(folder, "values/web.yaml"), `tag: ${tag}\n`);
  git("commit", "--all", "--message", `Upgrade web to ${tag}`);
}

async function applySet({ fleet, folder, git, hashgate, settle }: Stage): Promise<void> {
  git("add", "--all");
  git("commit", "--message", "Describe the fleet");
  const set = readFileSync(join(folder, "platform.yaml"), "utf8").replace('"GIT_URL"', JSON.stringify(fleet.gitUrl));
  await fleet.hub.kubectl(["apply", "--namespace", fleet.namespace, "--filename", "-"], set);
  await settle();
  await hashgate(["approve", "--commit", git("rev-parse", "HEAD"), "--wave", "prod"]);
}

async function commitNoChange({ folder, git }: Stage): Promise<void> {
  writeFileSync(join(folder, "README.md"), "The fleet's add-ons.\n");
  appendFileSync(join(folder, "apps/web/templates/web.yaml"), "# The load balancer is set up elsewhere.\n");
  git("add", "--all");
  git("commit", "--message", "Explain the repository");
}

async function previewUpgrade(stage: Stage): Promise<void> {
  stage.git("switch", "--create", "upgrade");
  commitTag(stage, "1.1.0");
  stage.git("switch", "main");
  await stage.show("diff", "--ref", "upgrade");
}

export const CHAPTERS: Chapter[] = [
  {
    title: "One kubectl apply, and each folder of the repository is a Bundle",
    act: applySet,
    expectedWrites: [3, 3, 0],
    expectedReason: "UpToDate",
  },
  {
    title: "A commit that changes no object: a README, and a comment in a template",
    act: commitNoChange,
    expectedWrites: [0, 0, 0],
    expectedReason: "UpToDate",
  },
  {
    title: "A branch upgrades an image, and is previewed",
    act: previewUpgrade,
    expectedWrites: [0, 0, 0],
    expectedReason: "UpToDate",
  },
  {
    title: "It is merged, and goes to the canary",
    act: async ({ git }) => git("merge", "upgrade"),
    expectedWrites: [1, 0, 0],
    expectedReason: "AwaitingApproval",
  },
  {
    title: "It is approved for prod",
    act: ({ show }) => show("approve", "web"),
    expectedWrites: [0, 1, 0],
    expectedReason: "UpToDate",
  },
  {
    title: "A new cluster is registered, and fills itself",
    act: ({ fleet }) => fleet.register("prod-2", { env: "prod" }),
    expectedWrites: [0, 0, 3],
    expectedReason: "UpToDate",
  },
  {
    title: "A broken image stops at the canary",
    act: async (stage) => commitTag(stage, "1.2.0-broken"),
    expectedWrites: [1, 0, 0],
    expectedReason: "TooManyFailures",
  },
  {
    title: "It is rolled back",
    act: ({ show }) => show("rollback", "web"),
    expectedWrites: [1, 0, 0],
    expectedReason: "RolledBack",
  },
];
