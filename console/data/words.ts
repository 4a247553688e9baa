export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function span(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.round(hours / 24)} days`;
}

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const someOf = (names: string[], shown = 5): string =>
  names.slice(0, shown).join(", ") +
  (names.length > shown ? ` and ${(names.length - shown).toLocaleString("en")} more` : "");
