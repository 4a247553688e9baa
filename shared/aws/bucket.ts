import {
  DeleteObjectsCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import pRetry from "p-retry";
import type { Bucket } from "../store/storage.ts";
import { clientConfig } from "./client-config.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const MAX_KEYS_PER_DELETE = 1000;
const RETRY_OPTIONS = { retries: 6, minTimeout: 50, maxTimeout: 1000, randomize: true };

export function s3Bucket(name: string, client = new S3Client(clientConfig(REQUEST_TIMEOUT_MS))): Bucket {
  return {
    async get(key) {
      try {
        const { Body } = await client.send(new GetObjectCommand({ Bucket: name, Key: key }));
        if (!Body) throw new Error(`The bucket answered without the content of ${key}.`);
        return await Body.transformToByteArray();
      } catch (error) {
        if (error instanceof NoSuchKey) return undefined;
        throw error;
      }
    },

    async put(key, bytes) {
      await client.send(new PutObjectCommand({ Bucket: name, Key: key, Body: bytes }));
    },

    async create(key, bytes) {
      const put = (): Promise<unknown> =>
        client.send(new PutObjectCommand({ Bucket: name, Key: key, Body: bytes, IfNoneMatch: "*" }));
      try {
        // A conflict says neither that the object exists nor that it was written, and the SDK does not retry it.
        await pRetry(put, {
          ...RETRY_OPTIONS,
          shouldRetry: ({ error }) => error.name === "ConditionalRequestConflict",
        });
        return true;
      } catch (error) {
        if ((error as Error).name === "PreconditionFailed") return false;
        throw error;
      }
    },

    async list(prefix) {
      const pages = await Array.fromAsync(paginateListObjectsV2({ client }, { Bucket: name, Prefix: prefix }));
      return pages.flatMap(({ Contents = [] }) => Contents.flatMap(({ Key }) => Key ?? []));
    },

    async remove(keys) {
      for (let from = 0; from < keys.length; from += MAX_KEYS_PER_DELETE) {
        const Objects = keys.slice(from, from + MAX_KEYS_PER_DELETE).map((Key) => ({ Key }));
        const command = new DeleteObjectsCommand({ Bucket: name, Delete: { Objects, Quiet: true } });
        // A 200 response can still report failures.
        const [failure] = (await client.send(command)).Errors ?? [];
        if (failure) throw new Error(`The bucket did not delete ${failure.Key}: ${failure.Code}.`);
      }
    },
  };
}
