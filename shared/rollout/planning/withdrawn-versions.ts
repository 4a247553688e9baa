import { type RemoteSource, remoteFields, remoteName } from "../../api/sources.ts";
import type { Resolved } from "../../api/tools.ts";
import { compareVersions } from "../../manifest/versions.ts";
import type { RemoteState } from "../../model/remotes.ts";

// A host that loses a version, or serves an old index, would otherwise downgrade the fleet and prune what is newer.

/** A label is `TAG@DIGEST` or `CHART VERSION`. A registry's tag has `_` for a version's `+`. */
const versionIn = ({ label }: Resolved): string => label.replace(/^.* |@.*$/g, "").replace("_", "+");

const followsRange = (source: RemoteSource): boolean => "chart" in source || remoteFields(source).version !== undefined;

/** The host's answer, unless that would take a range below the version that the Bundle has. */
export function withoutDowngrade(
  source: RemoteSource,
  answer: RemoteState["answer"],
  accepted: Resolved | undefined,
): RemoteState["answer"] {
  if (!accepted || "error" in answer || !followsRange(source)) return answer;
  const offered = versionIn(answer);
  return compareVersions(offered, versionIn(accepted)) < 0 ? { ...accepted, offered } : answer;
}

export function withdrawalWarnings(remotes: RemoteState[] = []): string[] {
  return remotes.flatMap(({ source, answer, download }) => {
    const warnings = download?.warning ? [download.warning] : [];
    if ("pin" in answer && answer.offered) {
      warnings.push(
        `the host no longer has ${versionIn(answer)}, which is kept. To go down to ${answer.offered}, edit the version.`,
      );
    }
    return warnings.map((warning) => `${remoteName(source)}: ${warning}`);
  });
}
