import * as z from "zod";
import { remotesFromV2 } from "./remotes-from-v2.ts";

// From version 2, which 76f0b70 wrote, to version 3. Each schema here names only the fields that the migration has
// to look into. The result is then checked in full.

const record = z.looseObject({});

export function bundleStateFromV2(stored: unknown): unknown {
  return { ...record.parse(stored), ...remotesFromV2(stored) };
}
