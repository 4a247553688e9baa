import type { JsonObject } from "../../json/json.ts";
import { expand, overlaps, type Path } from "../../json/pointer.ts";
import type { ApiStatusError, LiveObject, Metadata } from "../../kubernetes/resources.ts";
import { describeRejection, isAboutFields, isOnlyImmutable, mayBeImmutable } from "../attempt/rejection.ts";
import { leftoverFields, nearestFirst } from "../fields/merge.ts";
import { isValidAsNew } from "./as-new.ts";
import { dryRunPatch, type Edit, fewestThatWork, ImmutableError, rewrite, targetOf } from "./rewrite.ts";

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
      await dryRunPatch(this.#edit, this.#live, targetOf(this.#live, body, this.#refusal, cleared));
      return true;
    } catch (error) {
      if (!isAboutFields(error)) throw error;
      this.refusals.push(error);
      return false;
    }
  };

  /** Finds the leftover fields that block the edit by clearing growing sets. Ignored fields are never cleared. */
  async blockingLeftovers(): Promise<Path[] | undefined> {
    const ignored = this.#edit.wanted.ignoredPaths.flatMap((pointer) => expand(this.#live, pointer));
    const clearable = this.#leftovers(this.#edit.body).filter(
      (path) => !ignored.some((other) => overlaps(path, other)),
    );
    const fields = this.refusals.flatMap(causesOf).flatMap(({ field }) => field ?? []);
    for (const paths of nearestFirst(clearable, fields)) {
      if (await this.works(paths)) return fewestThatWork(paths, this.works);
    }
    return undefined;
  }

  /** An edit that only an ignored field blocks is a problem with `ignoreFields`, not an immutable field. */
  async isBlockedByIgnoredFields(bodyAsNew: JsonObject): Promise<boolean> {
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
 * Handles an apply that the API server rejected. Dry runs tell three causes apart, whatever the error's wording. If the
 * manifest cannot be created either, it is invalid. If the edit passes without some leftover fields, those are cleared.
 * If the manifest can be created but no edit passes, a field is immutable.
 * @throws ImmutableError
 */
export async function deliverRefused(edit: Edit, existing: Existing, refusal: ApiStatusError): Promise<LiveObject> {
  const immutable = (error: ApiStatusError): ImmutableError =>
    new ImmutableError(describeRejection(error, edit.wanted), existing.metadata);
  // A 500 means that the apply could not be parsed, not that the manifest is invalid, so that check is postponed.
  const validity = refusal.code === 422 ? await isValidAsNew(edit, existing.bodyAsNew) : undefined;
  if (isOnlyImmutable(refusal)) throw immutable(refusal);

  const trials = new Trials(edit, await existing.read(), refusal);
  if (await trials.works([])) return trials.write([]);
  const isValid = validity ?? (await isValidAsNew(edit, existing.bodyAsNew));
  const blocking = await trials.blockingLeftovers();
  if (blocking) return trials.write(blocking);

  const [simplest = refusal] = trials.refusals.toSorted((a, b) => causesOf(a).length - causesOf(b).length);
  const isImmutable = isValid ? trials.refusals.every(mayBeImmutable) : trials.refusals.every(isOnlyImmutable);
  throw isImmutable && !(await trials.isBlockedByIgnoredFields(existing.bodyAsNew)) ? immutable(simplest) : simplest;
}
