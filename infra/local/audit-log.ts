import { createReadStream, statSync } from "node:fs";
import { text } from "node:stream/consumers";

export interface AuditEntry {
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string };
  impersonatedUser?: { username: string };
  objectRef?: { resource: string; namespace?: string; name?: string; subresource?: string };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

/** The user of a cluster's controller manager, and of the stand-in for its scheduler and kubelet. */
export const CONTROLLERS_USER = "controllers";

/** One line per request. The API server's requests to itself are left out, because they would drown the rest. */
export const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived", "ResponseStarted"],
  rules: [{ level: "None", users: ["system:apiserver", CONTROLLERS_USER] }, { level: "Metadata" }],
};

const WRITE_VERBS = new Set(["create", "update", "patch", "delete", "deletecollection"]);

export function isWrite(entry: AuditEntry): boolean {
  return WRITE_VERBS.has(entry.verb) && !/dryRun=|\/selfsubjectaccessreviews$/.test(entry.requestURI);
}

/** A position in the log, for `readAuditLog`. */
export function auditMark(path: string): number {
  return statSync(path).size;
}

export async function readAuditLog(path: string, sinceMark = 0): Promise<AuditEntry[]> {
  const lines = (await text(createReadStream(path, { start: sinceMark }))).split("\n");
  // The last piece is empty, or a line that is still being written.
  return lines.slice(0, -1).map((line) => JSON.parse(line) as AuditEntry);
}
