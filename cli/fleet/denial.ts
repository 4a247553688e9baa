/** IAM refused the call. S3 spells that without the suffix. */
export const isDenied = (error: unknown): boolean =>
  error instanceof Error && /^AccessDenied(Exception)?$/.test(error.name);

/** Explains an IAM denial of something that the viewer policy does not allow. */
export const explainDenial =
  (what: string) =>
  (error: unknown): never => {
    if (!isDenied(error)) throw error;
    throw new Error(`${what} needs the namespace's read-only or operator policy (${(error as Error).message}).`);
  };
