import { hash } from "node:crypto";
import pMap from "p-map";
import * as z from "zod";
import { errorMessage } from "../../api/error-message.ts";
import type { Resolved } from "../../api/tools.ts";
import { DOCKER_HUB, ecrRegion, isUrlAllowed, registryHost } from "../../api/urls.ts";
import { MIB } from "../../manifest/limits.ts";
import { readPackagedChart, readTar } from "../../manifest/tree/tar.ts";
import { type Files, filesOf } from "../../manifest/tree/tree.ts";
import { authorizationFor, type Credentials } from "./credentials.ts";
import { FetchError, NotFound } from "./errors.ts";
import type { Http, HttpRequest } from "./http.ts";
import { expectOk, type HttpResponse, jsonIn } from "./responses.ts";
import { highestVersion } from "./versions.ts";

export const MAX_ARCHIVE_BYTES = 32 * MIB;
const MAX_TAG_PAGES = 100;
const CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/** What Helm 3 pushed before version 3.7. */
const LEGACY_CHART = { config: "application/vnd.cncf.helm.config.v1+json", layer: "application/tar+gzip" };
const MANIFEST_TYPES = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];
const MANIFEST_REQUEST = { headers: { accept: MANIFEST_TYPES.join(", ") }, maxBytes: 4 * MIB };
const MAX_INDEX_ENTRIES = 10;

const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);
/** An artifact's manifest has `layers`, and an index of several artifacts has `manifests`. */
const manifestSchema = z.object({
  config: z.object({ mediaType: z.string() }).optional(),
  layers: z.array(z.object({ mediaType: z.string(), digest })).default([]),
  manifests: z.array(z.object({ digest })).default([]),
});

type Manifest = z.infer<typeof manifestSchema>;

function chartLayer({ config, layers }: Manifest): Manifest["layers"][number] | undefined {
  const types = config?.mediaType === LEGACY_CHART.config ? [CHART_LAYER, LEGACY_CHART.layer] : [CHART_LAYER];
  return layers.find(({ mediaType }) => types.includes(mediaType));
}

/** A page may have no tags. */
const tagsSchema = z.array(z.string()).nullish();

