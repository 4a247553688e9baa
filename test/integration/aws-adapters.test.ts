import { buffer } from "node:stream/consumers";
import { S3Client } from "@aws-sdk/client-s3";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { s3Bucket } from "../../shared/aws/bucket.ts";
import { type Handler, sendJson, serveHttp } from "../support/loopback.ts";

// The real SDK, against servers on loopback that answer as AWS's documentation says.

afterEach(() => vi.unstubAllEnvs());

async function serveAws(handler: Handler): Promise<void> {
  const server = await serveHttp(handler);
  onTestFinished(server.close);
  vi.stubEnv("AWS_ENDPOINT_URL", server.url);
}

describe("a conditional write that conflicts with another", () => {
  const STATUSES = { ConditionalRequestConflict: 409, PreconditionFailed: 412 };

  async function createAfter(...codes: string[]): Promise<boolean> {
    await serveAws(async (request, response) => {
      await buffer(request);
      const code = codes.shift();
      if (!code) return response.end();
      response.writeHead(STATUSES[code]).end(`<Error><Code>${code}</Code></Error>`);
    });
    return s3Bucket("bucket", new S3Client()).create("key", Buffer.from("text"));
  }

  it("is sent again, and wins if the other was a deletion", async () => {
    expect(await createAfter("ConditionalRequestConflict", "ConditionalRequestConflict")).toBe(true);
  });

  it("is sent again, and loses if the other has made the object", async () => {
    expect(await createAfter("ConditionalRequestConflict", "PreconditionFailed")).toBe(false);
  });
});

it("reads alarms of every type", async () => {
  await serveAws(async (request, response) => {
    const { AlarmTypes } = JSON.parse(String(await buffer(request)));
    const lists = AlarmTypes.map((type: string) => [`${type}s`, [{ AlarmName: type, StateValue: "ALARM" }]]);
    sendJson(response, Object.fromEntries(lists));
  });
  const { describeAlarms } = await import("../../shared/aws/alarms.ts");
  const names = ["MetricAlarm", "CompositeAlarm", "LogAlarm"];
  expect(await describeAlarms(names)).toEqual(new Map(names.map((name) => [name, "ALARM"])));
});
