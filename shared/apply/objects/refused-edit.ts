import type { JsonObject } from "../../json/json.ts";
import { expand, type Path } from "../../json/pointer.ts";
import type { ApiStatusError, LiveObject, Metadata } from "../../kubernetes/resources.ts";
import { describeRejection, isAboutFields, isOnlyImmutable, mayBeAboutTheChange } from "../attempt/rejection.ts";
import { leftoverFields, nearestFirst } from "../fields/merge.ts";
import { isValidAsNew } from "./as-new.ts";
import { type Edit, fewestThatWork, ImmutableError, rehearse, rewrite, targetOf } from "./rewrite.ts";

const MAX_REFUSALS = 60;

/** An object that exists. It is read whole only if that is needed. */
export interface Existing {
  metadata: Metadata;
  read(): Promise<LiveObject>;
  /** The body that would create it. */
  bodyAsNew: JsonObject;
}

const causesOf = ({ status }: ApiStatusError): { field?: string }[] => status.details?.causes ?? [];

/** Dry runs of an edit with different leftovers cleared. */
class Trials {
  readonly refusals: ApiStatusError[] = [];
  readonly #edit: Edit;
  readonly #live: LiveObject;
  readonly #refusal: ApiStatusError;

  constructor(edit: Edit, live: LiveObject, refusal: ApiStatusError) {
    this.#edit = edit;
    this.#live = live;
    this.#refusal = refusal;
  }

  readonly works = async (cleared: Path[], body = this.#edit.body): Promise<boolean> => {
    if (this.refusals.length >= MAX_REFUSALS) throw this.#refusal;
    try {
      await rehearse(this.#edit, this.#live, targetOf(this.#live, body, this.#refusal, cleared));
      return true;
    } catch (error) {
      if (!isAboutFields(error)) throw error;
      this.refusals.push(error);
      return false;
    }
  };

  /** Tries ever wider sets of leftovers. Ignored fields are never reset, not even to make way. */
  async leftoversInTheWay(): Promise<Path[] | undefined> {
    const ignored = this.#edit.wanted.ignoredPaths.flatMap((pointer) => expand(this.#live, pointer));
    const overlaps = (a: Path, b: Path): boolean => a.every((step, at) => at >= b.length || step === b[at]);
    const clearable = this.#leftovers(this.#edit.body).filter(
      (path) => !ignored.some((other) => overlaps(path, other)),
    );
    const fields = this.refusals.flatMap(causesOf).flatMap(({ field }) => field ?? []);
    for (const paths of nearestFirst(clearable, fields)) {
      if (await this.works(paths)) return fewestThatWork(paths, this.works);
    }
    return undefined;
  }

  /** What an ignored field holds up is held up by the Bundle's own rule, and is no immutability. */
  async isHeldUpByIgnoredFields(bodyAsNew: JsonObject): Promise<boolean> {
    return this.#edit.wanted.ignoredPaths.length > 0 && this.works(this.#leftovers(bodyAsNew), bodyAsNew);
  }

  write(cleared: Path[]): Promise<LiveObject> {
    return rewrite(this.#edit, this.#live, targetOf(this.#live, this.#edit.body, this.#refusal, cleared), cleared);
  }

  #leftovers(body: JsonObject): Path[] {
    return leftoverFields(this.#live, body).map(({ path }) => path);
  }
}

/**
 * For an apply that the server refused. Dry runs tell the three reasons apart, whatever the wording. If the server would
 * not create the manifest either, that is a mistake. If it takes the edit once some leftovers are gone, they are
 * cleared. If it takes the manifest as new and in no way as a change, that is immutability.
 *
 * @throws ImmutableError
 */
export async function deliverRefused(edit: Edit, existing: Existing, refusal: ApiStatusError): Promise<LiveObject> {
  const immutable = (error: ApiStatusError): ImmutableError =>
    new ImmutableError(describeRejection(error, edit.wanted), existing.metadata);
  // An apply that could not be read says nothing against the manifest, so then this is asked later, if at all.
  const validity = refusal.code === 422 ? await isValidAsNew(edit, existing.bodyAsNew) : undefined;
  if (isOnlyImmutable(refusal)) throw immutable(refusal);

  const trials = new Trials(edit, await existing.read(), refusal);
  if (await trials.works([])) return trials.write([]);
  const isValid = validity ?? (await isValidAsNew(edit, existing.bodyAsNew));
  const inTheWay = await trials.leftoversInTheWay();
  if (inTheWay) return trials.write(inTheWay);

  const [plainest = refusal] = trials.refusals.toSorted((a, b) => causesOf(a).length - causesOf(b).length);
  const isImmutable = isValid ? trials.refusals.every(mayBeAboutTheChange) : trials.refusals.every(isOnlyImmutable);
  throw isImmutable && !(await trials.isHeldUpByIgnoredFields(existing.bodyAsNew)) ? immutable(plainest) : plainest;
}
