import * as z from "zod";
import { namespaceName, objectName, values } from "./common.ts";
import { asUrl } from "./urls.ts";

// Sources that are not on the hub, and the settings for a chart.

/** Every spoke gets the same download. An override can vary it. */
const fixedText = z
  .string()
  .min(1)
  .max(250)
  .refine((text) => !text.includes("${hashgate:"), "takes no placeholder. Vary it in overrides instead");

const url = (schemes: string) =>
  fixedText.regex(
    new RegExp(`^(${schemes})://[^/@?#\\s]+(/[^?#\\s]*)?$`),
    `expected ${schemes.replace("https?", "https").replace("|", ":// or ")}://HOST/PATH, without credentials`,
  );

const path = z.string().max(500).optional().describe("The folder or file to read. It may contain placeholders.");
const secretName = objectName.optional().describe("A Secret in the Bundle's namespace with the credentials.");

const atMostOne =
  (...fields: string[]) =>
  (source: object): boolean =>
    fields.filter((field) => field in source).length <= 1;

const gitUrl = fixedText.regex(
  /^(https?:\/\/[^/@?#\s]+(\/[^?#\s]*)?|ssh:\/\/([\w.-]+@)?[^/@?#\s]+\/[^?#\s]+|[\w.-]+@[\w.-]+:[^?#\s]+)$/,
  "expected https://HOST/PATH without credentials, ssh://USER@HOST/PATH or USER@HOST:PATH",
);

const exclude = z
  .array(z.string().min(1).max(250))
  .max(50)
  .optional()
  .describe("Patterns, relative to path, of files and folders that are not manifests.");

/** Of these, a source has one at most. An override that gives one takes the place of the other. */
export const REF_FIELDS = ["branch", "tag", "version", "commit", "digest"];

export const gitFields = z.strictObject({
  url: gitUrl.describe("The repository's address."),
  branch: fixedText.optional().describe("A branch to follow. Default: the repository's default branch."),
  tag: fixedText.optional().describe("A tag."),
  version: fixedText.optional().describe("A range of versions, such as 1.x. The highest tag in it is taken."),
  commit: z
    .string()
    .regex(/^[0-9a-f]{40}$/, "expected all 40 digits of a commit")
    .optional()
    .describe("A commit."),
  path,
  exclude,
  secretName,
});

export const gitSource = gitFields
  .refine(atMostOne(...REF_FIELDS), "give at most one of branch, tag, version and commit")
  .describe("A Git repository, over HTTPS or SSH.");

export const ociFields = z.strictObject({
  url: url("oci").describe("The repository's address, without a tag."),
  tag: fixedText.optional().describe("A tag to follow. Default: latest."),
  version: fixedText.optional().describe("A range of versions, such as 1.x. The highest tag in it is taken."),
  digest: z
    .string()
    .regex(/^sha256:[0-9a-f]{64}$/, "expected sha256: and 64 digits")
    .optional()
    .describe("The digest of a manifest."),
  path,
  exclude,
  secretName,
});

export const ociSource = ociFields
  .refine(atMostOne(...REF_FIELDS), "give at most one of tag, version and digest")
  .describe("An artifact in an OCI registry.");

export const chartFields = z.strictObject({
  url: url("https?|oci").describe("A chart repository, or the oci:// address under which the chart is."),
  name: z
    .string()
    .max(250)
    .regex(/^[A-Za-z0-9][-A-Za-z0-9_.]*$/, "expected a chart's name")
    .optional()
    .describe("The chart's name. An oci:// url may end with it instead."),
  version: fixedText.optional().describe("A version, or a range such as 6.x. Default: the highest release."),
  secretName,
});

export const chartSource = chartFields
  .refine(({ url, name }) => name || url.startsWith("oci:"), "give the chart's name")
  .describe("A Helm chart in a chart repository or an OCI registry.");

export const sourceName = namespaceName;

const filePath = z.string().min(1).max(500);

const valuesFile = z.union([
  filePath,
  z.strictObject({
    from: sourceName.optional(),
    path: filePath,
    optional: z.boolean().optional(),
    follow: z.boolean().optional(),
  }),
]);

/** A values file in its long form. */
export type ValuesFileRef = Exclude<z.infer<typeof valuesFile>, string>;

export function valuesFilesOf({ valuesFiles = [] }: Helm): ValuesFileRef[] {
  return valuesFiles.map((each) => (typeof each === "string" ? { path: each } : each));
}

export const helm = z
  .strictObject({
    releaseName: z
      .string()
      .min(1)
      .max(250)
      .optional()
      .describe("The release's name. Default: the Bundle's name or, with several named charts, the source's."),
    valuesFiles: z
      .array(valuesFile)
      .max(50)
      .optional()
      .describe(
        "Files of values: each a path relative to the chart, or {from, path, optional, follow}. Later ones win.",
      ),
    values: values.optional().describe("The chart's values. They win over valuesFiles."),
  })
  .describe("How a chart is rendered. Placeholders are filled in before Helm runs.");

export const remoteSource = z.union([
  z.object({ git: gitSource }),
  z.object({ oci: ociSource }),
  z.object({ chart: chartSource }),
]);

export type GitSource = z.infer<typeof gitSource>;
export type OciSource = z.infer<typeof ociSource>;
export type ChartSource = z.infer<typeof chartSource>;
export type RemoteSource = z.infer<typeof remoteSource>;
export type Helm = z.infer<typeof helm>;

export function remoteFields(source: RemoteSource): Partial<GitSource & OciSource & ChartSource> & { url: string } {
  return "git" in source ? source.git : "oci" in source ? source.oci : source.chart;
}

/** Undefined for a source that is on the hub. */
export function asRemote({
  git,
  oci,
  chart,
}: {
  git?: GitSource;
  oci?: OciSource;
  chart?: ChartSource;
}): RemoteSource | undefined {
  return git ? { git } : oci ? { oci } : chart && { chart };
}

/** The repository's URL. For a chart it ends with the chart's name. */
export function repositoryUrl(source: RemoteSource): string {
  const { url, name } = remoteFields(source);
  return [url.replace(/\/+$/, ""), name].filter(Boolean).join("/");
}

export function hostOf(source: RemoteSource): string {
  return URL.parse(asUrl(remoteFields(source).url))?.host ?? "";
}

/** Such as `https://git.example.test/shop.git (branch main)`. It names the source among a Bundle's inputs. */
export function remoteName(source: RemoteSource): string {
  const { branch, tag, version, commit, digest } = remoteFields(source);
  const ref = Object.entries({ branch, tag, version, commit, digest }).find(([, value]) => value);
  return ref ? `${repositoryUrl(source)} (${ref.join(" ")})` : repositoryUrl(source);
}
