/**
 * An error in what a user wrote. The message gives the location, the cause and the fix. It never quotes a value or a
 * snippet of the input, which may be secret.
 */
export class ManifestError extends Error {}
