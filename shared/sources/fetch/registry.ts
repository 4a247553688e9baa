import { hash } from "node:crypto";
import * as z from "zod";
import { errorMessage } from "../../api/error-message.ts";
import type { Resolved } from "../../api/tools.ts";
import { DOCKER_HUB, ecrRegion, isUrlAllowed, registryHost } from "../../api/urls.ts";
import { MIB } from "../../manifest/limits.ts";
import { readPackagedChart, readTar } from "../../manifest/tree/tar.ts";
import { type Files, filesOf } from "../../manifest/tree/tree.ts";
import { authorizationFor, type Credentials } from "./credentials.ts";
import { expectOk, FetchError, type Http, type HttpRequest, type HttpResponse, jsonIn } from "./http.ts";
import { highestVersion } from "./versions.ts";

export const MAX_ARCHIVE_BYTES = 32 * MIB;
const MAX_TAG_PAGES = 100;
const CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MANIFEST_REQUEST = {
  headers: {
    accept: "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json",
  },
  maxBytes: 4 * MIB,
};

const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);
const manifestSchema = z.object({ layers: z.array(z.object({ mediaType: z.string(), digest })) });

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
    const name = version ? await this.#tagFor(version) : (tag ?? "latest");
    const [path, what] = [`manifests/${encodeURIComponent(name)}`, `the tag ${name}`];
    // Registries that limit pulls do not count a HEAD.
    const head = await this.#get(path, { ...MANIFEST_REQUEST, method: "HEAD" }, what);
    const found =
      digest.safeParse(head.headers["docker-content-digest"]).data ??
      sha256((await this.#get(path, MANIFEST_REQUEST, what)).body);
    return { pin: found, label: `${name}@${found}` };
  }

  async pull(manifestDigest: string): Promise<Files> {
    const manifest = await this.#verified("manifests", manifestDigest, MANIFEST_REQUEST);
    const layers = manifestSchema.safeParse(jsonIn(manifest)).data?.layers ?? [];
    const chart = layers.find(({ mediaType }) => mediaType === CHART_LAYER);
    const layer = chart ?? layers.find(({ mediaType }) => /\btar\b/.test(mediaType));
    if (!layer)
      throw new FetchError("the artifact has no tar layer. Make it with `flux push artifact` or `helm push`.");
    const { body } = await this.#verified("blobs", layer.digest, { maxBytes: MAX_ARCHIVE_BYTES });
    return chart ? filesOf(await readPackagedChart(body, "the chart")) : readTar(body, "the artifact");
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
    realm.searchParams.set("scope", `repository:${this.#name}:pull`);
    const origin = tokenOrigin(this.#root, realm);
    const http = realm.origin === this.#root.origin ? this.#http.allowing(origin + realm.pathname) : this.#http;
    const response = await http.send(realm, { authorization: own ? { origin, value: own } : undefined, maxBytes: MIB });
    const { token, access_token } = jsonIn(expectOk(response, "a token"));
    return `Bearer ${token ?? access_token}`;
  }
}

/** The origin that may receive a registry's password: the registry, or Docker Hub's or GitLab's token service. */
function tokenOrigin(registry: URL, realm: URL): string {
  const service = registry.host === DOCKER_HUB ? "auth.docker.io" : registry.host.replace(/^registry\./, "");
  return realm.protocol === "https:" && realm.host === service ? realm.origin : registry.origin;
}
