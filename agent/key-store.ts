import { json } from "node:stream/consumers";
import { isAgentKey, publicKeyOf } from "../shared/tunnel/keys.ts";
import type { ApiServer } from "./api-server.ts";

const TIMEOUT_MS = 15_000;

export interface StoredKey {
  key: string;
  /** The Secret's UID. */
  installation: string;
}

interface KeySecret {
  metadata: { uid: string };
  data?: Record<string, string>;
}

/**
 * The agent's Secret. Its manifest sets only `enrolmentKey`, so applying that again leaves the working `key` alone.
 * `keyFor` names the enrolment key that `key` has replaced. A manifest with another one starts a new enrolment.
 */
export class KeyStore {
  readonly #api: ApiServer;
  readonly #path: string;

  constructor(api: ApiServer, path: string) {
    this.#api = api;
    this.#path = path;
  }

  async read(): Promise<StoredKey> {
    const { installation, enrolmentKey, key, keyFor } = await this.#fields();
    return { installation, key: keyFor === publicKeyOf(enrolmentKey) ? key : enrolmentKey };
  }

  async replace(key: string): Promise<void> {
    if (!isAgentKey(key)) throw new Error("that is not a key");
    const { enrolmentKey } = await this.#fields();
    await this.#call("PATCH", { data: { key: btoa(key), keyFor: btoa(publicKeyOf(enrolmentKey)) } });
  }

  async #fields(): Promise<Record<"installation" | "enrolmentKey" | "key" | "keyFor", string>> {
    const { metadata, data = {} } = await this.#call("GET");
    const [enrolmentKey = "", key = "", keyFor = ""] = ["enrolmentKey", "key", "keyFor"].map((name) =>
      atob(data[name] ?? "").trim(),
    );
    if (!isAgentKey(enrolmentKey))
      throw new Error(
        "the agent's Secret has no enrolmentKey. Apply what `hashgate spoke add --agent --new-key` prints.",
      );
    return { installation: metadata.uid, enrolmentKey, key, keyFor };
  }

  async #call(method: string, patch?: object): Promise<KeySecret> {
    const headers = {
      accept: "application/json",
      "content-type": "application/merge-patch+json",
      "user-agent": "hashgate-agent",
    };
    const body = patch && Buffer.from(JSON.stringify(patch));
    const response = await this.#api.send({
      method,
      path: this.#path,
      headers,
      body,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.statusCode === 200) return (await json(response)) as KeySecret;
    response.resume();
    throw new Error(`${method} ${this.#path} answered ${response.statusCode}`);
  }
}
