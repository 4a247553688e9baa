import { SCALAR_STYLE } from "js-yaml";
import type { Json } from "../json/json.ts";
import { splitSections } from "../manifest/documents.ts";
import { ManifestError } from "../manifest/error.ts";
import { resolvePlain } from "../manifest/scalars.ts";
import { newTally, readYaml, type Scalar, type Schema } from "../manifest/yaml.ts";
import { YamlFault } from "../manifest/yaml-events.ts";
import { UNKNOWN } from "./unknown.ts";

const SAME_TO_ALL_READERS = /^(|~|null|true|false|-?(0|[1-9][0-9]{0,17})|-?(0|[1-9][0-9]{0,6})\.[0-9]{1,8})$/i;
const DATE_OR_BASE_60 = /^[-+]?[0-9]+(-[0-9]+-[0-9]|(:[0-9]+)+(\.[0-9]*)?$)/;

// We do not know which program reads the document. Where readers disagree (`yes`, `010`, a date, a tag), the spelling
// is part of the meaning: missing a real change is worse than delivering a needless one.
function scalarMeaning({ text, style, tag }: Scalar): Json {
  if (tag || text.includes(UNKNOWN)) return `\0${tag} ${style} ${text}`;
  if (style !== SCALAR_STYLE.PLAIN) return text;
  const value = resolvePlain(text);
  const isClear = typeof value === "string" ? !DATE_OR_BASE_60.test(text) : SAME_TO_ALL_READERS.test(text);
  return isClear ? value : `\0${text}`;
}

const ANY_READER: Schema = {
  value: scalarMeaning,
  key: ({ tag, text }) => (tag ? `\0${tag} ${text}` : text),
  keepsCollectionTags: true,
};

/** Parses embedded YAML or JSON, so that formatting does not affect the hash. Other text is returned unchanged. */
export function embeddedMeaning(text: string): Json {
  const tally = newTally();
  try {
    const documents = [...splitSections(text, "", newTally())].map((section) =>
      readYaml(section.text, ANY_READER, tally),
    );
    const values = documents.map(({ value }) => value).filter((value) => value !== null);
    // Most prose and many config formats happen to parse as one YAML string, which would lose their line breaks.
    const isStructured = values.every((value) => typeof value === "object");
    return isStructured && documents.every(({ repeatedKeyLines }) => repeatedKeyLines.length === 0) ? values : text;
  } catch (error) {
    if (error instanceof YamlFault || error instanceof ManifestError) return text;
    throw error;
  }
}
