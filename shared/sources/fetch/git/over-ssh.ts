import { once } from "node:events";
import { promisify } from "node:util";
import ssh2, { type ClientChannel, type ExecOptions, type ServerHostKeyAlgorithm } from "ssh2";
import { SECOND_MS } from "../../../api/units.ts";
import { asUrl } from "../../../api/urls.ts";
import type { Credentials } from "../credentials.ts";
import { FetchError, HostHangs, HostUnavailable } from "../errors.ts";
import { type Http, SILENCE_MS } from "../http.ts";
import { readAtMost } from "../responses.ts";
import { trustedKeys } from "./known-hosts.ts";
import { FLUSH, type GitTransport, MAX_REFS_BYTES, packetsIn } from "./protocol.ts";

/** The path goes into a command line on the host, so it is held to what needs no escaping. */
const SAFE_PATH = /^[\w/~][-\w./~@+]*$/;
const ENVIRONMENT: ExecOptions = { env: { GIT_PROTOCOL: "version=2" } };
const ALGORITHMS: Record<string, ServerHostKeyAlgorithm[]> = {
  "ssh-ed25519": ["ssh-ed25519"],
  "ecdsa-sha2-nistp256": ["ecdsa-sha2-nistp256"],
  "ecdsa-sha2-nistp384": ["ecdsa-sha2-nistp384"],
  "ecdsa-sha2-nistp521": ["ecdsa-sha2-nistp521"],
  "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"],
};

function connectionError(error: Error & { level?: string; code?: string }, host: string): FetchError {
  if (error.level === "client-authentication")
    return new FetchError(`${host} does not accept the identity of its Secret. Add its public key as a deploy key.`);
  if (/verification failed|no matching host key/i.test(error.message))
    return new FetchError(
      `the host key of ${host} is not in the known_hosts of its Secret. If it has really changed, update that.`,
    );
  if (error.level === "client-timeout")
    return new HostHangs(`${host} did not answer within ${SILENCE_MS / SECOND_MS} seconds.`);
  return new HostUnavailable(`${host} cannot be reached over SSH (${error.code ?? error.level}).`);
}

async function connect(address: URL, credentials: Credentials): Promise<ssh2.Client> {
  const { identity, password, known_hosts: knownHosts } = credentials ?? {};
  if (!identity || !knownHosts)
    throw new FetchError("an SSH source needs a secretName, with the keys identity and known_hosts.");
  const [host, port] = [address.hostname.replace(/^\[|\]$/g, ""), Number(address.port || 22)];
  const keys = trustedKeys(knownHosts, host, port).filter(({ type }) => Object.hasOwn(ALGORITHMS, type));
  if (keys.length === 0)
    throw new FetchError(
      `the known_hosts of its Secret has no key for ${address.host}. Add what \`ssh-keyscan\` prints.`,
    );
  if (ssh2.utils.parseKey(identity, password) instanceof Error)
    throw new FetchError("the identity of its Secret is not a private key, or its password is missing or wrong.");

  // An error between two requests shows as the failure of the next.
  const client = new ssh2.Client().on("error", () => {});
  client.connect({
    ...{ host, port, username: address.username || "git", privateKey: identity, passphrase: password },
    readyTimeout: SILENCE_MS,
    algorithms: { serverHostKey: [...new Set(keys.flatMap(({ type }) => ALGORITHMS[type] ?? []))] },
    hostVerifier: (offered: Buffer) => keys.some(({ key }) => key === offered.toString("base64")),
  });
  try {
    await once(client, "ready");
    return client;
  } catch (error) {
    client.destroy();
    throw connectionError(error as Error, address.host);
  }
}

/** An sshd refuses GIT_PROTOCOL unless its AcceptEnv names it. Git then speaks version 0. */
function startCommand(client: ssh2.Client, command: string): Promise<ClientChannel> {
  const exec = promisify<string, ExecOptions, ClientChannel>(client.exec.bind(client));
  return exec(command, ENVIRONMENT).catch(() => exec(command, {}));
}

export async function overSsh(http: Http, url: string, credentials: Credentials): Promise<GitTransport> {
  const address = new URL(asUrl(url));
  // In Git's short form, user@host:path, the path is relative to the user's home. So it is after /~ in a URL.
  const path = url.startsWith("ssh://") ? address.pathname.replace(/^\/~/, "~") : url.slice(url.indexOf(":") + 1);
  if (!SAFE_PATH.test(path))
    throw new FetchError("the path of its url may have only letters, digits and - _ . / ~ @ +.");
  const client = await connect(address, credentials);

  /** Runs the command once. The host starts each run with its advertisement. */
  function run(request: Buffer, maxBytes: number): Promise<Buffer> {
    const { promise, resolve, reject } = Promise.withResolvers<Buffer>();
    const giveUp = (): void => reject(http.timeoutError(address.host));
    const lost = (): void => reject(new HostUnavailable(`${address.host} closed the connection.`));
    const silence = setTimeout(giveUp, SILENCE_MS);
    http.signal.addEventListener("abort", giveUp);
    client.once("close", lost);
    const exchange = (channel: ClientChannel): void => {
      channel.stderr.resume();
      channel.on("data", () => silence.refresh());
      readAtMost(maxBytes, channel).then(resolve, reject);
      channel.end(request);
    };
    startCommand(client, `git-upload-pack '${path}'`).then(exchange, lost);
    return promise.finally(() => {
      clearTimeout(silence);
      http.signal.removeEventListener("abort", giveUp);
      client.off("close", lost);
    });
  }

  return {
    async advertisement() {
      const said = await run(Buffer.from(FLUSH), MAX_REFS_BYTES);
      if (said.length > 0) return said;
      throw new FetchError(`${address.host} does not have the repository, or the identity may not read it.`);
    },
    async send(request, maxBytes) {
      const said = await run(request, maxBytes);
      return said.subarray(packetsIn(said).find(({ data }) => !data)?.end);
    },
    close: () => client.destroy(),
  };
}
