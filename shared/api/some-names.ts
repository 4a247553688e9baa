/** The first three names, and how many more there are. */
export function someNames(spokes: { spoke: { name: string } }[]): string {
  const names = spokes.slice(0, 3).map(({ spoke }) => spoke.name);
  return spokes.length > 3 ? `${names.join(", ")} and ${spokes.length - 3} more` : names.join(", ");
}
