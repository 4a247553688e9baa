import { setTimeout as sleep } from "node:timers/promises";
import { DescribeClusterCommand, type EKSClient, paginateListClusters } from "@aws-sdk/client-eks";
import pMap from "p-map";
import { errorMessage } from "../api/error-message.ts";
import { fromAnywhere } from "../workflows/fair-order.ts";
import type { EksListing, EksPlace } from "../workflows/ports.ts";
import { eksClientFor } from "./eks.ts";

/** EKS throttles each account and region by itself, at a rate that it does not publish. Workers need some of that too. */
const DESCRIBES_PER_SECOND = 8;

async function describeAll(
  eks: EKSClient,
  names: string[],
  listing: EksListing,
  abortSignal: AbortSignal,
): Promise<void> {
  const describe = async (name: string): Promise<void> => {
    const paced = sleep(1000);
    try {
      const { cluster } = await eks.send(new DescribeClusterCommand({ name }), { abortSignal });
      const { arn = name, status = "", createdAt, tags = {} } = cluster ?? {};
      listing.clusters.push({ name, description: { arn, status, createdMs: createdAt?.getTime() ?? 0, tags } });
    } catch (error) {
      // It has been deleted since it was listed.
      if ((error as Error).name !== "ResourceNotFoundException")
        listing.failure ??= describeFailure(error, abortSignal);
    }
    if (names.indexOf(name) + DESCRIBES_PER_SECOND < names.length && !abortSignal.aborted) await paced;
  };
  await pMap(names, describe, { concurrency: DESCRIBES_PER_SECOND });
}

function describeFailure(error: unknown, { aborted }: AbortSignal): string {
  if (aborted) return "there was no time to describe all of its clusters";
  return "$metadata" in (error as Error) ? `${(error as Error).name}: ${errorMessage(error)}` : errorMessage(error);
}

export async function listEksClusters(
  place: EksPlace,
  isGiven: (name: string) => boolean,
  deadlineMs: number,
): Promise<EksListing> {
  const abortSignal = AbortSignal.timeout(Math.max(Math.round(deadlineMs - Date.now()), 0));
  const listing: EksListing = { clusters: [], notGiven: [] };
  let client: EKSClient | undefined;
  try {
    abortSignal.throwIfAborted();
    client = await eksClientFor(place);
    const names: string[] = [];
    for await (const { clusters = [] } of paginateListClusters({ client }, {}, { abortSignal }))
      names.push(...clusters);
    listing.notGiven = names.filter((name) => !isGiven(name));
    // From a random place, so that a listing which runs out of time does not always miss the same clusters.
    await describeAll(client, fromAnywhere(names.filter(isGiven), String(Math.random())), listing, abortSignal);
  } catch (error) {
    listing.failure = describeFailure(error, abortSignal);
  } finally {
    client?.destroy();
  }
  return listing;
}
