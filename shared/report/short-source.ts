// The browser uses this too, so it imports nothing.

const DIGEST = /(?:sha(?:1|256):)?\b([0-9a-f]{7})[0-9a-f]{25,57}\b/g;

/** A source version for a narrow column. Digests get Git's short form. If that is not enough, what is kept begins at the version. */
export function shortSource(sourceRef: string, maxChars: number): string {
  const text = sourceRef.replace(DIGEST, "$1");
  const chars = [...text];
  if (chars.length <= maxChars) return text;
  const version = text.search(/v?\d+\.\d+/);
  const fromVersion = version < 0 ? [] : [...(version > 0 ? "…" : ""), ...text.slice(version)];
  return fromVersion.length > maxChars
    ? `${fromVersion.slice(0, maxChars - 1).join("")}…`
    : `…${chars.slice(1 - maxChars).join("")}`;
}
