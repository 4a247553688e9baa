import { MIB } from "../../../manifest/limits.ts";
import { FetchError } from "../errors.ts";
// Git's wire protocol: version 2, and version 0 for hosts that lack it, as an sshd does that drops GIT_PROTOCOL.

/** One repository's `git-upload-pack`. Each call stands alone, as over HTTP. */
export interface GitTransport {
  /** What the host says first. */
  advertisement(): Promise<Buffer>;
  send(request: Buffer, maxBytes: number): Promise<Buffer>;
  close(): void;
}

export interface Ref {
  name: string;
  oid: string;
  /** The commit of an annotated tag. */
  peeled?: string;
}

/** Whether a fetch leaves out all that was not asked for by id, only files, or nothing. */
export type Filter = "tree:0" | "blob:none" | undefined;

/** The host answered, and would not do what was asked. Its own words are left out, since they may quote anything. */
export class GitRefusal extends FetchError {
  constructor() {
    super("it is not a Git repository, or the commit is missing. Check the url.");
  }
}

export const FLUSH = "0000";
const DELIMITER = "0001";
export const MAX_REFS_BYTES = 32 * MIB;
/** Indexing takes about five times as much memory. */
const MAX_PACK_BYTES = 128 * MIB;
const VERSION_0_OPTIONS = ["multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress", "shallow"];
const BANDS = { pack: 1, error: 3 };

const packet = (text: string): string => `${(Buffer.byteLength(text) + 5).toString(16).padStart(4, "0")}${text}\n`;

/** Each packet with the offset of its end. A flush or a delimiter has no data. */
export function* packetsIn(bytes: Buffer): Generator<{ data?: Buffer; end: number }> {
  for (let start = 0; start < bytes.length; ) {
    const header = bytes.toString("latin1", start, start + 4);
    const length = Number.parseInt(header, 16);
    const end = start + Math.max(length, 4);
    if (!/^[0-9a-f]{4}$/i.test(header) || end > bytes.length) throw new GitRefusal();
    const data = length > 4 ? bytes.subarray(start + 4, end) : undefined;
    if (data?.toString("latin1", 0, 4) === "ERR ") throw new GitRefusal();
    yield { data, end };
    start = end;
  }
}

/** Without its last flush a list may have been cut short, and would hide the highest tags. */
function linesIn(bytes: Buffer): string[] {
  const packets = [...packetsIn(bytes)];
  if (packets.length === 0 || packets.at(-1)?.data) throw new GitRefusal();
  return packets
    .flatMap(({ data }) => (data ? String(data).trimEnd() : []))
    .filter((line) => !line.startsWith("# service="));
}

function refsInVersion0(lines: string[]): Ref[] {
  const oids = new Map(lines.map((line) => [line.slice(41).replace(/\0.*/s, ""), line.slice(0, 40)]));
  const refs = [...oids].map(([name, oid]) => ({ name, oid, peeled: oids.get(`${name}^{}`) }));
  return refs.filter(({ name }) => !name.endsWith("^{}"));
}

export class GitHost {
  readonly #transport: GitTransport;
  readonly #advertised: string[];
  readonly #isVersion2: boolean;

  private constructor(transport: GitTransport, advertised: string[]) {
    this.#transport = transport;
    this.#advertised = advertised;
    this.#isVersion2 = advertised[0] === "version 2";
  }

  static async greet(transport: GitTransport): Promise<GitHost> {
    const advertised = linesIn(await transport.advertisement());
    if (advertised.some((line) => /\bobject-format=sha256\b/.test(line)))
      throw new FetchError("it is a SHA-256 repository, and only SHA-1 is read.");
    return new GitHost(transport, advertised);
  }

  get allowsFilters(): boolean {
    return this.#isVersion2 && this.#advertised.some((line) => /^fetch=.*\bfilter\b/.test(line));
  }

  async refs(prefix: string): Promise<Ref[]> {
    if (!this.#isVersion2) return refsInVersion0(this.#advertised).filter(({ name }) => name.startsWith(prefix));
    const lines = linesIn(await this.#command("ls-refs", ["peel", `ref-prefix ${prefix}`], MAX_REFS_BYTES));
    const refs = lines.map((line): Ref => {
      const [oid = "", name = "", ...attributes] = line.split(" ");
      return { name, oid, peeled: attributes.find((each) => each.startsWith("peeled:"))?.slice("peeled:".length) };
    });
    return refs.filter(({ name }) => name.startsWith(prefix));
  }

  /** A pack of these objects. For commits, `depth` says how much of their history comes with them. @throws GitRefusal */
  async pack(oids: string[], { depth, filter }: { depth?: number; filter: Filter }): Promise<Buffer> {
    const wants = oids.map((oid) => `want ${oid}`);
    const limits = [...(depth ? [`deepen ${depth}`] : []), ...(filter ? [`filter ${filter}`] : [])];
    const answer = await (this.#isVersion2
      ? this.#command("fetch", ["ofs-delta", "no-progress", ...wants, ...limits, "done"], MAX_PACK_BYTES)
      : this.#fetchInVersion0(wants, limits));
    const packets = [...packetsIn(answer)].flatMap(({ data }) => data ?? []);
    const pieces = packets.filter((data) => data[0] === BANDS.pack).map((data) => data.subarray(1));
    if (pieces.length === 0 || packets.some((data) => data[0] === BANDS.error)) throw new GitRefusal();
    return Buffer.concat(pieces);
  }

  #command(name: string, args: string[], maxBytes: number): Promise<Buffer> {
    const request = packet(`command=${name}`) + DELIMITER + args.map(packet).join("") + FLUSH;
    return this.#transport.send(Buffer.from(request), maxBytes);
  }

  #fetchInVersion0([first, ...wants]: string[], limits: string[]): Promise<Buffer> {
    const offered = this.#advertised[0]?.split("\0")[1]?.split(" ") ?? [];
    const options = VERSION_0_OPTIONS.filter((option) => offered.includes(option));
    const request = [[first, ...options].join(" "), ...wants, ...limits].map(packet).join("") + FLUSH + packet("done");
    return this.#transport.send(Buffer.from(request), MAX_PACK_BYTES);
  }
}
