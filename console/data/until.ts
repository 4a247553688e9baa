/** `tomorrow` and a bare date begin at midnight where the browser is. The server knows no zone, and is given the exact time. */
export function exactUntil(typed: string): string {
  const text = typed.trim();
  const date = /^\d{4}-\d\d-\d\d$/.test(text) ? new Date(`${text}T00:00`) : undefined;
  if (date) return date.getDate() === Number(text.slice(8)) ? date.toISOString() : text;
  if (text.toLowerCase() !== "tomorrow") return text;
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() + 1).toISOString();
}
