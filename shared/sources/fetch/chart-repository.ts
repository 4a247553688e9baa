import { FAILSAFE_SCHEMA, load } from "js-yaml";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { ChartSource } from "../../api/sources.ts";
import type { Resolved } from "../../api/tools.ts";
import { isSameSite } from "../../api/urls.ts";
import { hashJson } from "../../json/hash.ts";
import { MIB } from "../../manifest/limits.ts";
import { decodeText, unpack } from "../../manifest/text.ts";
import { readPackagedChart } from "../../manifest/tree/tar.ts";
import { type Files, filesOf } from "../../manifest/tree/tree.ts";
import { authorizationFor, type Credentials } from "./credentials.ts";
import { FetchError } from "./errors.ts";
import type { Http, HttpRequest } from "./http.ts";
import { MAX_ARCHIVE_BYTES, Registry, sha256 } from "./registry.ts";
import { expectOk } from "./responses.ts";
import { highestVersion } from "./versions.ts";

const MAX_INDEX_BYTES = 50 * MIB;

const release = z.object({ version: z.string(), digest: z.string().optional(), urls: z.array(z.string()).min(1) });
/** An unreadable entry is skipped, as Helm does. */
const indexSchema = z.object({
  entries: z.record(z.string(), z.array(release.optional().catch(undefined)).catch([])),
});

type Release = z.infer<typeof release>;

interface Index {
  entries: Map<string, (Release | undefined)[]>;
  /** The headers for a conditional request. */
  conditions: Record<string, string>;
}

const indexes = new LRUCache<string, Index>({ max: 20 });
/** Many charts of one repository are polled together, with one request. */
const reading = new Map<string, Promise<Index>>();

const versionAndDigest = ({ version, digest = "" }: Release): string => `${version} ${digest}`;

export class ChartRepository {
  readonly #http: Http;
  readonly #root: URL;
  readonly #name: string;
  readonly #credentials: Credentials;
  readonly #authorization: HttpRequest["authorization"];

  constructor(http: Http, { url, name = "" }: ChartSource, credentials: Credentials) {
    const root = URL.parse(url.replace(/\/*$/, "/"));
    if (!root) throw new FetchError("its url is not an address. Correct it.");
    const value = authorizationFor(credentials, root.host);
    this.#http = http;
    this.#root = root;
    this.#name = name;
    this.#credentials = credentials;
    this.#authorization = value === undefined ? undefined : { origin: root.origin, value };
  }

  async resolve(range: string | undefined): Promise<Resolved> {
    const releases = await this.#releases();
    const versions = releases.map(({ version }) => version);
    const found = releases[versions.indexOf(highestVersion(versions, range))] as Release;
    return { pin: versionAndDigest(found), label: `${this.#name} ${found.version}` };
  }

  async pull(wanted: string): Promise<Files> {
    const found = (await this.#releases()).find((each) => versionAndDigest(each) === wanted);
    const address = found && URL.parse(found.urls[0] ?? "", this.#root.href);
    if (!found || !address) throw new FetchError("its index no longer has that version, or no address for it.");
    if (address.protocol === "oci:") return this.#pullFromRegistry(address.href, found.version);
    const request = { authorization: this.#authorization, maxBytes: MAX_ARCHIVE_BYTES };
    const { body } = expectOk(await this.#http.followLink(address, request), "the chart's archive");
    if (found.digest && sha256(body) !== found.digest.replace(/^(sha256:)?/, "sha256:"))
      throw new FetchError(
        "the chart's archive does not have the digest that the index gives, so one of them was changed. Take another version, or have its publisher run `helm repo index`.",
      );
    return filesOf(await readPackagedChart(body, "the chart"));
  }

  /** An index may point into a registry, as Bitnami's does. */
  async #pullFromRegistry(address: string, version: string): Promise<Files> {
    const [, url = "", tag = version] = /^(.*?)(?::([^:/]+))?$/.exec(address) ?? [];
    const registry = new Registry(this.#http, url, isSameSite(url, this.#root.href) ? this.#credentials : undefined);
    return registry.pull((await registry.resolve({ tag: tag.replace("+", "_") })).pin);
  }

  async #releases(): Promise<Release[]> {
    const key = hashJson([this.#http.callerId, this.#root.href, this.#authorization ?? null]);
    const index = reading.get(key) ?? this.#readIndex(key).finally(() => reading.delete(key));
    reading.set(key, index);
    const releases = (await index).entries.get(this.#name);
    if (!releases) throw new FetchError(`its index has no chart ${this.#name}. Check the name.`);
    return releases.filter((each) => each !== undefined);
  }

  async #readIndex(key: string): Promise<Index> {
    const known = indexes.get(key);
    const asked = { "accept-encoding": "gzip", ...known?.conditions };
    const request = { headers: asked, authorization: this.#authorization, maxBytes: MAX_INDEX_BYTES, isDownload: true };
    const response = await this.#http.send(new URL("index.yaml", this.#root), request);
    if (known && response.status === 304) return known;
    const { body, headers } = expectOk(response, "index.yaml");
    // Use the ETag. Last-Modified has whole seconds, and would miss a second change within the same second.
    const tag = headers.etag;
    const index: Index = { entries: parseIndex(body), conditions: tag ? { "if-none-match": tag } : {} };
    indexes.set(key, index);
    return index;
  }
}

function parseIndex(body: Buffer): Index["entries"] {
  try {
    const bytes = unpack(body, "index.yaml", MAX_INDEX_BYTES);
    // Every scalar stays text, so that version 1.10 is not 1.1.
    const { entries } = indexSchema.parse(load(decodeText(bytes), { schema: FAILSAFE_SCHEMA, json: true }));
    return new Map(Object.entries(entries));
  } catch {
    throw new FetchError(
      `its index.yaml is not the index of a chart repository, or passes the limit of ${MAX_INDEX_BYTES / MIB} MiB. Check the url.`,
    );
  }
}
