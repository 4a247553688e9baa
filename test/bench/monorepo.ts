import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { chartFiles, serveGit, under } from "../support/hosts.ts";
import { configMap } from "../support/stage.ts";
import { progress, putOnHub, removeBundle, table, times, untilReady } from "./measure.ts";

const BUNDLES = 50;
const FILE_BYTES = 1310;
const FILES_IN_A_FOLDER = 20;

const chartOf = (name: string, v: string) =>
  under(`apps/${name}`, chartFiles(name, "1.0.0", { "a.yaml": JSON.stringify(configMap(name, { v })) }));

/** Writes straight into the object store, since a working copy of so many files is slow to make. */
function commit(folder: string, files: object, isFirst = false): void {
  const pieces = [
    "commit refs/heads/main\ncommitter test <test@example.test> 0 +0000\ndata 0\n",
    isFirst ? "" : "from refs/heads/main^0\n",
  ];
  const changes = Object.entries(files).flatMap(([path, content]) => {
    const bytes = Buffer.isBuffer(content)
      ? content
      : Buffer.from(typeof content === "string" ? content : JSON.stringify(content));
    return [Buffer.from(`M 100644 inline ${path}\ndata ${bytes.length}\n`), bytes];
  });
  execFileSync("git", ["fast-import", "--quiet"], {
    cwd: folder,
    input: Buffer.concat([Buffer.from(pieces.join("")), ...changes]),
  });
}

const numbered = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

async function measure(fleet: Fleet, git: Awaited<ReturnType<typeof serveGit>>, fileCount: number) {
  const { url, folder } = git.repository(`${fileCount}.git`);
  const names = numbered(BUNDLES, (index) => `app-${fileCount}-${index}`);
  const others = numbered(fileCount, (index) => [
    `src/${Math.floor(index / FILES_IN_A_FOLDER)}/${index}.bin`,
    randomBytes(FILE_BYTES),
  ]);
  const perSpoke = numbered(fileCount / 10, (index) => [`clusters/spoke-${index + 1}/a.yaml`, configMap("own")]);
  commit(
    folder,
    Object.assign(Object.fromEntries([...others, ...perSpoke]), ...names.map((name) => chartOf(name, "1"))),
    true,
  );

  async function costOf(work: () => Promise<void>) {
    const [since, sentBefore] = [fleet.mark(), git.traffic.sentBytes];
    await work();
    const fetches = since.invocations("fetch");
    return {
      kilobytes: Math.round((git.traffic.sentBytes - sentBefore) / 1000),
      renders: since.invocations("render").length,
      fetchMs: fetches.reduce((sum, { durationMs }) => sum + durationMs, 0),
      megabytes: Math.round(Math.max(...fetches.map(({ heapBytes = 0 }) => heapBytes)) / 1e6),
    };
  }

  const first = await costOf(async () => {
    for (const name of names)
      await putOnHub(fleet, "Bundle", name, { sources: [{ git: { url, path: `apps/${name}` } }], spokeSelector: {} });
    await untilReady(fleet, names.at(-1), 1);
  });
  const change = await costOf(async () => {
    commit(folder, chartOf(names[0], "2"));
    await fleet.tick("sweep");
    await untilReady(fleet, names[0], 1);
  });
  const placeholder = await costOf(async () => {
    const sources = [{ git: { url, path: "clusters/${hashgate:spoke.name}" } }];
    await putOnHub(fleet, "Bundle", "own", { sources, spokeSelector: {}, deletionPolicy: "Delete" });
    await untilReady(fleet, "own", 1);
  });
  for (const name of [...names, "own"]) await removeBundle(fleet, name);
  await fleet.idle();
  return { "Making all Bundles": first, "A commit to one folder": change, "A folder for each cluster": placeholder };
}

/** 50 charts in one repository, among files that no Bundle uses. */
export async function monorepo(): Promise<void> {
  const [fleet, git] = await Promise.all([startFleet({ spokes: 1, onProgress: progress }), serveGit()]);
  try {
    const [small, large] = [await measure(fleet, git, 4000), await measure(fleet, git, 40_000)];
    table(`${BUNDLES} Bundles in a repository of 40,000 files and 50 MiB`, [
      ["", "Downloaded", "Renders", "Most memory in fetch", "Time in fetch, against a tenth of the files"],
      ...Object.entries(large).map(([name, { kilobytes, renders, megabytes, fetchMs }]) => [
        name,
        `${kilobytes} kB`,
        renders,
        `${megabytes} MB`,
        times(fetchMs, small[name].fetchMs),
      ]),
    ]);
  } finally {
    await Promise.all([fleet.stop(), git.close()]);
  }
}
