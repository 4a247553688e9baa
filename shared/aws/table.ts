import { setTimeout as sleep } from "node:timers/promises";
import {
  type AttributeValue,
  BatchGetItemCommand,
  ConditionalCheckFailedException,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
} from "@aws-sdk/client-dynamodb";
import pMap from "p-map";
import type { Row, RowKey, RowRange, Table } from "../store/storage.ts";
import { clientConfig } from "./client-config.ts";

type Item = Record<string, AttributeValue>;

const MAX_KEYS_PER_BATCH = 100;
const CONCURRENT_BATCHES = 8;
const MAX_IDLE_ROUNDS = 7;
const FIRST_BACKOFF_MS = 25;

const toItemKey = ({ partition, sort }: RowKey): Item => ({ pk: { S: partition }, sk: { S: sort } });
const rowId = ({ partition, sort }: RowKey): string => `${partition.length}:${partition}${sort}`;

function toRow({ pk, sk, stamp, body }: Item): Row {
  if (pk?.S === undefined || sk?.S === undefined || stamp?.S === undefined || body?.S === undefined) {
    throw new Error(`The table's item ${pk?.S} ${sk?.S} was not written by hashgate. Remove it.`);
  }
  return { key: { partition: pk.S, sort: sk.S }, stamp: stamp.S, body: body.S };
}

async function passesCondition(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return false;
    throw error;
  }
}

class DynamoTable implements Table {
  readonly #name: string;
  readonly #client: DynamoDBClient;

  constructor(name: string, client: DynamoDBClient) {
    this.#name = name;
    this.#client = client;
  }

  async get(key: RowKey): Promise<Row | undefined> {
    const input = { TableName: this.#name, Key: toItemKey(key), ConsistentRead: true };
    const { Item } = await this.#client.send(new GetItemCommand(input));
    return Item && toRow(Item);
  }

  async getMany(keys: RowKey[]): Promise<(Row | undefined)[]> {
    // DynamoDB refuses a batch that names a key twice.
    const distinct = [...new Map(keys.map((key) => [rowId(key), toItemKey(key)])).values()];
    const batches = Array.from({ length: Math.ceil(distinct.length / MAX_KEYS_PER_BATCH) }, (_, index) =>
      distinct.slice(index * MAX_KEYS_PER_BATCH, (index + 1) * MAX_KEYS_PER_BATCH),
    );
    const rows = await pMap(batches, (batch) => this.#getBatch(batch), { concurrency: CONCURRENT_BATCHES });
    const found = new Map(rows.flat().map((row) => [rowId(row.key), row]));
    return keys.map((key) => found.get(rowId(key)));
  }

  /** Retries unprocessed keys. Treating one as a missing row would lose the record of what a spoke has. */
  async #getBatch(keys: Item[]): Promise<Row[]> {
    const rows: Row[] = [];
    let idleRounds = 0;
    for (let left = keys; ; ) {
      const RequestItems = { [this.#name]: { Keys: left, ConsistentRead: true } };
      const { Responses, UnprocessedKeys } = await this.#client.send(new BatchGetItemCommand({ RequestItems }));
      rows.push(...(Responses?.[this.#name] ?? []).map(toRow));
      const unprocessed = UnprocessedKeys?.[this.#name]?.Keys ?? [];
      if (unprocessed.length === 0) return rows;
      idleRounds = unprocessed.length < left.length ? 0 : idleRounds + 1;
      if (idleRounds === MAX_IDLE_ROUNDS) throw new Error(`The table left ${unprocessed.length} keys unprocessed.`);
      await sleep(Math.random() * FIRST_BACKOFF_MS * 2 ** idleRounds);
      left = unprocessed;
    }
  }

  async query(partition: string, range?: RowRange): Promise<Row[]> {
    const pages: Row[][] = [];
    let ExclusiveStartKey: Item | undefined;
    do {
      const page = await this.#client.send(
        new QueryCommand({
          TableName: this.#name,
          KeyConditionExpression: `pk = :partition${range ? " AND sk BETWEEN :first AND :last" : ""}`,
          ExpressionAttributeValues: {
            ":partition": { S: partition },
            ...(range && { ":first": { S: range.first }, ":last": { S: range.last } }),
          },
          ConsistentRead: !range?.mayLag,
          ExclusiveStartKey,
        }),
      );
      pages.push((page.Items ?? []).map(toRow));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
    return pages.flat();
  }

  put({ key, stamp, body }: Row, expectedStamp: string | undefined): Promise<boolean> {
    const isNew = expectedStamp === undefined;
    const command = new PutItemCommand({
      TableName: this.#name,
      Item: { ...toItemKey(key), stamp: { S: stamp }, body: { S: body } },
      // The SDK sends a write again when its reply is lost, and it then meets its own stamp.
      ConditionExpression: `${isNew ? "attribute_not_exists(pk)" : "stamp = :expected"} OR stamp = :own`,
      ExpressionAttributeValues: { ":own": { S: stamp }, ...(isNew ? {} : { ":expected": { S: expectedStamp } }) },
    });
    return passesCondition(this.#client.send(command));
  }

  remove(key: RowKey, expectedStamp: string): Promise<boolean> {
    const command = new DeleteItemCommand({
      TableName: this.#name,
      Key: toItemKey(key),
      ConditionExpression: "attribute_not_exists(pk) OR stamp = :expected",
      ExpressionAttributeValues: { ":expected": { S: expectedStamp } },
    });
    return passesCondition(this.#client.send(command));
  }
}

export function dynamoTable(name: string, client = new DynamoDBClient(clientConfig())): Table {
  return new DynamoTable(name, client);
}
