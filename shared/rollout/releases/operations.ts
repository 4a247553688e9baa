import type { BundleState } from "../../model/bundle-state.ts";
import type { Operation } from "../../model/operations.ts";
import { withEntry } from "./entries.ts";

// The entries of a Bundle's history that are no revisions.

const MAX_OPERATIONS = 20;

type Subject = Pick<Operation, "kind" | "wave">;

export const isOpen = ({ outcome }: Operation): boolean => outcome === "InProgress" || outcome === "Halted";

/** Without a wave, it stands for every operation of its kind. */
const isOpenFor = (operation: Operation, { kind, wave }: Subject): boolean =>
  isOpen(operation) && operation.kind === kind && (wave === undefined || operation.wave === wave);

export function hasOpenOperation({ operations }: BundleState, subject: Subject): boolean {
  return operations.some((operation) => isOpenFor(operation, subject));
}

export function withOperation(bundle: BundleState, added: Omit<Operation, "outcome">): BundleState {
  const all: Operation[] = [{ ...added, outcome: "InProgress" }, ...bundle.operations];
  const operations = all.filter(
    (operation, index) => index < MAX_OPERATIONS || (isOpen(operation) && operation.kind !== "Rollback"),
  );
  return { ...bundle, operations };
}

export function withOperationOutcome(
  bundle: BundleState,
  subject: Subject,
  outcome: Operation["outcome"],
): BundleState {
  const operations = bundle.operations.map((each) => (isOpenFor(each, subject) ? { ...each, outcome } : each));
  return { ...bundle, operations };
}

/** Records that followed values have changed. An earlier rotation that has not reached every spoke never will. */
export function withRotationBegun(bundle: BundleState, atMs: number): BundleState {
  const cause = `Rotation of ${bundle.followed?.changed.join(", ")}`;
  const entered = withEntry(bundle, { kind: "Rotation", atMs, message: cause });
  return withOperation(withOperationOutcome(entered, { kind: "Rotation" }, "Superseded"), {
    kind: "Rotation",
    atMs,
    cause,
  });
}
