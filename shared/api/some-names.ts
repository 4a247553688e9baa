/** The first three names, and how many more there are. */
export function firstNames(names: string[]): string {
  const shown = names.slice(0, 3).join(", ");
  return names.length > 3 ? `${shown} and ${names.length - 3} more` : shown;
}

export const someNames = (spokes: { spoke: { name: string } }[]): string =>
  firstNames(spokes.map(({ spoke }) => spoke.name));
