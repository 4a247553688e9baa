import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import ssh2 from "ssh2";

/** ECDSA, because ssh2 writes one Ed25519 key in 256 in a form that cannot be read back. */
export const newSshKey = () => ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 });

/** Serves the repositories under `root` with Git's own upload-pack, to the holder of one key. */
export async function serveSsh(root: string, { acceptsEnvironment = true } = {}) {
  const [hostKey, userKey] = [newSshKey(), newSshKey()];
  const allowed = ssh2.utils.parseKey(userKey.public);
  const commands: string[] = [];
  const clients = new Set<ssh2.Connection>();

  function serveSession(session: ssh2.Session): void {
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
    session.on("env", (accept, reject, { key, val }) => {
      if (!acceptsEnvironment) return reject();
      env[key] = val;
      accept();
    });
    session.on("exec", (accept, _reject, { command }) => {
      commands.push(command);
      const channel = accept();
      const child = spawn("git", ["upload-pack", join(root, command.split("'")[1])], { env });
      channel.pipe(child.stdin.on("error", () => {}));
      child.stdout.pipe(channel, { end: false });
      child.on("close", (code) => {
        channel.exit(code ?? 1);
        channel.end();
      });
    });
  }

  const server = new ssh2.Server({ hostKeys: [hostKey.private] }, (client) => {
    clients.add(client.on("error", () => {}));
    client.on("authentication", (context) => {
      const isAllowed = context.method === "publickey" && context.key.data.equals(allowed.getPublicSSH());
      return isAllowed ? context.accept() : context.reject(["publickey"]);
    });
    client.on("session", (accept) => serveSession(accept()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const knownAs = (publicKey: string) => `[127.0.0.1]:${port} ${publicKey}\n`;
  return {
    url: `ssh://git@127.0.0.1:${port}`,
    prefix: `ssh://127.0.0.1:${port}`,
    credentials: { identity: userKey.private, known_hosts: knownAs(hostKey.public) },
    knownAs,
    commands,
    close() {
      server.close();
      for (const client of clients) client.end();
    },
  };
}
