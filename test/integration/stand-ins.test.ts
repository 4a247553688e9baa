import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { CreateTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import dynalite from "dynalite";
import { buildApp } from "fauxqs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { customResourceDefinitions } from "../../infra/hub/crds.ts";
import { startClusters } from "../../infra/local/clusters.ts";
import { kindsServed } from "../../infra/local/hub.ts";
import { FINALIZER } from "../../shared/api/names.ts";
import { fieldsDigest, ourFields } from "../../shared/apply/fields/managed-fields.ts";
import { s3Bucket } from "../../shared/aws/bucket.ts";
import { dynamoTable } from "../../shared/aws/table.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import type { KubeApi } from "../../shared/kubernetes/api.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { connect } from "../../shared/kubernetes/connection.ts";
import { objectPath } from "../../shared/kubernetes/discovery.ts";
import { readFromHub, setFinalizer, writeStatus } from "../../shared/kubernetes/hub.ts";
import { send } from "../../shared/kubernetes/resources.ts";
import type { Bucket, Table } from "../../shared/store/storage.ts";
import { sendJson, serveHttp } from "../support/loopback.ts";
import { MemoryCluster } from "../support/memory/cluster.ts";
import { serveClusters } from "../support/memory/cluster-server.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";

// The simulation proves only as much as its stand-ins are like the real thing, so each test here runs on both.

const stops: (() => unknown)[] = [];
afterAll(() => Promise.all(stops.map((stop) => stop())));

async function dynaliteTable(): Promise<Table> {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = new DynamoDBClient({ endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
  stops.push(
    () => client.destroy(),
    () => server.close(),
  );
  const keys = [
    ["pk", "HASH"],
    ["sk", "RANGE"],
  ] as const;
  await client.send(
    new CreateTableCommand({
      TableName: "rows",
      BillingMode: "PAY_PER_REQUEST",
      KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
      AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: "S" })),
    }),
  );
  return dynamoTable("rows", client);
}

async function fauxqsBucket(): Promise<Bucket> {
  const app = buildApp({ logger: false });
  const client = new S3Client({ endpoint: await app.listen({ host: "127.0.0.1", port: 0 }) });
  stops.push(
    () => client.destroy(),
    () => app.close(),
  );
  await client.send(new CreateBucketCommand({ Bucket: "blobs" }));
  return s3Bucket("blobs", client);
}

