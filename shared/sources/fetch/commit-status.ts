import { MINUTE_MS, SECOND_MS } from "../../api/units.ts";
import { urlRefusal } from "../../api/urls.ts";
import { MIB } from "../../manifest/limits.ts";
import type { CommitStatus } from "../../model/outbox.ts";
import { forgetAppToken, githubApi, installationToken } from "./credentials.ts";
import { FetchError } from "./errors.ts";
import { Http, type Reach } from "./http.ts";
import { isRateLimited, retryAfterMs } from "./rate-limits.ts";
import type { HttpResponse } from "./responses.ts";

export interface StatusPost extends Pick<CommitStatus, "commit" | "context" | "state" | "description"> {
  host: "GitHub" | "GitLab";
  /** Its https:// address, without `.git`. */
  repository: string;
  credentials: Record<string, string>;
}

interface HostApi {
  address(repository: URL, commit: string): string;
  body(status: StatusPost): object;
  /** The host will never take this status, or has it already. */
  isFinalRefusal(response: HttpResponse): boolean;
}

const POST_TIMEOUT_MS = 10 * SECOND_MS;
const WRITE_STATUSES = { statuses: "write" };

const shortened = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 3).toWellFormed()}...` : text;

const GITHUB_STATES = {
  Running: "pending",
  Waiting: "pending",
  Success: "success",
  Failure: "failure",
  Superseded: "error",
};
const GITLAB_STATES = {
  Running: "running",
  Waiting: "pending",
  Success: "success",
  Failure: "failed",
  Superseded: "canceled",
};

const APIS: Record<StatusPost["host"], HostApi> = {
  GitHub: {
    address: (repository, commit) => `${githubApi(repository)}/repos${repository.pathname}/statuses/${commit}`,
    body: ({ state, context, description }) => ({
      state: GITHUB_STATES[state],
      context: context.slice(-255),
      description: shortened(description, 140),
    }),
    // The commit has gone, or has had its 1,000 statuses.
    isFinalRefusal: ({ status }) => status === 422,
  },
  GitLab: {
    address: ({ origin, pathname }, commit) =>
      `${origin}/api/v4/projects/${encodeURIComponent(pathname.slice(1))}/statuses/${commit}`,
    body: ({ state, context, description }) => ({
      state: GITLAB_STATES[state],
      name: context.slice(-255),
      description: shortened(description, 255),
    }),
    isFinalRefusal: ({ status, body }) => status === 400 && body.includes("Cannot transition status"),
  },
};

/** The host's API may be used for any repository that the namespace may read. @throws FetchError */
export async function postCommitStatus(reach: Reach, status: StatusPost): Promise<{ waitMs?: number }> {
  const { host, repository, commit, credentials } = status;
  const refusal = urlRefusal(repository, reach.namespace, reach.urls);
  if (refusal) throw new FetchError(refusal);
  const url = new URL(repository);
  if (url.protocol === "ssh:") throw new FetchError("its url must be the repository's https:// address");

  const http = Http.within(POST_TIMEOUT_MS, reach, credentials);
  const token = credentials.githubAppID
    ? await installationToken(http, credentials, url, WRITE_STATUSES)
    : (credentials.token ?? credentials.password ?? credentials.bearerToken)?.trim();
  if (!token) throw new FetchError("the Secret has no key token");
  const api = APIS[host];
  const address = new URL(api.address(url, commit));
  const response = await http.allowing(address.origin).send(address, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: Buffer.from(JSON.stringify(api.body(status))),
    authorization: { origin: address.origin, value: `Bearer ${token}` },
    maxBytes: MIB,
    isSentOnce: true,
  });
  if (isRateLimited(response)) return { waitMs: retryAfterMs(response, Date.now()) ?? MINUTE_MS };
  if (response.status === 401) forgetAppToken(http, url, WRITE_STATUSES);
  if (response.status >= 300 && !api.isFinalRefusal(response)) throw new FetchError(`it answered ${response.status}`);
  return {};
}
