import * as z from "zod";
import { objectName } from "../../shared/api/common.ts";
import { compareRevisions } from "../preview/revisions.ts";
import { act } from "./act.ts";
import { carryOut, planFor } from "./acts.ts";
import type { FleetWatch } from "./fleet-watch.ts";
import { bundlePage, deliveryPage, spokePage } from "./pages.ts";

const revision = z.coerce.number().int().min(1);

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
  images: route(z.object({}), (watch) => watch.images()),
  diff: route(z.object({ bundle: objectName, from: revision, to: revision }), (watch, { bundle, from, to }) =>
    compareRevisions(watch.fleet, bundle, from, to).then(({ preview }) => preview),
  ),
};

/** Each takes JSON by POST. */
export const ACTS = {
  plan: route(z.object({ act }), (watch, input) => planFor(watch.fleet, input.act)),
  act: route(z.object({ act, seal: z.string() }), async (watch, input) => {
    const message = await carryOut(watch.fleet, input.act, input.seal);
    await watch.catchUp();
    return { message };
  }),
};

type Routes = typeof READS & typeof ACTS;

export type Replies = { [Name in keyof Routes]: Awaited<ReturnType<Routes[Name]>> };
