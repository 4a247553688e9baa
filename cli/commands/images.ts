import { imageRows } from "../../shared/report/image-rows.ts";
import type { ImageUse } from "../../shared/report/images.ts";
import { chosenNames, type SpokeChoice } from "../fleet/chosen-spokes.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { abbreviateList, table } from "../output/layout.ts";
import { revisionLabel } from "../output/reports.ts";
import { print, printJson } from "../output/terminal.ts";

function tableRow({ image, bundle, revision, sourceRef, spokes }: ImageUse, state: string): string[] {
  return [image, bundle, revisionLabel(revision, sourceRef), state, `${spokes.length}: ${abbreviateList(spokes)}`];
}

export async function run(name: string | undefined, options: FleetOptions & SpokeChoice): Promise<number> {
  const fleet = await openFleet(options);
  const chosen = await chosenNames(fleet, options);
  const found = await inquire(fleet, "images", { name: name ?? "", spoke: options.spoke });
  const onChosen = (uses: ImageUse[]): ImageUse[] =>
    uses
      .map((use) => ({ ...use, spokes: use.spokes.filter((spoke) => chosen?.has(spoke) ?? true) }))
      .filter(({ spokes }) => spokes.length > 0)
      .sort((a, b) => a.image.localeCompare(b.image, "en", { numeric: true }));
  const shown = { images: onChosen(found.images), pending: onChosen(found.pending) };
  const rows = imageRows(shown).map(({ use, state }) => tableRow(use, state));
  if (options.output === "json") printJson(shown);
  else if (rows.length === 0) print("Nothing that has been delivered there names an image.");
  else print(table([["IMAGE", "BUNDLE", "REVISION", "STATE", "SPOKES"], ...rows]));
  return 0;
}
