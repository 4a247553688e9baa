/** An error in a user's input. Its message gives location, cause and fix, and never quotes what may be secret. */
export class ManifestError extends Error {}
