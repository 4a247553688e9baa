import { asUrl, urlRefusal } from "../../../api/urls.ts";
import type { Credentials } from "../credentials.ts";
import { FetchError } from "../errors.ts";
import type { Http } from "../http.ts";
import { overHttp } from "./over-http.ts";
import { GitHost, type GitTransport } from "./protocol.ts";
/** One repository on its host. It connects when it is first needed, and its owner closes it. */
export class GitConnection {
  readonly http: Http;
  readonly url: string;
  readonly credentials: Credentials;
  #transport: GitTransport | undefined;
  #host: Promise<GitHost> | undefined;

  /** @throws FetchError if the namespace may not reach the repository, whatever is cached of it */
  constructor(http: Http, url: string, credentials: Credentials) {
    const refusal = urlRefusal(asUrl(url), http.reach.namespace, http.reach.urls);
    if (refusal) throw new FetchError(refusal);
    this.http = http;
    this.url = url;
    this.credentials = credentials;
  }

  host(): Promise<GitHost> {
    this.#host ??= this.#connect();
    return this.#host;
  }

  close(): void {
    this.#transport?.close();
  }

  async #connect(): Promise<GitHost> {
    const open = asUrl(this.url).startsWith("ssh:") ? (await import("./over-ssh.ts")).overSsh : overHttp;
    this.#transport = await open(this.http, this.url, this.credentials);
    return GitHost.greet(this.#transport);
  }
}