async function realServer(): Promise<KubeApi> {
  const clusters = await startClusters(["real"]);
  const real = clusters.get("real");
  const api = connect(real.access());
  stops.push(() => api.close().then(clusters.stop));
  await real.kubectl(
    ["create", "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items: customResourceDefinitions() }),
  );
  await kindsServed(real);
  return api;
}

async function servedStandIn(): Promise<KubeApi> {
  const cluster = new MemoryCluster("served");
  const { url, ca, close } = await serveClusters(() => cluster);
  const api = connect({ server: `${url}/served`, ca });
  stops.push(() => api.close().then(close));
  return api;
}

const row = (partition: string, sort: string, stamp: string, body = "{}") => ({
  key: { partition, sort },
  stamp,
  body,
});

describe.each([
  ["dynalite", dynaliteTable],
  ["the table's stand-in", async () => new MemoryTable()],
])("%s", (_, open) => {
  let table: Table;
  beforeAll(async () => {
    table = await open();
  });

  test("writes only over the expected stamp, and takes a repeated write for done", async () => {
    expect(await table.put(row("cas", "a", "1"), "0")).toBe(false);
    expect(await table.put(row("cas", "a", "1"), undefined)).toBe(true);
    expect(await table.put(row("cas", "a", "1"), undefined)).toBe(true);
    expect(await table.put(row("cas", "a", "2"), undefined)).toBe(false);
    expect(await table.put(row("cas", "a", "2"), "1")).toBe(true);
    expect(await table.put(row("cas", "a", "2"), "1")).toBe(true);
    expect(await table.put(row("cas", "a", "3"), "1")).toBe(false);
    expect(await table.get({ partition: "cas", sort: "a" })).toEqual(row("cas", "a", "2"));
  });

  test("lets one of many racing writers win", async () => {
    const results = await Promise.all([..."abcdefgh"].map((stamp) => table.put(row("race", "a", stamp), undefined)));
    expect(results.filter(Boolean)).toHaveLength(1);
  });

  test("removes only the expected stamp, and takes a missing row for removed", async () => {
    const { key } = row("remove", "a", "1");
    await table.put(row("remove", "a", "1"), undefined);
    expect([await table.remove(key, "0"), await table.remove(key, "1"), await table.remove(key, "1")]).toEqual([
      false,
      true,
      true,
    ]);
    expect(await table.get(key)).toBeUndefined();
  });

  test("reads whole and in order, past the limits of one page and one batch", async () => {
    const rows = Array.from({ length: 120 }, (_, n) => row("many", `${1000 + n}`, "1", "x".repeat(20_000)));
    await Promise.all(rows.toReversed().map((each) => table.put(each, undefined)));
    expect(await table.query("many")).toEqual(rows);
    expect(await table.query("many", { first: rows[3].key.sort, last: rows[9].key.sort })).toEqual(rows.slice(3, 10));
    const asked = [...rows.toReversed(), ...rows.slice(0, 1)];
    const absent = { partition: "many", sort: "absent" };
    expect(await table.getMany([absent, ...asked.map(({ key }) => key)])).toEqual([undefined, ...asked]);
    expect([await table.query("none"), await table.getMany([])]).toEqual([[], []]);
  });

  test("refuses a row over 400 KB", async () => {
    await expect(table.put(row("big", "a", "1", "x".repeat(410_000)), undefined)).rejects.toThrow("size");
  });
});

test("a key that DynamoDB leaves unprocessed is asked for again, and never read as missing", async () => {
  let refusalsLeft = 2;
  const server = await serveHttp(async (request, response) => {
    const { RequestItems } = (await json(request)) as { RequestItems: { rows: { Keys: object[] } } };
    const rows = RequestItems.rows.Keys.map((key) => ({ ...key, stamp: { S: "1" }, body: { S: "{}" } }));
    sendJson(response, refusalsLeft-- > 0 ? { UnprocessedKeys: RequestItems } : { Responses: { rows } });
  });
  onTestFinished(server.close);
  const table = dynamoTable("rows", new DynamoDBClient({ endpoint: server.url }));
  const stored = row("p", "a", "1");
  expect(await table.getMany([stored.key])).toEqual([stored]);
  refusalsLeft = Number.POSITIVE_INFINITY;
  await expect(table.getMany([stored.key])).rejects.toThrow("unprocessed");
});

test.each([
  ["fauxqs", fauxqsBucket],
  ["the bucket's stand-in", async () => new MemoryBucket()],
])("%s stores, lists by prefix and removes", async (_, open) => {
  const bucket: Bucket = await open();
  for (const key of ["a/2", "a/1", "ab/1"]) await bucket.put(key, Uint8Array.of(0, 255));
  expect([...((await bucket.get("a/1")) ?? [])]).toEqual([0, 255]);
  expect(await bucket.list("a/")).toEqual(["a/1", "a/2"]);
  await bucket.remove(["a/1", "absent"]);
  await bucket.remove([]);
  expect([await bucket.get("a/1"), await bucket.list("a")]).toEqual([undefined, ["a/2", "ab/1"]]);
});

describe.each([
  ["a real API server", realServer],
  ["the API server's stand-in", async () => new MemoryCluster("direct")],
  ["the API server's stand-in over HTTP/2", servedStandIn],
])("%s", (_, open) => {
  let api: KubeApi;
  let cluster: Cluster;
  beforeAll(async () => {
    api = await open();
    cluster = new Cluster(api);
  });

  const at = (name: string, namespace = "default") => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    resource: "configmaps",
    namespace,
    name,
  });
  const apply = (name: string, data: JsonObject, metadata: JsonObject = {}, options = {}) =>
    cluster.apply(at(name), { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data }, options);
  const edit = (path: string, body: JsonObject) =>
    send(api, {
      method: "PATCH",
      path,
      body,
      query: { fieldManager: "hand" },
      contentType: "application/merge-patch+json",
    });
  const codeOf = (answer: Promise<unknown>) =>
    answer.then(
      () => 200,
      ({ code }) => code,
    );

  test("discovers scope, and tells an absent object from a kind that is not served", async () => {
    expect(await cluster.identify()).toBeTruthy();
    expect(await cluster.discovery.locate(at("a"))).toEqual(at("a"));
    expect((await cluster.discovery.locate({ ...at("a"), kind: "Namespace" }))?.namespace).toBeUndefined();
    const unserved = { ...at("a"), apiVersion: "example.test/v1" };
    expect(await cluster.discovery.locateAtAnyVersion(unserved)).toBeUndefined();
    expect(await cluster.read(at("absent"))).toBeUndefined();
    expect(await codeOf(cluster.read(unserved))).toBe(404);
    const homeless = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } };
    await expect(cluster.apply(at("a", "absent"), homeless)).rejects.toMatchObject({
      status: { details: { kind: "namespaces" } },
    });
  });

  test("an apply removes what it stops sending, keeps others' fields, and changes nothing when repeated", async () => {
    await apply("fields", { a: "1", b: "1", shared: "1" }, { labels: { l: "1" } });
    await apply("fields", { shared: "1" }, {}, { manager: "other" });
    await edit(objectPath(at("fields")), { data: { c: "1" } });
    expect((await apply("fields", { a: "2" })).data).toBeUndefined();
    const live = await cluster.read(at("fields"));
    expect([live.data, live.metadata.labels]).toEqual([{ a: "2", c: "1", shared: "1" }, undefined]);
    expect(ourFields(live.metadata)).toEqual({ "f:data": { "f:a": {} } });
    expect((await apply("fields", { a: "2" })).metadata.resourceVersion).toBe(live.metadata.resourceVersion);
  });

  test("our managed fields change when one of ours is edited, and a dry run stores nothing", async () => {
    const digest = fieldsDigest((await apply("drift", { a: "1", b: "1" })).metadata);
    expect(fieldsDigest((await edit(objectPath(at("drift")), { data: { c: "1" } })).metadata)).toBe(digest);
    const edited = await edit(objectPath(at("drift")), { data: { a: "2" } });
    expect(fieldsDigest(edited.metadata)).not.toBe(digest);
    const dryRun = await apply("drift", { a: "1", b: "1" }, {}, { isDryRun: true });
    expect([dryRun.data, fieldsDigest(dryRun.metadata)]).toEqual([{ a: "1", b: "1", c: "1" }, digest]);
    expect(await cluster.read(at("drift"))).toEqual(edited);
  });

  test("an apply heeds a version and a UID, but not a version when it creates", async () => {
    const { uid, resourceVersion } = (await apply("if", { a: "1" }, { resourceVersion: "1" })).metadata;
    expect(await codeOf(apply("if", { a: "2" }, { resourceVersion: "1" }))).toBe(409);
    const { metadata } = await apply("if", { a: "2" }, { uid, resourceVersion });
    expect(await codeOf(apply("if", { a: "3" }, { uid, resourceVersion }))).toBe(409);
    await cluster.remove(at("if"), metadata);
    expect(await codeOf(apply("if", { a: "3" }, { uid, resourceVersion }))).toBe(409);
    await apply("if", { a: "4" });
    expect(await codeOf(apply("if", { a: "3" }, { uid, resourceVersion }))).toBe(409);
  });

  test("a delete heeds its preconditions and waits for finalizers", async () => {
    const old = await apply("delete", { a: "1" });
    const { metadata } = await edit(objectPath(at("delete")), { metadata: { finalizers: ["example.test/hold"] } });
    expect(await codeOf(cluster.remove(at("delete"), old.metadata))).toBe(409);
    expect(await codeOf(cluster.remove(at("delete"), { ...metadata, uid: "other" }))).toBe(409);
    await cluster.remove(at("delete"), metadata);
    expect((await apply("delete", { a: "2" })).metadata.deletionTimestamp).toBeTruthy();
    await edit(objectPath(at("delete")), { metadata: { finalizers: [] } });
    expect(await cluster.read(at("delete"))).toBeUndefined();
    expect(await codeOf(cluster.remove(at("delete"), metadata))).toBe(200);
  });

  test("lists by label, in pages, and as metadata only", async () => {
    for (const name of ["list-b", "list-a", "list-c"]) await apply(name, { a: "1" }, { labels: { list: name } });
    const found = await cluster.list([at("list-a"), at("list-b")], {
      labelSelector: "list=list-b",
      isMetadataOnly: true,
    });
    expect([...found.values()].map(({ metadata, data }) => [metadata.name, data])).toEqual([["list-b", undefined]]);
    type Page = { items: { metadata: { name: string } }[]; metadata: { continue?: string } };
    const page = (query = {}) =>
      send<Page>(
        api,
        {
          method: "GET",
          path: "/api/v1/configmaps",
          query: { labelSelector: "list", limit: "2", ...query },
        },
        (body) => "items" in body,
      );
    const first = await page();
    const second = await page({ continue: first.metadata.continue });
    expect([first, second].map(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual([
      ["list-a", "list-b"],
      ["list-c"],
    ]);
    expect(second.metadata.continue).toBeFalsy();
  });

  test("a Bundle's generation follows its spec and its deletion, and its status goes only to the same object", async () => {
    const collection = "/apis/hashgate.dev/v1alpha1/namespaces/default/bundles";
    const spec = { sources: [], spokeSelector: {} };
    const body = { apiVersion: "hashgate.dev/v1alpha1", kind: "Bundle", metadata: { name: "shop" }, spec };
    const { uid } = (await send(api, { method: "POST", path: collection, body })).metadata;
    expect(await codeOf(send(api, { method: "POST", path: collection, body }))).toBe(409);
    const bundle = { namespace: "default", name: "shop", uid };
    const read = () => readFromHub(api, "Bundle", bundle);
    await writeStatus(api, "Bundle", bundle, { revision: 1 });
    await writeStatus(api, "Bundle", { ...bundle, uid: "other" }, { revision: 2 });
    await setFinalizer(api, bundle, true);
    expect(await read()).toMatchObject({
      status: { revision: 1 },
      metadata: { generation: 1, finalizers: [FINALIZER] },
    });
    expect((await edit(`${collection}/shop`, { spec: { paused: true } })).metadata.generation).toBe(2);
    await send(api, { method: "DELETE", path: `${collection}/shop` });
    expect((await read())?.metadata.generation).toBe(3);
    expect(await codeOf(edit(`${collection}/shop`, { metadata: { finalizers: [FINALIZER, "a.test/b"] } }))).toBe(422);
    await setFinalizer(api, bundle, false);
    expect(await read()).toBeUndefined();
  });
});
