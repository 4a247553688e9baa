// A chart is run again with decoys in place of the secret values. Whatever changes was made from a secret.

/** Each class has a replacement, and a second one for the replacement itself. They keep the length in UTF-8. */
const CLASSES: [members: RegExp, first: string, second: string][] = [
  [/[0-9]/, "1", "2"],
  [/[a-z]/, "a", "b"],
  [/[A-Z]/, "A", "B"],
  [/[\u0080-\u07ff]/u, "ä", "ö"],
  [/[\u0800-\uffff]/u, "あ", "い"],
  [/[\u{10000}-\u{10ffff}]/u, "𠀀", "𠀁"],
];

function otherCharacter(character: string): string {
  const [, first = character, second = character] = CLASSES.find(([members]) => members.test(character)) ?? [];
  return character.toLowerCase() === first.toLowerCase() ? second : first;
}

/** Different text of the same shape, so that a chart that accepts the secret accepts this too. Punctuation is kept. */
export function decoyFor(secret: string): string {
  const decoy = Array.from(secret, otherCharacter).join("");
  return decoy === secret && secret !== "" ? `${secret}a` : decoy;
}

/** Detects what `decoyFor` cannot: a use of the length, or of a part that is only punctuation. Separators are kept. */
export function paddedDecoyFor(secret: string): string {
  return secret && `x${decoyFor(secret).replace(/[^\p{L}\p{N}]/gu, "$&x")}`;
}
