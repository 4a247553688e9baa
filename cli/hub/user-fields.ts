import { existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { load } from "js-yaml";
import * as z from "zod";
import { describeIssues } from "../../shared/api/common.ts";
import { AccessRefused } from "../../shared/kubernetes/api.ts";
import type { ClusterAccess } from "../../shared/kubernetes/kubeconfig.ts";
import { kubeconfigPaths } from "./context-namespace.ts";

// The fields of a kubeconfig's user that kubectl honours and @kubernetes/client-node drops.

const userSchema = z.object({
  tokenFile: z.string().nullish(),
  "as-uid": z.string().nullish(),
  "as-groups": z.array(z.string()).nullish(),
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
});

type User = z.infer<typeof userSchema>;

/** The first file to have the name wins. */
function findUser(name: string | undefined): { user: User; path: string } | undefined {
  for (const path of kubeconfigPaths().split(delimiter).filter(existsSync)) {
    const config = load(readFileSync(path, "utf8")) as { users?: { name?: string; user?: unknown }[] } | undefined;
    const entry = config?.users?.find((each) => each.name === name);
    if (!entry) continue;
    const parsed = userSchema.safeParse(entry.user ?? {});
    if (!parsed.success) throw new AccessRefused(`${path}: ${describeIssues(parsed.error, "user")}`);
    return { user: parsed.data, path };
  }
  return undefined;
}

function impersonationHeaders(user: User): Record<string, string[]> {
  const extras = Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values,
  ]);
  return {
    "impersonate-uid": user["as-uid"] ? [user["as-uid"]] : [],
    "impersonate-group": user["as-groups"] ?? [],
    ...Object.fromEntries(extras),
  };
}

/** Read for each request, since whatever writes the file may rotate it. */
function tokenFrom(path: string): () => Promise<string> {
  if (!existsSync(path)) throw new AccessRefused(`The kubeconfig's tokenFile ${path} does not exist.`);
  return async () => readFileSync(path, "utf8").trim();
}

export function withUserFields(access: ClusterAccess, userName: string | undefined): ClusterAccess {
  const found = findUser(userName);
  if (!found) return access;
  const { user, path } = found;
  return {
    ...access,
    headers: { ...access.headers, ...impersonationHeaders(user) },
    token: user.tokenFile ? tokenFrom(resolve(dirname(path), user.tokenFile)) : access.token,
  };
}
