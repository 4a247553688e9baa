import { type HealthCheck, policy, refineGates } from "../../shared/api/bundle-policy.ts";
import { describeIssues } from "../../shared/api/common.ts";
import { type HealthContext, judgeInContext } from "../../shared/health/context.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { isTarget, objectId } from "../../shared/manifest/identity.ts";
import { writtenRef } from "../../shared/manifest/objects.ts";
import { parseManifests } from "../../shared/manifest/parse.ts";
import { readBundleFile } from "../input/bundle-file.ts";
import { readFiles } from "../input/files.ts";
import { table } from "../output/layout.ts";
import { print, printJson, warn } from "../output/terminal.ts";

interface HealthOptions {
  filename: string[];
  bundle?: string;
  output: string;
}

const KINDS = { pods: "Pod", replicasets: "ReplicaSet", storageclasses: "StorageClass" };

async function readChecks(path: string): Promise<HealthCheck[]> {
  const { spec } = await readBundleFile(path);
  const { data, error } = policy.pick({ health: true }).superRefine(refineGates).safeParse(spec);
  if (error) throw new Error(`${path} is not valid: ${describeIssues(error, "spec")}.`);
  const { checks } = data.health;
  if (checks.length === 0) warn(`${path} has no spec.health.checks.`);
  return checks;
}

/** A file is a snapshot, so every crash in it counts and no time has passed. */
function fileContext(objects: JsonObject[]): HealthContext {
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  const find: HealthContext["find"] = async (resource) => byKind.get(KINDS[resource]) ?? [];
  return {
    find,
    mayReadPods: () => true,
    expectsStatus: async () => false,
    firstStatusMs: 0,
    isSecret: false,
    wasHealthy: false,
    sinceMs: 0,
    nowMs: 0,
  };
}

export async function run({ filename, bundle, output }: HealthOptions): Promise<number> {
  const checks = bundle ? await readChecks(bundle) : [];
  const parsed = parseManifests(await readFiles(filename)).objects;
  const saved = parsed.map(({ manifest, origin }) => ({ manifest, ref: writtenRef(manifest, origin) }));
  if (saved.length === 0) throw new Error("There is no object to judge. Save some with `kubectl get -o yaml`.");
  for (const [index, { target }] of checks.entries()) {
    if (!saved.some(({ ref }) => isTarget(target, ref)))
      warn(`spec.health.checks.${index} matches none of the objects.`);
  }
  const context = fileContext(saved.map(({ manifest }) => manifest));
  const objects = await Promise.all(
    saved.map(async ({ ref, manifest }) => ({
      id: objectId(ref),
      ...(await judgeInContext(ref, manifest, checks, context)),
    })),
  );
  if (output === "json") printJson({ objects });
  else print(table([["OBJECT", "STATE", "NOTE"], ...objects.map(({ id, state, message }) => [id, state, message])]));
  return objects.every(({ state }) => state === "Healthy") ? 0 : 1;
}
