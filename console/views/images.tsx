import type { JSX } from "preact";
import { imageRows } from "../../shared/report/image-rows.ts";
import type { Images } from "../../shared/report/images.ts";
import { ADDRESS, replaceAddress } from "../data/address.ts";
import { useShared } from "../data/context.ts";
import { isVersion, labelTest, revisionIn, termsOf } from "../data/search.ts";
import { useRead } from "../data/use-read.ts";
import { Loaded, Notice, PageHead, SearchBox, Table } from "../parts/frame.tsx";
import { SpokeLinks } from "../parts/spoke-links.tsx";
import { Revision } from "../parts/text.tsx";

const MAX_ROWS = 300;

function Uses({ images, text }: { images: Images; text: string }): JSX.Element {
  const { bundles, spokes } = useShared().fleet;
  const labels = new Map(spokes.map((spoke) => [spoke.name, spoke.labels]));
  const uses = imageRows(images);
  /** The spokes of a row that meet the term. */
  function meeting({ use, state }: (typeof uses)[number], names: string[], term: string): string[] {
    const [word, test, number] = [term.toLowerCase(), labelTest(term), revisionIn(term)];
    if (test) return names.filter((name) => test(labels.get(name) ?? {}));
    if (number) return use.revision === number ? names : [];
    const bundle = bundles.find(({ name }) => name === use.bundle);
    const isOfRow =
      `${use.image} ${use.bundle} ${state}`.toLowerCase().includes(word) ||
      (bundle && isVersion(bundle, use.revision, word));
    return isOfRow ? names : names.filter((name) => name.includes(word));
  }
  const found = uses.flatMap((row) => {
    const names = termsOf(text).reduce((rest, term) => meeting(row, rest, term), row.use.spokes);
    return names.length > 0 ? { ...row, use: { ...row.use, spokes: names } } : [];
  });
  if (uses.length === 0) return <Notice title="No images" text="Nothing that has been delivered names an image." />;
  if (found.length === 0)
    return (
      <Notice title="Nothing matches" text="Search for part of a name or a version, or for a label as `key=value`." />
    );
  return (
    <>
      <Table columns={["Image", "Bundle", "Revision", "State", "Spokes"]}>
        {found.slice(0, MAX_ROWS).map(({ use: { image, bundle, revision, spokes }, state }) => (
          <tr key={`${image} ${bundle} ${revision} ${state}`}>
            <th scope="row" class="images">
              <code>{image}</code>
            </th>
            <td>
              <a href={ADDRESS.bundle(bundle)}>{bundle}</a>
            </td>
            <td>
              <Revision bundle={bundles.find(({ name }) => name === bundle)} number={revision} />
            </td>
            <td>{state === "written" ? state : <span class="tag">{state}</span>}</td>
            <td class="wide">
              <SpokeLinks names={spokes} bundle={bundle} />
            </td>
          </tr>
        ))}
      </Table>
      {found.length > MAX_ROWS && <p class="quiet">{found.length - MAX_ROWS} more are not shown. Search for them.</p>}
    </>
  );
}

export function ImagesView({ query }: { query: URLSearchParams }): JSX.Element {
  const text = query.get("q") ?? "";
  const reading = useRead("images", {}, useShared().version);
  return (
    <>
      <PageHead
        trail={[]}
        title="Images"
        message="What was last written to each spoke, and what is pending. An image that was set by hand shows as drift."
      >
        <SearchBox value={text} hint="Image, name or env=prod" onInput={(q) => replaceAddress(ADDRESS.images({ q }))} />
      </PageHead>
      <Loaded reading={reading} what="every Bundle's images">
        {(images) => <Uses images={images} text={text} />}
      </Loaded>
    </>
  );
}
