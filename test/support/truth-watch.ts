import { expect } from "vitest";
import { auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import { backendOf } from "../../shared/content/backend.ts";
import { NoResponseError } from "../../shared/kubernetes/api.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { eventually } from "./eventually.ts";
import type { Fleet, Since } from "./fleet.ts";
import { EXCUSED, findUntruths } from "./untruths.ts";

class NotRendered extends Error {}

/** Tests count the functions' invocations, so the check uses only renders that are stored. */
const NO_TOOLS = { render: () => Promise.reject(new NotRendered()) };

/** Holds a local fleet's reports against its real API servers. Their audit logs say what a test has edited by hand. */
export class TruthWatch {
  readonly #fleet: Fleet;
  #marks = new Map<string, number>();
  #sincePassed: Since | undefined;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.forgetHandEdits();
  }

  forgetHandEdits(): void {
    this.#marks = new Map(this.#fleet.spokes.map(({ name, auditLogPath }) => [name, auditMark(auditLogPath)]));
  }

  /** A timer may start a worker in the middle of a check, so only an untruth that lasts fails it. */
  async check(): Promise<void> {
    if (await this.#isUnchanged()) return;
    const since = this.#fleet.mark();
    await eventually(async () => expect(await this.#find(), "promise 10").toEqual([]), 15_000);
    this.#sincePassed = since;
  }

  /** Many tests only read, and a check reads every object of every delivery. */
  async #isUnchanged(): Promise<boolean> {
    const since = this.#sincePassed;
    if (!since || since.calls().some(({ operation }) => /Put|Delete/.test(operation))) return false;
    return (await since.writeCounts()).every((count) => count === 0);
  }

  async #find(): Promise<string[]> {
    const { store, namespace } = this.#fleet;
    const readers = new Map();
    const readLive = async (spoke: string, ref) => {
      if (!readers.has(spoke)) readers.set(spoke, this.#readerFor(spoke));
      return (await readers.get(spoke))(ref);
    };
    const scope = { ...backendOf(store.forPreview(), NO_TOOLS), namespace };
    return findUntruths(scope, Date.now, readLive).catch((error: unknown) => {
      if (error instanceof NotRendered) return [];
      throw error;
    });
  }

  /** A Spoke may lead to any of the clusters, so its cluster is found by the UID that its row has. */
  async #readerFor(name: string) {
    const { store, namespace, spokes } = this.#fleet;
    const { clusterUID } = (await store.spoke({ namespace, name }).read()) ?? {};
    const uids = await Promise.all(spokes.map(({ api }) => new Cluster(api).identify().catch(() => undefined)));
    const server = clusterUID && spokes[uids.indexOf(clusterUID)];
    if (!server) return async () => EXCUSED;

    const byHand = (await readAuditLog(server.auditLogPath, this.#marks.get(server.name)))
      .filter(
        (entry) =>
          isWrite(entry) && !entry.user.username.includes("hashgate") && entry.objectRef?.subresource !== "status",
      )
      .map(({ objectRef }) => `${objectRef?.resource}/${objectRef?.name}`);
    const cluster = new Cluster(server.api);
    return async (ref) => {
      try {
        const address = await cluster.discovery.locateAtAnyVersion(ref);
        const touched = [`${address?.resource}/${ref.name}`, `namespaces/${ref.namespace}`];
        return !address || touched.some((each) => byHand.includes(each)) ? EXCUSED : await cluster.read(address);
      } catch (error) {
        if (error instanceof NoResponseError) return EXCUSED;
        throw error;
      }
    };
  }
}
