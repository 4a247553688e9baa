import { describeIssues } from "../../api/common.ts";
import { type HubName, INSTANCE_ANNOTATION } from "../../api/names.ts";
import { type SpokeSpec, spokeSpec } from "../../api/spoke.ts";
import { hashJson } from "../../json/hash.ts";
import { getField, type Json, stringifyJson } from "../../json/json.ts";
import { readFromHub } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { qualifiedName } from "../../model/marks.ts";
import { withEntries } from "../../model/record.ts";
import { agentOf, grantOf, isProbeDue, type SpokeConfig, type SpokeState } from "../../model/spoke.ts";
import { objectVersion } from "../../sources/hub-inputs.ts";
import { probe } from "../contact.ts";
import { recallPause, rememberPause } from "../former-pauses.ts";
import type { Ports } from "../ports.ts";
import { cutOffIfRevoked } from "./agents.ts";
import { brokenAccess, storeAccess } from "./store-access.ts";
import { storedCredentialsKey } from "./stored-credentials.ts";

const MAX_COMPARISONS = 10;
/** Every step of a rollout reads the rows of all Spokes, values included. */
const MAX_VALUES_BYTES = 64 * 1024;

export function spokeFingerprint({ metadata, spec }: LiveObject, secretVersion: string | undefined): string {
  return hashJson({
    uid: metadata.uid,
    labels: metadata.labels,
    spec,
    secretVersion,
    instance: metadata.annotations?.[INSTANCE_ANNOTATION],
  });
}

/** Copies one Spoke from the hub to the table, until the two agree. Returns its state, or undefined if it is gone. */
export async function syncSpoke(ports: Ports, name: HubName): Promise<SpokeState | undefined> {
  const row = ports.store.spoke(name);
  await row.read();
  for (let comparisons = 0; comparisons < MAX_COMPARISONS; comparisons++) {
    const before = row.last;
    const found = await readSpokeConfig(ports, name, before);
    if (found === "Unchanged") return before && isProbeDue(before) ? probe(ports, before) : before;
    const config = found === "Deleted" ? undefined : found.config;
    if (!config && before) await rememberPause(ports, before);
    const isNew = found !== "Deleted" && (!before || grantOf(before));
    const pause = isNew ? await recallPause(ports, name, found.status) : undefined;
    if (!config && before && "eks" in before.access) await ports.store.endpoint(name).update(() => null);
    await row.update((current) => {
      if (current?.fingerprint !== before?.fingerprint || current?.accessHash !== before?.accessHash) return undefined;
      if (!config) return hashJson([current?.pause]) === hashJson([before?.pause]) ? null : undefined;
      // What a granted Spoke of this name recorded is about another cluster.
      const next = isNew
        ? { ...withConfig(undefined, config, ports.nonce()), pause }
        : withConfig(current, config, ports.nonce());
      return withSpecPauseRecorded(current, next, ports.now());
    });
    // Delete the copy of the kubeconfig that lost: the old one if our write succeeded, the new one if another planner's did.
    const copies = [before, config].flatMap((each) => storedCredentialsKey(each) ?? []);
    const unused = copies.filter((key) => key !== storedCredentialsKey(row.last));
    if (unused.length > 0) await ports.store.bucket.remove([...new Set(unused)]);
    if (agentOf(before)) await cutOffIfRevoked(ports, name, row.last);
  }
  throw new Error(`the Spoke ${qualifiedName(name)} kept changing`);
}

function withSpecPauseRecorded(before: SpokeState | undefined, spoke: SpokeState, atMs: number): SpokeState {
  const { name, labels, isPaused } = spoke;
  if (isPaused === (before?.isPaused ?? false)) return spoke;
  const message = `The Spoke's spec.paused was ${isPaused ? "set" : "taken off"}`;
  return withEntries(spoke, { kind: isPaused ? "Pause" : "Resume", atMs, message, reach: { spoke: name, labels } });
}

function withConfig(current: SpokeState | undefined, config: SpokeConfig, requeueToken: string): SpokeState {
  const readByBundles = ({ uid, labels, values, isPaused, accessHash }: SpokeConfig): string =>
    hashJson({ uid, labels, values, isPaused, accessHash });
  if (current && readByBundles(current) === readByBundles(config)) return { ...current, ...config };
  const contact =
    current?.contact && needsProbe(current, config) ? { ...current.contact, triedMs: 0 } : current?.contact;
  return { ...current, ...config, contact, requeueToken, formerLabels: current?.formerLabels ?? current?.labels };
}

/** New credentials need no request, unless they lead to another address, are broken, or replace ones that failed. */
function needsProbe(before: SpokeState, config: SpokeConfig): boolean {
  if (!before.contact || config.accessHash === before.accessHash) return false;
  return config.endpointHash !== before.endpointHash || before.contact.error !== undefined || "error" in config.access;
}

async function readSpokeConfig(
  ports: Ports,
  name: HubName,
  before: SpokeState | undefined,
): Promise<{ config: SpokeConfig; status?: Json } | "Unchanged" | "Deleted"> {
  const object = await readFromHub(ports.hub, "Spoke", name);
  if (!object || object.metadata.deletionTimestamp) return before && !grantOf(before) ? "Deleted" : "Unchanged";
  const { spec, error } = parseSpokeSpec(object);
  const secretName = (spec?.kubeconfig ?? spec?.agent)?.secretName;
  const liveSecret = secretName ? await readFromHub(ports.hub, "Secret", { ...name, name: secretName }) : undefined;
  const secret = secretName ? { name: secretName, version: objectVersion(liveSecret) } : undefined;
  const fingerprint = spokeFingerprint(object, secret?.version);
  if (fingerprint === before?.fingerprint) return "Unchanged";
  const instance = object.metadata.annotations?.[INSTANCE_ANNOTATION];
  const config = {
    ...name,
    ...(spec
      ? await storeAccess(ports, name, spec, { secret: liveSecret, instance }, before)
      : brokenAccess(before, "InvalidSpec", error)),
    uid: object.metadata.uid,
    labels: object.metadata.labels ?? {},
    values: spec?.values ?? before?.values ?? {},
    isPaused: spec?.paused ?? (getField(object.spec, "paused") === true || before?.isPaused === true),
    secret,
    fingerprint,
  };
  return { config, status: object.status };
}

function parseSpokeSpec(
  object: LiveObject,
): { spec: SpokeSpec; error?: undefined } | { spec?: undefined; error: string } {
  const parsed = spokeSpec.safeParse(object.spec);
  if (!parsed.success) return { error: describeIssues(parsed.error, "spec") };
  const isTooLarge = stringifyJson(parsed.data.values).length > MAX_VALUES_BYTES;
  return isTooLarge ? { error: `spec.values is larger than ${MAX_VALUES_BYTES / 1024} KiB` } : { spec: parsed.data };
}
