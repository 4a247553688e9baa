import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../shared/api/error-message.ts";
import { MINUTE_MS, SECOND_MS } from "../shared/api/units.ts";
import { type SignIn, signInToken } from "../shared/tunnel/keys.ts";
import { PROTOCOL_VERSION } from "../shared/tunnel/protocol.ts";
import { ApiServer } from "./api-server.ts";
import { Connection, SignInRefused } from "./connection.ts";
import { KeyStore } from "./key-store.ts";
import type { AgentSettings } from "./settings.ts";

/** API Gateway ends a connection after two hours, so the next one is opened before that, at a time of its own. */
const RENEW_AFTER_MS = [95 * MINUTE_MS, 110 * MINUTE_MS] as const;
/** A worker that has just read the old connection's id may still use it. */
const OVERLAP_MS = 15 * SECOND_MS;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = MINUTE_MS;
/** A connection that ends sooner than this counts as a failure, so that two agents with one key do not spin. */
const STABLE_MS = 10 * SECOND_MS;

const between = (low: number, high: number): number => low + Math.random() * (high - low);

function log(level: "info" | "warn", message: string, fields: object = {}): void {
  console.log(JSON.stringify({ time: new Date().toISOString(), level, message, ...fields }));
}

/** Keeps one connection to the gateway open, for as long as the process lives. */
export class Agent {
  readonly #settings: AgentSettings;
  readonly #api: ApiServer;
  readonly #keys: KeyStore;
  #newKey = Promise.withResolvers<void>();
  /** Edge sites' clocks drift, and a sign-in has to be recent by the gateway's. */
  #clockOffsetMs = 0;

  constructor(settings: AgentSettings) {
    this.#settings = settings;
    this.#api = new ApiServer(settings);
    this.#keys = new KeyStore(this.#api, settings.HASHGATE_SECRET_PATH);
  }

  async run(): Promise<never> {
    let current: Connection | undefined;
    for (let failures = 0; ; ) {
      try {
        const earlier = current;
        const connection = await this.#connect(earlier !== undefined);
        current = connection;
        void connection.closed.then(() => {
          if (current === connection) current = undefined;
        });
        if (earlier) void retire(earlier);
        log("info", "Connected");
        const openedMs = performance.now();
        await this.#untilNextIsDue(connection);
        failures = current || performance.now() - openedMs > STABLE_MS ? 0 : failures + 1;
        if (current) continue;
        log("warn", "The connection was closed");
      } catch (error) {
        failures++;
        if (error instanceof SignInRefused && error.gatewayMs) this.#clockOffsetMs = error.gatewayMs - Date.now();
        log("warn", "Could not connect", { cause: errorMessage(error) });
      }
      // The jitter keeps a fleet that lost the gateway together from coming back together.
      const ceilingMs = Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
      await sleep(between(ceilingMs / 4, ceilingMs));
    }
  }

  async #connect(isRenewal: boolean): Promise<Connection> {
    const { HASHGATE_GATEWAY_URL: url, HASHGATE_NAMESPACE: namespace, HASHGATE_SPOKE: spoke } = this.#settings;
    this.#newKey = Promise.withResolvers();
    const { key, installation } = await this.#keys.read();
    const claim: Omit<SignIn, "atMs"> = {
      version: PROTOCOL_VERSION,
      role: "agent",
      namespace,
      spoke,
      installation,
      isRenewal,
    };
    const newToken = (): string => signInToken(key, { ...claim, atMs: Date.now() + this.#clockOffsetMs });
    // The key is stored before it is used, so an agent that dies in between comes back with it.
    const storeKey = async (next: string): Promise<void> => {
      await this.#keys.replace(next);
      log("info", "Stored a new key");
      this.#newKey.resolve();
    };
    return Connection.open(url, { key, api: this.#api, storeKey, newToken });
  }

  async #untilNextIsDue(connection: Connection): Promise<void> {
    const renewal = Promise.withResolvers<void>();
    const timer = setTimeout(renewal.resolve, between(...RENEW_AFTER_MS));
    await Promise.race([connection.closed, this.#newKey.promise, renewal.promise]);
    clearTimeout(timer);
  }
}

/** Closes a connection that has been replaced, once its last tunnel has ended. */
async function retire(connection: Connection): Promise<void> {
  do await sleep(OVERLAP_MS);
  while (connection.isInUse);
  connection.close();
}
