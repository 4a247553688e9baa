import { hash } from "node:crypto";
import { hashJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { expand, type Path, pointerSegments, toPointer, valueAt, withValue } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { RenderedObject } from "../../render/renderer.ts";
import { isEmpty, leafPaths } from "./differences.ts";

const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?:([KMGTPE])iB?|([numkMGTPE])B?)?$/;

function parseQuantity(value: Json | undefined): number | undefined {
  const [, digits, binary, decimal = " "] = QUANTITY.exec(typeof value === "object" ? "" : String(value)) ?? [];
  if (digits === undefined) return undefined;
  const scale = binary ? 1024 ** ("KMGTPE".indexOf(binary) + 1) : 1000 ** ("num kMGTPE".indexOf(decimal) - 3);
  return Number((Number(digits) * scale).toPrecision(15));
}

/** Whether the live value contains the wanted one. Any further fields are assumed to be the server's defaults. */
function fulfils(live: Json | undefined, wanted: Json | undefined): boolean {
  if (isEmpty(wanted)) return true;
  if (isJsonObject(wanted)) return Object.entries(wanted).every(([key, value]) => fulfils(getField(live, key), value));
  if (!Array.isArray(wanted)) return live === wanted || parseQuantity(live) === (parseQuantity(wanted) ?? Number.NaN);
  return (
    Array.isArray(live) && live.length === wanted.length && wanted.every((item, index) => fulfils(live[index], item))
  );
}

/** The server's defaults for a volume claim template. Dropping one of them from a manifest changes nothing. */
const CLAIM_DEFAULTS = new Set([
  "volumeMode=Filesystem",
  "apiVersion=v1",
  "kind=PersistentVolumeClaim",
  "phase=Pending",
]);

interface Site {
  name: Path;
  basedOn: Path | undefined;
}

/** With wildcards, each name goes with the `basedOn` nearest to it. */
function findSites({ manifest, generatedNames }: RenderedObject): Site[] {
  return generatedNames.flatMap((rule) => {
    const key = pointerSegments(rule.path).at(-1) ?? "";
    const bases = expand(manifest, rule.basedOn);
    const [ours, theirs] = [pointerSegments(rule.path), pointerSegments(rule.basedOn)];
    const shared = ours.findIndex((step, index) => step !== theirs[index]);
    return expand(manifest, rule.path.slice(0, rule.path.lastIndexOf("/"))).map((parent) => ({
      name: [...parent, key],
      basedOn: bases.find((base) => parent.slice(0, shared).every((step, index) => step === base[index])),
    }));
  });
}

/** The fields under `basedOn`, recorded so that the next delivery can tell a removed field from a server default. */
export function basedOnFields(wanted: RenderedObject): string[] | undefined {
  const paths = findSites(wanted).flatMap(({ basedOn }) =>
    basedOn ? leafPaths(valueAt(wanted.manifest, basedOn), basedOn) : [],
  );
  return wanted.generatedNames.length > 0 ? paths.map(toPointer) : undefined;
}

function hasLostField(wanted: JsonObject, live: LiveObject, basedOn: Path, recorded: string[]): boolean {
  return recorded.some((pointer) => {
    const path = pointerSegments(pointer);
    const value = valueAt(live, path);
    const isLost = pointer.startsWith(`${toPointer(basedOn)}/`) && isEmpty(valueAt(wanted, path)) && !isEmpty(value);
    return isLost && !CLAIM_DEFAULTS.has(`${path.at(-1)}=${value}`);
  });
}

/**
 * The manifest with each generated name filled in. A new name is a hash of the live object's UID, its present name and
 * the wanted `basedOn` part, so every retry chooses the same one and nothing has to be stored.
 */
export function withGeneratedNames(
  wanted: RenderedObject,
  live: LiveObject | undefined,
  recorded: string[] = [],
): JsonObject {
  return findSites(wanted).reduce((manifest, { name, basedOn }) => {
    const written = valueAt(manifest, name);
    const present = valueAt(live, name);
    const part = basedOn && valueAt(manifest, basedOn);
    const seed = hashJson([live?.metadata.uid ?? wanted.id, name, present ?? null, part ?? null]);
    const fresh = `${typeof written === "string" ? written : "n"}-${hash("sha256", seed).slice(0, 6)}`;
    if (!live || typeof present !== "string")
      return written === undefined ? withValue(manifest, name, fresh) : manifest;
    const isSame =
      !basedOn || (fulfils(valueAt(live, basedOn), part) && !hasLostField(manifest, live, basedOn, recorded));
    return withValue(manifest, name, isSame ? present : fresh);
  }, wanted.manifest);
}
