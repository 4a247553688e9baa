// Has a released commit build a fleet in every state that it knows, and saves all that it stored and promised.
// Add the commit to RELEASES in scenario.ts, install a checkout of it, and run:
//
//   bin/with-toolchain --test node test/released/record.ts COMMIT CHECKOUT
//   bin/with-toolchain --test node test/released/record-sample.ts COMMIT CHECKOUT
//
// The upgrade tests pass once the lease of the worker that the scenario kills has run out, a few minutes later.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import { etcdOf, STORE_AS_JSON } from "./etcd.ts";
import { readable, saveRecorded } from "./fixtures.ts";
import { pinsOf } from "./formats.ts";
import { serveIdleCluster, serveVault } from "./hosts.ts";
import { operatorOf } from "./operator.ts";
import { fleetFor, PROBING_COMMANDS, RELEASES, readingCommands } from "./scenario.ts";
import * as sinceFormat1 from "./states-since-format-1.ts";
import * as sinceFormat2 from "./states-since-format-2.ts";
import { flagsByCommand, propNames } from "./surface.ts";

const { commit, format } = RELEASES.find(({ commit }) => commit === process.argv[2]);
const checkout = resolve(process.argv[3]);
const released = (path: string) => import(join(checkout, path));
const { startFleet } = await released("test/support/fleet.ts");
const { customResourceDefinitions } = await released("infra/hub/crds.ts");

const flags = [STORE_AS_JSON];
const { spokes, stack } = fleetFor(format);
const fleet = await startFleet({ stack, hub: { flags }, spokes: spokes.map((each) => ({ ...each, flags })) });
const [repository, idleCluster] = [await serveVault(), await serveIdleCluster()];
const operator = operatorOf(fleet);
const { cli, on } = operator;

async function storedState() {
  const TableName = fleet.runner.template.find("AWS::DynamoDB::Table").name;
  const pages = await Array.fromAsync(paginateScan({ client: new DynamoDBClient() }, { TableName }));
  const table = pages.flatMap(({ Items }) => Items).map(({ pk, sk, body }) => [pk.S, sk.S, JSON.parse(body.S)]);
  const bucket = [];
  for (const key of await fleet.bucket.list("")) {
    const text = gunzipSync(await fleet.bucket.get(key)).toString();
    // Kubeconfigs are of servers that no longer exist.
    if (!key.startsWith("scratch/"))
      bucket.push([key, readable(text.replace(/(token|-data)\\": \\"[^\\]*/g, '$1\\": \\"x'))]);
    // One round of a rollout stands for all that expires.
    else if (text.includes("planHash") && !bucket.some(([other]) => other.startsWith("scratch/")))
      bucket.push([key, JSON.parse(text)]);
  }
  const isOurs = ([key, text]) =>
    /^\/hub\/(hashgate\.dev\/|secrets\/hashgate\/steady)/.test(key) ||
    (!key.startsWith("/hub/") && (text.includes("hashgate.dev/owner") || key.endsWith("/namespaces/kube-system")));
  const clusters = (await etcdOf(fleet.dir).entries()).filter(isOurs).map(([key, text]) => [key, JSON.parse(text)]);
  return { table, bucket, clusters };
}

const saveLines = (name: string, lines: unknown[]) => saveRecorded(commit, name, lines);

async function outputsOf(lines: string[]) {
  const outputs = [];
  for (const line of lines) {
    const { code, stdout } = await cli(`${line} -o json`);
    outputs.push([line, code, JSON.parse(stdout)]);
  }
  return outputs;
}

try {
  await sinceFormat1.buildSteady(operator, format);
  await sinceFormat1.buildGeneratedName(operator);
  if (format >= 2) {
    // First, while nothing else is on the Spoke that it deletes.
    await sinceFormat2.buildFormerCluster(operator);
    await sinceFormat2.buildCharts(operator, repository);
    await sinceFormat2.buildHooks(operator);
    await sinceFormat2.buildReleases(operator);
    await sinceFormat2.buildPromotions(operator);
    await sinceFormat2.buildMoves(operator);
    await sinceFormat2.buildWaits(operator);
    await sinceFormat2.buildEksSpoke(operator, idleCluster);
    // Before the window, which holds every Bundle of a team.
    await sinceFormat2.buildTeam(operator);
    await sinceFormat2.buildHolds(operator);
  }
  await sinceFormat1.buildRemovals(operator);
  await sinceFormat1.buildRollouts(operator);
  await on("prod", "patch", "configmap", "drifted", "-p", '{"data":{"v":"by hand"}}');
  await cli("audit");
  const probed = await outputsOf(PROBING_COMMANDS);
  await sinceFormat1.buildUnfinished(operator);
  for (const execution of fleet.runner.states.running) execution.abort();
  await fleet.idle();
  for (const [name, lines] of Object.entries(await storedState())) saveLines(name, lines);
  saveLines("commands", [...(await outputsOf(readingCommands(format))), ...probed]);
  saveLines("formats", await pinsOf(checkout));
  saveLines("crds", customResourceDefinitions());
  const logicalIds = ["AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::IAM::Role", "AWS::IAM::ManagedPolicy"].flatMap(
    (type) => fleet.runner.template.all(type).map(({ logicalId, name }) => [type, logicalId, name]),
  );
  saveLines("resources", logicalIds);
  const help = (words: string[]) => execFileSync(join(checkout, "bin/hashgate"), [...words, "--help"]).toString();
  saveLines("flags", Object.entries(flagsByCommand(help)));
  saveLines("construct", Object.entries(propNames((path) => readFileSync(join(checkout, path), "utf8"))));
} finally {
  await fleet.stop();
  await Promise.all([repository.close(), idleCluster.close()]);
}
