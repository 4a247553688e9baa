export const MIB = 1024 * 1024;

/** The limit for all sources of one Bundle together, uncompressed. */
export const MAX_SOURCE_BYTES = 64 * MIB;
export const MAX_OBJECTS = 20_000;
/** The nesting limit for lists and maps. The deepest CRDs in common use reach about 30. */
export const MAX_DEPTH = 200;
/** What aliases may add to one Bundle, counting each character and ten for each value. */
export const MAX_ALIAS_BYTES = 16 * MIB;

/** Limits an object at each step of rendering, a YAML document and a List item. No API server accepts over 3 MiB. */
export const MAX_OBJECT_BYTES = 4 * MIB;
/** All of a Bundle's objects as JSON, in a revision and for any one spoke: room for the sources and their aliases. */
export const MAX_RENDERED_BYTES = MAX_SOURCE_BYTES + MAX_ALIAS_BYTES;
/** Limits the maps, lists and scalars of a Bundle. Each takes far more memory than its text. */
export const MAX_VALUES = 2_500_000;

export const TOO_MANY_VALUES = `the Bundle passes the limit of ${MAX_VALUES / 1e6} million values. Split it.`;
