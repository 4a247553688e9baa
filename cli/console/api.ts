import * as z from "zod";
import { objectName } from "../../shared/api/common.ts";
import { DAY_MS } from "../../shared/api/units.ts";
import { control } from "../fleet/functions.ts";
import { inquire } from "../fleet/inquire.ts";
import { parseSelector } from "../input/selector.ts";
import { compareRevisions } from "../preview/revisions.ts";
import { act } from "./act.ts";
import { carryOut, planFor, tryOnServers } from "./acts.ts";
import type { FleetWatch } from "./fleet-watch.ts";
import { bundlePage, deliveryPage, spokePage } from "./pages.ts";

const NO_REVISION = "a revision is a whole number, such as 3";
const revision = z.coerce.number(NO_REVISION).int(NO_REVISION).min(1, NO_REVISION);

const route =
  <Input, Output>(schema: z.ZodType<Input>, answer: (watch: FleetWatch, input: Input) => Promise<Output>) =>
  (watch: FleetWatch, input: unknown): Promise<Output> =>
    answer(watch, schema.parse(input));

/** Each takes its input from the query. None changes anything. */
export const READS = {
  fleet: route(z.object({ known: z.string().optional() }), (watch, { known }) => watch.update(known)),
  bundle: route(z.object({ bundle: objectName }), (watch, { bundle }) => bundlePage(watch, bundle)),
  spoke: route(z.object({ spoke: objectName }), (watch, { spoke }) => spokePage(watch, spoke)),
  delivery: route(z.object({ bundle: objectName, spoke: objectName }), (watch, { bundle, spoke }) =>
    deliveryPage(watch, bundle, spoke),
  ),
  listedSpoke: route(
    z.object({ spoke: objectName }),
    async ({ fleet }, { spoke }) => (await inquire(fleet, "spokes", { name: "", spoke }))[0],
  ),
  record: route(
    z.object({ days: z.coerce.number().min(0).max(7300), labels: z.string() }),
    ({ fleet }, { days, labels }) =>
      inquire(fleet, "record", {
        name: "",
        sinceMs: Date.now() - days * DAY_MS,
        selector: labels ? parseSelector(labels) : undefined,
      }),
  ),
  images: route(z.object({}), (watch) => watch.images()),
  diff: route(z.object({ bundle: objectName, from: revision, to: revision }), (watch, { bundle, from, to }) =>
    compareRevisions(watch.fleet, bundle, from, to).then(({ preview }) => preview),
  ),
};

/** Each takes JSON by POST. All but `plan` call the control function. */
export const ACTS = {
  plan: route(z.object({ act }), (watch, input) => planFor(watch.fleet, input.act)),
  act: route(z.object({ act, seal: z.string() }), async (watch, input) => {
    const outcome = await carryOut(watch.fleet, input.act, input.seal);
    await watch.catchUp();
    return outcome;
  }),
  dryRun: route(z.object({ act }), (watch, input) => tryOnServers(watch.fleet, input.act)),
  pods: route(z.object({ bundle: objectName, spoke: objectName }), async (watch, input) => {
    const { message, pods = [] } = await control(watch.fleet, { action: "pods", ...input });
    return { message, pods, atMs: Date.now() };
  }),
};

type Routes = typeof READS & typeof ACTS;

export type Replies = { [Name in keyof Routes]: Awaited<ReturnType<Routes[Name]>> };

export type Posted = keyof typeof ACTS;
