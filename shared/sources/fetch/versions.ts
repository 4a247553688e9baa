import { compareVersions, isRange, parseVersion, rangeTest } from "../../manifest/versions.ts";
import { FetchError } from "./errors.ts";

export function highestVersion(candidates: string[], range = "*"): string {
  if (candidates.includes(range)) return range;
  if (!isRange(range))
    throw new FetchError("its version is not a version or a range. Write it like 1.2.3, 1.x or >=1.2, <2.");
  const versions = candidates
    .toSorted()
    .filter(parseVersion)
    .sort((a, b) => compareVersions(b, a));
  const found = versions.find(rangeTest(range));
  if (found) return found;
  const known = versions[0] ? `The highest is ${parseVersion(versions[0])}.` : "It has none.";
  throw new FetchError(`it has no version in the range ${range}. ${known}`);
}
