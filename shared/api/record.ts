// The browser uses this too, so it imports nothing.

export const RECORD_KINDS = [
  "Revision",
  "Approval",
  "Promotion",
  "Rollback",
  "Rotation",
  "Pause",
  "Resume",
  "Window",
  "Correction",
  "Deletion",
] as const;

export type RecordKind = (typeof RECORD_KINDS)[number];