/** A malformed Link header is an error. Treating it as the last page would hide the highest versions. */
function nextPage({ headers, url }: HttpResponse): string | undefined {
  const header = String(headers.link);
  if (!/\brel\s*=\s*"?next/i.test(header)) return undefined;
  const [, target] = /<([^>]+)>[^,<]*;\s*rel\s*=\s*"?next/i.exec(header) ?? [];
  const next = target && URL.parse(target, url.href);
  if (!next) throw new FetchError("its list of tags has a malformed Link header, so the next page cannot be read.");
  return next.href;
}

export const sha256 = (bytes: Uint8Array): string => `sha256:${hash("sha256", bytes)}`;

/** One repository of an OCI registry. */
export class Registry {
  readonly #http: Http;
  readonly #credentials: Credentials;
  readonly #root: URL;
  readonly #name: string;
  #authorization: string | undefined;

  constructor(http: Http, url: string, credentials: Credentials) {
    const [, written = "", name = ""] = /^oci:\/\/([^/]+)\/?(.*?)\/*$/.exec(url) ?? [];
    const host = registryHost(written);
    const [secure, plain] = ["https", "http"].map((scheme) => URL.parse(`${scheme}://${host}/v2/${name}/`));
    if (!secure || !plain || !/^[a-z0-9][-\w./]*$/.test(name))
      throw new FetchError("its url must be oci://HOST/REPOSITORY, without a tag or a digest.");
    const { urls } = http.reach;
    this.#root = !isUrlAllowed(secure, urls) && isUrlAllowed(plain, urls) ? plain : secure;
    this.#http = http;
    this.#credentials = credentials;
    this.#name = name;
  }

  async resolve({
    tag,
    version,
    digest: given,
  }: {
    tag?: string;
    version?: string;
    digest?: string;
  }): Promise<Resolved> {
    if (given) return { pin: given, label: given };
    // A pull token may not be allowed to list tags, so an exact version is first tried as a tag, as Helm does.
    const exactTag =
      version && /^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(version) ? version.replace("+", "_") : undefined;
    const exact = exactTag && (await this.#resolveTag(exactTag).catch(unlessNotFound));
    return exact || this.#resolveTag(version ? await this.#tagFor(version) : (tag ?? "latest"));
  }

  async #resolveTag(name: string): Promise<Resolved> {
    const [path, what] = [`manifests/${encodeURIComponent(name)}`, `the tag ${name}`];
    // Registries that limit pulls do not count a HEAD.
    const head = await this.#get(path, { ...MANIFEST_REQUEST, method: "HEAD" }, what);
    const found =
      digest.safeParse(head.headers["docker-content-digest"]).data ??
      sha256((await this.#get(path, MANIFEST_REQUEST, what)).body);
    return { pin: found, label: `${name}@${found}` };
  }

  async pull(manifestDigest: string): Promise<Files> {
    const top = await this.#manifest(manifestDigest);
    const listed = await pMap(top.manifests.slice(0, MAX_INDEX_ENTRIES), (each) => this.#manifest(each.digest), {
      concurrency: 1,
    });
    const candidates = [top, ...listed];
    const chart = candidates.map(chartLayer).find(Boolean);
    const layer =
      chart ?? candidates.flatMap(({ layers }) => layers).find(({ mediaType }) => /\btar\b/.test(mediaType));
    if (!layer)
      throw new FetchError("the artifact has no tar layer. Make it with `flux push artifact` or `helm push`.");
    const { body } = await this.#verified("blobs", layer.digest, { maxBytes: MAX_ARCHIVE_BYTES });
    return chart ? filesOf(await readPackagedChart(body, "the chart")) : readTar(body, "the artifact");
  }

  async #manifest(manifestDigest: string): Promise<Manifest> {
    const response = await this.#verified("manifests", manifestDigest, MANIFEST_REQUEST);
    return manifestSchema.safeParse(jsonIn(response)).data ?? { layers: [], manifests: [] };
  }

  /** Helm writes a version's `+` as `_`, because a tag cannot contain `+`. */
  async #tagFor(range: string): Promise<string> {
    const tags: string[] = [];
    let next: string | undefined = "tags/list?n=1000";
    for (let pages = 0; next; pages++) {
      if (pages === MAX_TAG_PAGES) throw new FetchError(`its tags pass the limit of ${MAX_TAG_PAGES} pages.`);
      const response = await this.#get(next, { maxBytes: 4 * MIB }, "the repository");
      const page = tagsSchema.safeParse(jsonIn(response).tags);
      if (!page.success) throw new FetchError("it did not answer with a list of tags. Check the url.");
      tags.push(...(page.data ?? []));
      next = nextPage(response);
    }
    const versions = tags.map((tag) => tag.replace("_", "+"));
    return highestVersion(versions, range).replace("+", "_");
  }

  async #verified(kind: string, wanted: string, request: HttpRequest): Promise<HttpResponse> {
    const response = await this.#get(`${kind}/${wanted}`, { ...request, isDownload: true }, wanted);
    if (sha256(response.body) !== wanted) throw new FetchError(`what it sent for ${wanted} has another digest.`);
    return response;
  }

  async #get(path: string, request: HttpRequest, what: string): Promise<HttpResponse> {
    const { origin, host } = this.#root;
    const send = (): Promise<HttpResponse> =>
      this.#withLayerStore().send(new URL(path, this.#root), {
        ...request,
        authorization: this.#authorization === undefined ? undefined : { origin, value: this.#authorization },
      });
    const first = await send();
    if (first.status !== 401 || first.url.host !== host) return expectOk(first, what);
    this.#authorization = await this.#signIn(first.headers["www-authenticate"] ?? "");
    return expectOk(await send(), what);
  }

  /** ECR redirects to a bucket of its own for every layer. */
  #withLayerStore(): Http {
    const region = ecrRegion(this.#root.host);
    if (!region) return this.#http;
    return this.#http.allowing(`https://prod-${region}-starport-layer-bucket.s3.${region}.amazonaws.com`);
  }

  async #ownAuthorization(): Promise<string | undefined> {
    const region = ecrRegion(this.#root.host);
    if (this.#credentials || !region) return authorizationFor(this.#credentials, this.#root.host);
    const token = await this.#http.reach.ecrToken?.(region).catch((error: unknown) => {
      throw new FetchError(`ECR gave the fetch function no token: ${errorMessage(error)}`);
    });
    return `Basic ${token}`;
  }

  async #signIn(challenge: string): Promise<string | undefined> {
    const own = await this.#ownAuthorization();
    if (!/^bearer /i.test(challenge) || own?.startsWith("Bearer ")) return own;
    const field = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? "";
    const realm = URL.parse(field("realm"));
    if (!realm) throw new FetchError("it asks for a token, and does not say where to get one.");
    realm.searchParams.set("service", field("service"));
    // ACR names an action of its own for listing tags. A scope of another repository is never asked for.
    const prefix = `repository:${this.#name}:`;
    const isOwnScope = field("scope").startsWith(prefix) && /^[\w,]+$/.test(field("scope").slice(prefix.length));
    realm.searchParams.set("scope", isOwnScope ? field("scope") : `${prefix}pull`);
    const { token, access_token } = jsonIn(expectOk(await this.#askForToken(realm, own), "a token"));
    return `Bearer ${token ?? access_token}`;
  }

  /** Credentials go to a token service beside the registry or among the namespace's `urls`, and never from https to http. */
  #askForToken(realm: URL, credentials: string | undefined): Promise<HttpResponse> {
    const http = isBeside(this.#root, realm) ? this.#http.allowing(realm.origin + realm.pathname) : this.#http;
    if (credentials === undefined) return http.followLink(realm, { maxBytes: MIB });
    if (realm.protocol !== "https:" && this.#root.protocol === "https:")
      throw new FetchError("its token service is not at an https address, so it is given no credentials.");
    return http.send(realm, { authorization: { origin: realm.origin, value: credentials }, maxBytes: MIB });
  }
}

/** Whether the token service is the registry's own: on its host, as GitLab's is at port 443, or Docker Hub's. */
function isBeside(registry: URL, realm: URL): boolean {
  const hosts =
    registry.host === DOCKER_HUB
      ? ["auth.docker.io"]
      : [registry.hostname, registry.hostname.replace(/^registry\./, "")];
  return (
    realm.origin === registry.origin || (realm.protocol === "https:" && !realm.port && hosts.includes(realm.hostname))
  );
}

function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof NotFound)) throw error;
}
