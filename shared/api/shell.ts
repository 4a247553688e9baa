/** The text as one word of a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w./:@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** The flag that a suggested command needs to reach this deployment. Empty for the default deployment. */
export const deploymentFlag = (name: string): string => (name === "hashgate" ? "" : ` --deployment ${shellWord(name)}`);
