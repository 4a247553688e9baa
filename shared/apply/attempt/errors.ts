import { errorMessage } from "../../api/error-message.ts";
import { NoResponseError } from "../../kubernetes/api.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import type { ObjectRef } from "../../manifest/identity.ts";
import type { DeliveryError } from "../../model/delivery.ts";
import type { ErrorReason } from "../../model/reasons.ts";
import { describeRejection, isTransient, type RejectedObject } from "./rejection.ts";

const ERRORS_SHOWN = 3;

/** Fails one object. The other objects are still applied. */
export class ObjectError extends Error {
  readonly detail: DeliveryError;

  constructor(kind: DeliveryError["kind"], reason: ErrorReason, message: string, conflict?: DeliveryError["conflict"]) {
    super(message);
    this.detail = { kind, reason, message, conflict };
  }
}

export function kindNotServed({ kind, apiVersion }: ObjectRef): ObjectError {
  const message = `the cluster does not serve ${kind} at ${apiVersion}. Check the version, or deliver its CRD first.`;
  return new ObjectError("Transient", "KindNotServed", message);
}

/** The object changed after it was read, so it must be read and checked again. */
export class StaleReadError extends Error {}

export class OutOfTimeError extends Error {}

/** Describes what went wrong with one object. An error that concerns the whole delivery is thrown again. */
export function objectError(id: string, error: unknown, object?: RejectedObject): DeliveryError {
  const subject = object?.origin ? `${id} (${object.origin})` : id;
  if (error instanceof ObjectError) return { ...error.detail, message: `${subject}: ${error.message}` };
  if (!(error instanceof ApiStatusError)) throw error;
  const message = `${subject}: ${describeRejection(error, object)}`;
  return isTransient(error)
    ? { kind: "Transient", reason: "ServerError", message }
    : { kind: "Persistent", reason: "Rejected", message };
}

/** Describes an error that ended a whole attempt. */
export function interruptionError(error: unknown): DeliveryError {
  if (error instanceof NoResponseError) return { kind: "Unreachable", reason: "Interrupted", message: error.message };
  if (error instanceof OutOfTimeError) {
    return { kind: "Transient", reason: "OutOfTime", message: "one invocation was not enough" };
  }
  return { kind: "Transient", reason: "InternalError", message: errorMessage(error) };
}

/** Combines an attempt's errors, most serious first. Objects that only wait for another are counted, not named. */
export function combineErrors(errors: DeliveryError[]): DeliveryError | undefined {
  const causes = errors.filter(({ reason }) => reason !== "Blocked");
  const first =
    causes.find(({ kind }) => kind === "Unreachable") ?? causes.find(({ kind }) => kind === "Persistent") ?? causes[0];
  if (!first) return undefined;
  const shown = [first, ...causes.filter((cause) => cause !== first)].slice(0, ERRORS_SHOWN);
  const more = errors.length > shown.length ? ` (and ${errors.length - shown.length} more objects)` : "";
  return {
    ...first,
    conflict: causes.find(({ conflict }) => conflict)?.conflict,
    message: shown.map(({ message }) => message).join("; ") + more,
  };
}
