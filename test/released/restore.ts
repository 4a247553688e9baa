import { gzipSync } from "node:zlib";
import { DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import type { Fleet } from "../support/fleet.ts";
import { etcdOf } from "./etcd.ts";
import { recorded, storedText } from "./fixtures.ts";

/** Replaces all that a fleet stores with what a release left. The forwarder stays stopped. */
export async function restore(fleet: Fleet, commit: string, hostAddress: string): Promise<void> {
  const { table, bucket } = fleet;
  await fleet.forwarder.stop();
  const TableName = fleet.runner.template.find("AWS::DynamoDB::Table").name;
  for await (const { Items } of paginateScan({ client: new DynamoDBClient() }, { TableName })) {
    for (const { pk, sk, stamp } of Items) await table.remove({ partition: pk.S, sort: sk.S }, stamp.S);
  }
  await bucket.remove(await bucket.list(""));

  for (const [partition, sort, body] of recorded(commit, "table", hostAddress)) {
    await table.put({ key: { partition, sort }, stamp: "released", body: JSON.stringify(body) }, undefined);
  }
  for (const [key, body] of recorded(commit, "bucket", hostAddress)) {
    const [folder, , spoke] = key.split("/");
    const current = folder === "credentials" ? { ...body, value: fleet.cluster(spoke).kubeconfig("hashgate") } : body;
    await bucket.put(key, gzipSync(storedText(current)));
  }
  const etcd = etcdOf(fleet.dir);
  for (const [key, object] of recorded(commit, "clusters", hostAddress)) await etcd.put(key, object);
}
