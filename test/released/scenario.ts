// The fleet that `record.ts` has a release build, and that `upgrade.ts` takes over.

/** One commit for each version of the stored formats. */
export const RELEASES = [
  { commit: "b440cf2", format: 1, hasSample: false },
  { commit: "76f0b70", format: 2, hasSample: true },
];

/** The folder for the formats that today's code writes. It has their schemas and a sample, and no fleet until they are released. */
export const NEWEST = "format-3";

export function fleetFor(format: number) {
  const spokes = ["canary", "prod", "held"].map((name) => ({ name, labels: { ring: name } }));
  const later = format >= 2 && { hashgate: { clusterArns: ["arn:aws:eks:*:*:cluster/*"] }, team: {} };
  return { spokes, stack: { namespaces: { hashgate: {}, frozen: {}, ...later } } };
}

const reportsOn = (...names: string[]) =>
  names.flatMap((name) => [`status ${name}`, `why ${name} --spoke prod`, `history ${name}`]);

/** Commands that only read, on Bundles whose state does not change with the time of day. */
export const readingCommands = (format: number) => [
  "status",
  ...reportsOn("steady", "awaiting", "pinned", "paused", "drifted", "deleting", "big-prune", "broken"),
  "history leaving",
  "why dormant",
  "render steady --spoke prod",
  "render pinned --spoke prod --revision 2",
  "spoke list",
  "diff awaiting -f -",
  "hash -f -",
  "backfill steady --dry-run",
  ...(format >= 2
    ? [
        ...reportsOn("promoted", "closed"),
        "why hook-failed --spoke prod",
        "history vault",
        "render vault --spoke prod",
        "status notes -n team",
        "diff promoted --from 2 --to 3",
        "rollback promoted --wave rest --dry-run",
      ]
    : []),
];

/** Commands that contact the spokes. */
export const PROBING_COMMANDS = ["audit drifted", "doctor --spoke prod"];

/** What `-f -` reads. */
export const STDIN = "{apiVersion: v1, kind: ConfigMap, metadata: {name: proposed}, data: {k: v}}";
