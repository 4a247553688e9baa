import * as z from "zod";
import { API_VERSION } from "./names.ts";

const fromServer = z.unknown().optional();
const texts = z.record(z.string(), z.string()).nullish();

/** One of hashgate's objects as it is written in a file. Strict, because an under-indented `rollout` would otherwise be ignored, and its gates with it. */
export const objectEnvelope = z.strictObject({
  apiVersion: z.literal(API_VERSION).optional(),
  kind: z.string().optional(),
  metadata: z
    .strictObject({
      name: z.string().optional(),
      namespace: z.string().nullish(),
      labels: texts,
      annotations: texts,
      creationTimestamp: fromServer,
      finalizers: fromServer,
      generation: fromServer,
      managedFields: fromServer,
      ownerReferences: fromServer,
      resourceVersion: fromServer,
      uid: fromServer,
    })
    .nullish(),
  spec: z.unknown(),
  status: fromServer,
});
