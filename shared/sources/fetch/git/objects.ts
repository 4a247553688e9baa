import fs from "node:fs";
import { join } from "node:path";
import * as git from "isomorphic-git";
import { LRUCache } from "lru-cache";
import type { CommitNote } from "../../../api/tools.ts";
import { MIB } from "../../../manifest/limits.ts";
import { scratchFolder } from "../../scratch.ts";
import type { GitConnection } from "./connection.ts";
import { type Filter, GitRefusal } from "./protocol.ts";

/** From the filter that leaves out most. A host may allow only some of them. */
const FILTERS: Filter[] = ["tree:0", "blob:none", undefined];
const MAX_WANTS = 5000;
const TREE_ENTRY_BYTES = 200;
/** How far back to look for where two branches parted. Most parted recently. */
const HISTORY_DEPTHS = [50, 2000];

/** An object never changes, so a warm function fetches each once, for all the Bundles that have the same credentials. */
const trees = new LRUCache<string, git.TreeEntry[]>({
  maxSize: 32 * MIB,
  sizeCalculation: ({ length }) => (length + 1) * TREE_ENTRY_BYTES,
});
const blobs = new LRUCache<string, Buffer>({ maxSize: 32 * MIB, sizeCalculation: ({ length }) => length + 200 });
const headers = new LRUCache<string, { tree: string; note: CommitNote }>({ max: 1000 });
const MAX_NOTE_CHARS = 120;

/** The objects of one commit. Each is fetched when it is first read, together with those that are wanted by then. */
export class CommitObjects {
  readonly #connection: GitConnection;
  readonly #commit: string;
  readonly #local = new Set<string>();
  readonly #wanted = { tree: new Set<string>(), blob: new Set<string>() };
  readonly #repository = { fs, gitdir: scratchFolder("git"), cache: {} };
  /** How many of the filters the host has turned out to refuse. */
  #refusedFilters = 0;
  #lastFetch: Promise<void> = Promise.resolve();

  /** `commit` may also be the id of an annotated tag. */
  constructor(connection: GitConnection, commit: string) {
    this.#connection = connection;
    this.#commit = commit;
  }

  async header(): Promise<{ tree: string; note: CommitNote }> {
    const known = headers.get(this.#key(this.#commit));
    if (known) return known;
    await this.#ensure(this.#commit, () => this.#fetch([this.#commit], "tree:0"));
    const { oid, commit } = await git.readCommit({ ...this.#repository, oid: this.#commit });
    const line = (text: string): string => (text.trim().split("\n")[0] ?? "").slice(0, MAX_NOTE_CHARS).toWellFormed();
    const header = {
      tree: commit.tree,
      note: { commit: oid, author: line(commit.author.name), subject: line(commit.message) },
    };
    headers.set(this.#key(this.#commit), header);
    return header;
  }

  /** With `isDeep`, the trees below it are fetched in the same request. */
  async tree(oid: string, isDeep: boolean): Promise<git.TreeEntry[]> {
    const known = trees.get(this.#key(oid));
    if (known) return known;
    await this.#ensure(oid, () =>
      isDeep ? this.#fetch(this.#take("tree", oid), "blob:none") : this.#fetch([oid], "tree:0"),
    );
    const { tree } = await git.readTree({ ...this.#repository, oid });
    trees.set(this.#key(oid), tree);
    return tree;
  }

  async blob(oid: string): Promise<Buffer> {
    const known = blobs.get(this.#key(oid));
    if (known) return known;
    await this.#ensure(oid, () => this.#fetch(this.#take("blob", oid), "blob:none"));
    const bytes = Buffer.from((await git.readBlob({ ...this.#repository, oid })).blob);
    blobs.set(this.#key(oid), bytes);
    return bytes;
  }

  /** The newest commit that this one and the other both have. Undefined if there is none in their recent history. */
  async mergeBaseWith(other: string): Promise<string | undefined> {
    const oids = [this.#commit, other];
    for (const depth of HISTORY_DEPTHS) {
      await this.#fetch(oids, "tree:0", depth);
      await this.#markEndsOfHistory(oids);
      const [base] = await git.findMergeBase({ ...this.#repository, oids });
      if (base) return base;
    }
    return undefined;
  }

  /** Writes Git's list of the commits whose parents have not been fetched. */
  async #markEndsOfHistory(tips: string[]): Promise<void> {
    const commits = new Set(tips);
    const ends: string[] = [];
    for (const oid of commits) {
      const { parent } = (await git.readCommit({ ...this.#repository, oid })).commit;
      if (parent.some((each) => !this.#local.has(each))) ends.push(oid);
      else for (const each of parent) commits.add(each);
    }
    fs.writeFileSync(join(this.#repository.gitdir, "shallow"), ends.map((oid) => `${oid}\n`).join(""));
  }

  want(kind: "tree" | "blob", oid: string): void {
    if (!(kind === "tree" ? trees : blobs).has(this.#key(oid))) this.#wanted[kind].add(oid);
  }

  close(): void {
    this.#connection.close();
    fs.rmSync(this.#repository.gitdir, { recursive: true, force: true });
  }

  #key(oid: string): string {
    return `${this.#connection.http.callerId} ${this.#connection.url} ${oid}`;
  }

  /** The object, and as many of the wanted ones as fit into a request. */
  #take(kind: "tree" | "blob", oid: string): string[] {
    const others = this.#wanted[kind].values().filter((each) => each !== oid && !this.#local.has(each));
    const oids = [oid, ...others.take(MAX_WANTS)];
    for (const each of oids) this.#wanted[kind].delete(each);
    return oids;
  }

  /** One fetch at a time, since each may bring what the next would ask for. */
  #ensure(oid: string, fetch: () => Promise<void>): Promise<void> {
    this.#lastFetch = this.#lastFetch.then(async () => {
      if (!this.#local.has(oid)) await fetch();
      if (!this.#local.has(oid)) throw new GitRefusal();
    });
    return this.#lastFetch;
  }

  /** Where the host refuses the filter, this takes a weaker one, and in the end the whole commit. */
  async #fetch(oids: string[], wanted: Filter, depth = 1): Promise<void> {
    const host = await this.#connection.host();
    const filter = host.allowsFilters ? FILTERS[Math.max(FILTERS.indexOf(wanted), this.#refusedFilters)] : undefined;
    const asked = filter || oids[0] === this.#commit ? oids : [this.#commit];
    try {
      await this.#store(await host.pack(asked, { depth: asked[0] === this.#commit ? depth : undefined, filter }));
    } catch (error) {
      if (!filter || !(error instanceof GitRefusal)) throw error;
      this.#refusedFilters = FILTERS.indexOf(filter) + 1;
      await this.#fetch(oids, wanted, depth);
    }
  }

  async #store(pack: Buffer): Promise<void> {
    const { gitdir } = this.#repository;
    const filepath = `objects/pack/pack-${pack.subarray(-20).toString("hex")}.pack`;
    fs.mkdirSync(join(gitdir, "objects/pack"), { recursive: true });
    fs.writeFileSync(join(gitdir, filepath), pack);
    const { oids } = await git.indexPack({ ...this.#repository, dir: gitdir, filepath });
    for (const oid of oids) this.#local.add(oid);
  }
}
