import semver, { type SemVer } from "semver";

/** Like Helm, it takes `v1.2.3` and `1.2`. */
export function parseVersion(text: string): SemVer | null {
  return /^v?\d+\.\d+$/.test(text) ? semver.coerce(text) : semver.parse(text, { loose: true });
}

/** Negative if the first is lower. Zero if either is not a version. */
export function compareVersions(a: string, b: string): number {
  const [first, second] = [parseVersion(a), parseVersion(b)];
  return first && second ? semver.compareBuild(first, second) : 0;
}

interface Alternative {
  included: string;
  excluded: string[];
  includePrerelease: boolean;
}

/** Helm's ranges are npm's, plus commas, `!=` and a few more spellings. Naming any pre-release allows them all. */
function alternativesIn(range: string): Alternative[] {
  return range.split("||").map((alternative) => {
    const text = alternative
      .replaceAll(",", " ")
      .replaceAll("=>", ">=")
      .replaceAll("=<", "<=")
      .replace(/(?<=^|[\s.=<>~^v])0+(?=\d)/g, "");
    const included = text
      .replace(/!=\s*\S+/g, "")
      .replace(/(?<=(?<!\w)[x*])-[\w.]+/gi, "")
      .replace(/(?<![\d.])(\d+(?:\.\d+)?)-0\b/g, (_, start: string) => `${semver.coerce(start)}-0`);
    const excluded = [...text.matchAll(/!=\s*(\S+)/g)].map(([, each = ""]) => each);
    return { included, excluded, includePrerelease: /[\dx*]-\w/i.test(text) };
  });
}

export function isRange(range: string): boolean {
  const parts = alternativesIn(range).flatMap(({ included, excluded }) => [included, ...excluded]);
  return parts.every((part) => semver.validRange(part) !== null);
}

export function rangeTest(range: string): (version: string) => boolean {
  const alternatives = alternativesIn(range);
  return (text) => {
    const version = parseVersion(text)?.version ?? "";
    return alternatives.some(({ included, excluded, includePrerelease }) => {
      const isIn = (part: string): boolean => semver.satisfies(version, part, { includePrerelease });
      return isIn(included) && !excluded.some(isIn);
    });
  };
}

export const isInRange = (version: string, range: string): boolean => version === range || rangeTest(range)(version);
