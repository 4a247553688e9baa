// A chart is run again with decoys in place of the secret values. Whatever changes was made from a secret.

/** Each class has a stand-in, and a second one for the stand-in itself. All but ASCII keep their length in UTF-8. */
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

/** Other text of the same shape, so that a chart which takes the secret value takes this too. Punctuation stays. */
export function decoyFor(secret: string): string {
  const decoy = Array.from(secret, otherCharacter).join("");
  return decoy === secret && secret !== "" ? `${secret}a` : decoy;
}

/** Finds what the first decoy cannot: a length, or a piece that is only punctuation. A chart can still split it. */
export function paddedDecoyFor(secret: string): string {
  return secret && `x${decoyFor(secret).replace(/[^\p{L}\p{N}]/gu, "$&x")}`;
}
